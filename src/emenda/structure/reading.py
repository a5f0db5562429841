"""From a file to structures."""

import codecs
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.home import as_path
from emenda.structure.chemistry.connectivity import other_bonds, with_bonds
from emenda.structure.files.layout import Layout, has_altlocs, lay_out
from emenda.structure.files.records import Fault, Records, read_records
from emenda.structure.files.sources import AnyPath, read_file
from emenda.structure.files.subunits import is_parted_by_end_alone, joined_if_subunits
from emenda.structure.model import Structure

_LAYOUT_BYTES = 32 * 2**20
_LONGEST_ARM = 2.5  # Å
_FORKS = (("VAL", ("CB", "CA", "CG1", "CG2")), ("LEU", ("CG", "CB", "CD1", "CD2")))


class Unreadable(NamedTuple):
    """Stands for a file or a model that cannot be read, among others that can."""

    name: str
    error: InputError

    @property
    def reason(self) -> str:
        return str(self.error).removeprefix(self.name).lstrip(",: ")


def read_structure(path: AnyPath) -> Structure:
    """The first model in a PDB, CASP TS or mmCIF file, which may be compressed with gzip."""
    return next(read_structures(path))


def read_structures(path: AnyPath) -> Iterator[Structure]:
    """Every model in a file."""
    return parse_structures(read_file(as_path(path)), str(path))


def parse_structures(text: bytes, name: str) -> Iterator[Structure]:
    """Every model in a file's content. If there are several, they are called `name#1`, `name#2` and so on."""
    for model in parse_each(text, name):
        if isinstance(model, Unreadable):
            raise model.error
        yield model


def parse_each(text: bytes, name: str) -> Iterator[Structure | Unreadable]:
    """As `parse_structures`, but it goes on past a bad model."""
    # Joined files carry a byte-order mark each.
    models = read_records(text if text.isascii() else text.replace(codecs.BOM_UTF8, b""), name)
    first_two = list(itertools.islice(models, 2))
    if len(first_two) > 1 and is_parted_by_end_alone(text):
        models = joined_if_subunits(itertools.chain(first_two, models))
        first_two = list(itertools.islice(models, 2))
    if not first_two:
        raise InputError(f"{name} has no atoms. Give a PDB, CASP TS or mmCIF file, as plain text in UTF-8.")
    for count, records in enumerate(itertools.chain(first_two, models), 1):
        own_name = f"{name}#{count}" if len(first_two) > 1 else name
        try:
            if isinstance(records, Fault):
                raise InputError(own_name + records.message)
            yield _assemble(records, own_name)
        except InputError as error:
            yield Unreadable(own_name, error)


def _assemble(records: Records, name: str) -> Structure:
    records = _without_placeholders(records)
    layout = _shared_layout(records, name)
    xyz = records.xyz.take(layout.rows, axis=0)
    if records.box is not None:
        from emenda.structure.geometry.unwrapping import made_whole  # Numba is slow to import

        xyz = made_whole(layout.template, xyz, records.box)
    xyz = _with_standard_methyl_names(layout.template, xyz)
    bonded = layout.bonded(xyz)
    new_chain = layout.new_chain | (layout.parted & ~bonded)
    may_have_others = records.header.bonds.between or not _is_plain(layout.template)
    others = other_bonds(layout.template.moved(xyz), records.header.bonds).tobytes() if may_have_others else b""
    molecule = _shared_molecule(layout.template, new_chain.tobytes(), (bonded & ~new_chain).tobytes(), others)
    b_factors = _residue_b_factors(layout, records.b_factor[layout.rows])
    sequences, smiles, _, is_experimental = records.header
    return molecule.moved(
        xyz, name=name, b_factors=b_factors, sequences=sequences, smiles=smiles, is_experimental=is_experimental
    )


@lru_cache(maxsize=32)
def _shared_molecule(template: Structure, new_chain: bytes, linked: bytes, others: bytes) -> Structure:
    """An ensemble's members mostly have the same bonds too. The arrays come as bytes, which can be hashed."""
    chain_of = np.append(0, np.frombuffer(new_chain, bool).cumsum())
    chained = replace(template, chain_of=chain_of, linked=np.append(np.frombuffer(linked, bool), False))
    molecule = with_bonds(chained, np.frombuffer(others, int).reshape(-1, 3))
    _ = molecule.ca, molecule.parent_names, molecule.nucleotides, molecule.ligands  # worked out once, for every copy
    return molecule


@lru_cache(maxsize=32)
def _is_plain(template: Structure) -> bool:
    """Whether it has no ligand and no possible disulfide."""
    return bool(template.is_standard.all() and np.count_nonzero(template.residue_names == "CYS") < 2)


def _with_standard_methyl_names(template: Structure, xyz: Floats) -> Floats:
    """Only the handedness tells the two methyl groups of valine or leucine apart, and some predictors ignore it."""
    forks = _methyl_forks(template)
    points = xyz.take(forks, axis=0)
    arms = points[:, 1:] - points[:, :1]
    if np.count_nonzero(swapped := np.linalg.det(arms) > 0):
        methyls = forks[swapped & (np.abs(arms).max(axis=(1, 2)) < _LONGEST_ARM), 2:]
        xyz[methyls] = xyz[methyls[:, ::-1]]
    return xyz


@lru_cache(maxsize=32)
def _methyl_forks(template: Structure) -> Ints:
    forks = np.concatenate([template.atoms_named(atoms)[template.residue_names == name] for name, atoms in _FORKS])
    _ = template.is_standard, template.is_metal  # worked out once, for every copy
    return forks[(forks >= 0).all(axis=1)]


def _residue_b_factors(layout: Layout, by_atom: Floats) -> Floats:
    by_atom, residue_of = np.where(np.isfinite(by_atom), by_atom, 0), layout.template.residue_of
    if layout.has_ca.all():
        return by_atom[layout.centres]
    return np.where(layout.has_ca, by_atom[layout.centres], np.bincount(residue_of, by_atom) / np.bincount(residue_of))


def _without_placeholders(records: Records) -> Records:
    """Programs put the atoms that they have not placed at 9999, or all at the origin."""
    x, y, z = records.xyz.T
    if not np.count_nonzero(alike := (x == y) & (y == z)):
        return records
    at_origin = alike & (x == 0)
    unplaced = (alike & (np.abs(x) >= 999.99)) | (at_origin & (at_origin.sum() > 1))
    return records if unplaced.all() else records.subset(~unplaced)


_layouts: dict[bytes, Layout] = {}


def _shared_layout(records: Records, name: str) -> Layout:
    """An ensemble's members mostly have the same labels, whose meaning is worked out once."""
    key = records.labels.tobytes() + (records.occupancy.tobytes() if has_altlocs(records) else b"")
    if (layout := _layouts.get(key)) is None:
        if len(_layouts) >= 32 or sum(map(len, _layouts)) > _LAYOUT_BYTES:
            _layouts.clear()
        layout = lay_out(records, name)
        # Files that differ only in their hydrogens, or in the order of their atoms, still hold the same molecule.
        alike = (known.template for known in _layouts.values() if _has_same_atoms(known.template, layout.template))
        layout = _layouts[key] = replace(layout, template=next(alike, layout.template))
    return layout


def _has_same_atoms(one: Structure, other: Structure) -> bool:
    columns = ("residue_of", "chain_of", "atom_names", "elements", "charges")
    same_residues = (one.residues, one.notes) == (other.residues, other.notes)
    return same_residues and all(np.array_equal(getattr(one, name), getattr(other, name)) for name in columns)
