"""From a file's atom records to structures."""

import codecs
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.errors import InputError
from emenda.structure.amino_acids import CA
from emenda.structure.model import Residue, Structure
from emenda.structure.names import CAPS, WATERS, standard_atom, standard_residue
from emenda.structure.records import Bytes, Records, read_records
from emenda.structure.sources import AnyPath, read_file

MAX_RESIDUES = 20_000

_PEPTIDE_BOND_LIMIT = 2.0  # Å
_CA_STEP_LIMIT = 4.3
_STRETCHED_CA_STEP_LIMIT = 5.5  # predictors stretch bonds; their numbering shows that no residue is missing


def read_structure(path: AnyPath) -> Structure:
    """The first model in a PDB, CASP TS or mmCIF file, which may be compressed with gzip."""
    return next(read_structures(path))


def read_structures(path: AnyPath) -> Iterator[Structure]:
    """Every model in a file."""
    return parse_structures(read_file(Path(path)), str(path))


def parse_structures(text: bytes, name: str) -> Iterator[Structure]:
    """Every model in a file's content. If there are several, they are called `name#1`, `name#2` and so on."""
    models = read_records(text.removeprefix(codecs.BOM_UTF8), name)
    first_two = list(itertools.islice(models, 2))
    if not first_two:
        raise InputError(f"{name} has no atoms. Give a PDB, CASP TS or mmCIF file, as plain text in UTF-8.")
    for count, records in enumerate(itertools.chain(first_two, models), 1):
        yield _assemble(records, f"{name}#{count}" if len(first_two) > 1 else name)


@dataclass(frozen=True)
class _Layout:
    """What a model's names and numbers say. An ensemble's members mostly share it, so it is worked out once."""

    template: Structure
    rows: Ints
    """The record behind each atom."""
    first_rows: Ints
    """The record that stands for each residue."""
    consecutive: Flags
    """Whether the next residue has the next number."""
    ends: Ints
    """(R, 2) Each residue's N and C atoms, or -1."""


_layouts: dict[bytes, _Layout] = {}


def _assemble(records: Records, name: str) -> Structure:
    labels = (records.atom, records.altloc, records.residue, records.chain, records.number, records.insertion)
    key = b"|".join(column.tobytes() for column in (*labels, records.segment, records.piece - records.piece[0]))
    if _has_altlocs(records):
        key += records.occupancy.tobytes()
    if (layout := _layouts.get(key)) is None:
        if len(_layouts) >= 32:
            _layouts.clear()
        layout = _layouts[key] = _lay_out(records, name)
    xyz = records.xyz[layout.rows]
    b_factors = _numbers(records.b_factor[layout.first_rows])
    return replace(layout.template, name=name, xyz=xyz, linked=_links(layout, xyz), b_factors=b_factors)


def _lay_out(records: Records, name: str) -> _Layout:
    residues: list[Residue] = []
    modified, chain_of, first_rows, ends = [], [], [], []
    atoms: list[tuple[int, int, str, int]] = []
    chain, previous_row = 0, 0
    atom_names = _texts(records.atom)
    for rows in _residue_rows(records):
        written = records.residue[rows[0]].decode("latin-1").strip()
        standard, is_modified = standard_residue(written)
        if standard in WATERS:
            continue
        found = [(standard_atom(standard, atom_names[row]), row) for row in rows]
        kept = {atom: row for atom, row in reversed(found) if atom[0]}
        if not kept or (("CA", CA) not in kept and max(slot for _, slot in kept) >= 0):
            continue  # an amino acid with no Cα has no position to speak of
        residue = _residue(records, rows[0], standard, name)
        if len(locations := [records.altloc[row] for atom, row in found if atom == ("CA", CA)]) > len(set(locations)):
            raise InputError(f"{name}: {residue} has two Cα atoms. Give each residue a number of its own.")
        if residues and _starts_chain(records, previous_row, rows[0], residues[-1], residue):
            chain += 1
        ordered = sorted(kept.items(), key=lambda item: (item[0][1], item[1]))
        index = {atom: len(atoms) + offset for offset, ((atom, _), _) in enumerate(ordered)}
        in_chain = ("CA", CA) in kept or standard in CAPS
        ends.append((index.get("N", -1), index.get("C", -1)) if in_chain else (-1, -1))
        atoms += [(row, len(residues), atom, slot) for (atom, slot), row in ordered]
        modified += [residue._replace(name=written)] * is_modified
        residues.append(residue)
        chain_of.append(chain)
        first_rows.append(kept.get(("CA", CA), rows[0]))
        previous_row = rows[0]
        if len(residues) > MAX_RESIDUES:
            raise InputError(f"{name} has more than {MAX_RESIDUES:,} residues. Cut out the part that you need.")
    if not any(slot == CA for *_, slot in atoms):
        raise InputError(f"{name} has no amino acid with a Cα atom. Give a protein, with names in the PDB's columns.")
    source_rows, residue_of, names, slot_of = map(np.array, zip(*atoms, strict=True))
    template = Structure(
        name=name,
        residues=tuple(residues),
        chain_of=np.array(chain_of),
        linked=np.zeros(len(residues), bool),
        b_factors=np.zeros(len(residues)),
        residue_of=residue_of,
        atom_names=names,
        slot_of=slot_of,
        xyz=records.xyz[source_rows],
        modified=tuple(modified),
    )
    steps = np.diff([residue.number for residue in residues])
    return _Layout(template, source_rows, np.array(first_rows), (steps == 0) | (steps == 1), np.array(ends))


def _residue_rows(records: Records) -> Iterator[list[int]]:
    """The rows of each residue. Of alternative locations, only the most occupied is kept."""
    changes = np.zeros(len(records.atom) - 1, bool)
    for column in (records.chain, records.number, records.insertion, records.piece):
        changes |= column[1:] != column[:-1]
    altlocs = np.strings.strip(records.altloc)
    changes |= (records.residue[1:] != records.residue[:-1]) & (altlocs[1:] == b"") & (altlocs[:-1] == b"")
    occupancy = _numbers(records.occupancy) if _has_altlocs(records) else None
    for begin, end in itertools.pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(altlocs)]):
        rows = list(range(begin, end))
        if occupancy is not None and (labels := [label for label in dict.fromkeys(altlocs[rows]) if label]):
            best = max(labels, key=lambda label: occupancy[rows][altlocs[rows] == label].mean())
            rows = [row for row in rows if altlocs[row] == best] + [row for row in rows if not altlocs[row]]
        yield rows


def _residue(records: Records, row: int, standard: str, name: str) -> Residue:
    chain, number, insertion = (
        column[row].decode("latin-1").strip() for column in (records.chain, records.number, records.insertion)
    )
    try:
        return Residue(chain, int(number), insertion, standard)
    except ValueError:
        raise InputError(f"{name}: {standard} has the residue number {number!r}. Number it in columns 23-26.") from None


def _starts_chain(records: Records, previous_row: int, row: int, previous: Residue, residue: Residue) -> bool:
    """A new name starts a chain. So does a return to low numbers, or a TER or new segment among nameless chains."""
    parted = records.piece[row] != records.piece[previous_row]
    restarted = residue.number < previous.number and (parted or not residue.chain)
    new_segment = len({records.segment[at].strip() for at in (row, previous_row)} - {b""}) > 1
    return bool(residue.chain != previous.chain or restarted or (not residue.chain and (parted or new_segment)))


def _links(layout: _Layout, xyz: Floats) -> Flags:
    padded = np.vstack([xyz, np.full(3, np.nan)])
    peptide = np.linalg.norm(padded[layout.ends[:-1, 1]] - padded[layout.ends[1:, 0]], axis=1)
    step = np.linalg.norm(np.diff(padded[layout.template.slots[:, CA]], axis=0), axis=1)
    bonded = np.where(np.isnan(peptide), step < _CA_STEP_LIMIT, peptide < _PEPTIDE_BOND_LIMIT)
    bonded |= layout.consecutive & (step < _STRETCHED_CA_STEP_LIMIT)
    return np.append(bonded & (np.diff(layout.template.chain_of) == 0), False)


def _has_altlocs(records: Records) -> bool:
    return bool(records.altloc.tobytes().strip(b" \0"))


def _texts(column: Bytes) -> list[str]:
    return [text.decode("latin-1").strip() for text in column.tolist()]


def _numbers(column: Bytes) -> Floats:
    """Occupancies or B factors. They only break ties, so a column that is blank or garbled counts as zeros."""
    try:
        return np.nan_to_num(column.astype(float), posinf=0, neginf=0)
    except ValueError:
        return np.zeros(len(column))
