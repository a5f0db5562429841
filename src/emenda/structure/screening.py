"""Whether a structure can be the start of a refinement or a simulation, and which part of it is kept."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags
from emenda.errors import InputError
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.connectivity import with_bonds
from emenda.structure.chemistry.names import counted
from emenda.structure.chemistry.templates import TEMPLATES
from emenda.structure.geometry.ideal import Faults, stray_atoms
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

MAX_RESIDUES = 3_000
_OVERLAP, _MOST_OVERLAPPING = 2.3, 300  # Å, and atoms of one chain: a small domain
_BOUND_ION_LIMIT = 4.5  # Å; far enough for a hydrated ion


def has_backbone(structure: Structure) -> bool:
    """Whether most residues have N and C as well as Cα."""
    return bool((structure.atoms_named(["N", "C"])[structure.amino_acids] >= 0).all(axis=1).mean() >= 0.5)


def refuse_hopeless(start: Structure) -> None:
    """What is too large, too incomplete or too scrambled to be repaired."""
    if len(start.ca) > MAX_RESIDUES:
        raise InputError(f"{start.name} has over {MAX_RESIDUES:,} residues. Refine its domains or chains one by one.")
    if start.linked[start.amino_acids].sum() < 2:
        raise InputError(f"{start.name} has no chain of three amino acids. Give a protein, with lengths in Å.")
    if not has_backbone(start):
        raise InputError(
            f"{start.name} has Cα atoms but little other backbone. Start from a model with N, CA and C; "
            "this one can still be a member of --ensemble."
        )
    if np.median(measure(start.xyz, np.column_stack([start.ca[:-1], start.ca[1:]]))) < 2:
        raise InputError(f"{start.name}: its Cα atoms lie on top of one another. Give coordinates in Å.")
    if len(strays := np.flatnonzero(stray_atoms(start, start.xyz))):
        raise InputError(
            f"{start.name}: {start.label(strays[0])} lies far from the rest of its residue. If a periodic box has cut "
            "the molecule, keep the file's CRYST1 line. Otherwise delete the atom, and it will be built anew."
        )
    if start.xyz.min() < -990 or start.xyz.max() > 9990:
        raise InputError(f"{start.name} has coordinates that PDB's columns cannot hold. Move it nearer the origin.")
    _refuse_coincident_chains(start)


def _refuse_coincident_chains(start: Structure) -> None:
    """Mending would push such chains through one another, and make up an interface."""
    atoms = np.flatnonzero(start.in_chain[start.residue_of] & start.is_heavy)
    chain_of = start.chain_of[start.residue_of[atoms]]
    pairs = KDTree(start.xyz[atoms]).query_pairs(_OVERLAP, output_type="ndarray")
    pairs = pairs[chain_of[pairs[:, 0]] != chain_of[pairs[:, 1]]]
    for chain in np.unique(chain_of[pairs]):
        buried = np.unique(pairs[chain_of[pairs] == chain])
        if len(buried) > min((chain_of == chain).sum() / 2, _MOST_OVERLAPPING):
            first, second = atoms[pairs[(pairs == buried[0]).any(axis=1)][0]]
            raise InputError(
                f"{start.name}: two chains lie in the same place, as at {start.label(first)} and "
                f"{start.label(second)}. If they are models of one chain, keep one, and give the other to --ensemble."
            )


def refuse_misshapen(start: Structure, faults: Faults) -> None:
    """What mending would make into another molecule."""
    chiral = (start.atoms_named(["N", "C", "CB"]) >= 0).all(axis=1).sum()
    if (start.atom_names[faults.inverted_centres] == "CA").sum() > max(0.75 * chiral, 2):
        raise InputError(
            f"{start.name} is a mirror image: its amino acids are D. Change the sign of its x coordinates, "
            "or give another START."
        )
    pairs = np.concatenate([faults.clashes, faults.clashes[:, ::-1]])
    first, second = start.residue_of[pairs].T
    at_free_ends = ~start.linked[first] & ~start.linked[second - 1]
    bonded = (start.atom_names[pairs] == ("C", "N")).all(axis=1) & start.is_protein[pairs].all(axis=1)
    bonded &= np.abs(measure(start.xyz, pairs) - 1.33) < 0.2
    if len(out_of_order := pairs[at_free_ends & bonded]):
        before, after = start.residue_of[out_of_order[0]]
        raise InputError(
            f"{start.name}: a peptide bond joins {start.residues[before]} to {start.residues[after]}, which does not "
            "follow it in its chain. List each chain's residues in order, under one name. "
            "If the chain is a ring, state the bond in a LINK line."
        )


def kept_part(start: Structure, drop: Collection[str] = (), only_protein: bool = False) -> tuple[Structure, list[str]]:
    """The start without dissolved ions, and a note on each kind of thing that was kept or dropped.

    Residues whose names are in `drop` go too or, with `only_protein`, all but chains of the twenty amino acids.
    A modified residue in a chain becomes its parent instead, if it has one.
    """
    _refuse_absent(start, drop)
    names, is_acid = start.residue_names, np.isin(np.arange(len(start.residues)), start.amino_acids)
    unwanted = np.isin(np.strings.upper(names), [name.upper() for name in drop])
    has_parent = start.in_chain & ~start.is_standard & np.isin(start.parent_names, list(TEMPLATES))
    if only_protein:
        has_neighbour = (start.linked & np.roll(is_acid, -1)) | np.roll(start.linked & is_acid, 1)
        unwanted |= ~(is_acid & has_neighbour & start.is_standard)
        has_parent &= is_acid
    reverted = unwanted & has_parent
    dissolved = _dissolved_ions(start) & ~unwanted
    kept = ~unwanted & ~dissolved
    notes = {
        "Kept {}.": counted(names[kept & ~np.isin(names, list(AMINO_ACIDS))]),
        "Dropped {}.": counted(names[unwanted & ~reverted]),
        "Dropped {} with the solvent, as they touch nothing.": counted(names[dissolved]),
        "Replaced {} by the parent residues.": counted(names[reverted]),
    }
    part = _as_parents(start, reverted, kept | reverted)
    return part, [*start.notes, *(line.format(what) for line, what in notes.items() if what)]


def _refuse_absent(start: Structure, drop: Collection[str]) -> None:
    others = [name for name in start.residue_names.tolist() if name not in AMINO_ACIDS]
    for name in drop:
        if name.upper() not in {other.upper() for other in others}:
            has = counted(others) or "nothing"
            raise InputError(f"--drop {name}: besides the twenty amino acids, {start.name} has {has}.")


def _as_parents(structure: Structure, reverted: Flags, kept: Flags) -> Structure:
    """The `kept` residues. Those `reverted` keep only the atoms that their parents have too."""
    keep = kept[structure.residue_of]
    residues = list(structure.residues)
    for index in np.flatnonzero(reverted).tolist():
        residues[index] = residues[index]._replace(name=str(structure.parent_names[index]))
        atoms = structure.atoms_of(index)
        keep[atoms] = np.isin(structure.atom_names[atoms], TEMPLATES[residues[index].name].atoms)
    in_reverted = reverted[structure.residue_of]
    changed = replace(
        structure,
        residues=tuple(residues),
        charges=np.where(in_reverted, 0, structure.charges),
        bonds=structure.bonds.where(~in_reverted[structure.bonds.pairs].any(axis=1)),
        sequences={} if reverted.any() else structure.sequences,
    )
    return with_bonds(changed.subset(keep))


def _dissolved_ions(structure: Structure) -> Flags:
    """(R,) The counter-ions of a simulation, and their like."""
    ions, flags = structure.is_ion, np.zeros(len(structure.residues), bool)
    flags[structure.residue_of[ions]] = KDTree(structure.xyz[~ions]).query(structure.xyz[ions])[0] > _BOUND_ION_LIMIT
    return flags
