"""Names for equivalent atoms, such as an aspartate's oxygens, that make conformations most like a reference."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure

_ANCHORS = 12
_CLEARLY_PYRAMIDAL = np.radians(20)


def rename_like(conformations: Floats, reference: Structure) -> None:
    """Swap equivalent atoms in (M, N, 3) `conformations`, in place, so that each lies most as in `reference`.

    They are judged by their distances to near atoms whose names are certain. A ligand that has a centre of the other
    hand under every naming is another molecule, and becomes NaN.
    """
    is_certain = np.bincount(reference.equivalent_atoms)[reference.equivalent_atoms] == 1
    certain = np.flatnonzero(is_certain & reference.is_heavy)
    tree = KDTree(reference.xyz[certain])
    for rows in reference.symmetries:
        anchors = certain[tree.query(reference.xyz[rows[0]].mean(axis=0), min(_ANCHORS, len(certain)))[1]]
        wanted = np.linalg.norm(reference.xyz[rows[0], None] - reference.xyz[anchors], axis=-1)
        found = np.linalg.norm(conformations[:, rows[0], None] - conformations[:, None, anchors], axis=-1)
        places = np.argsort(rows[0])[np.searchsorted(np.sort(rows[0]), rows)]
        _take_best(conformations, rows, [np.nansum(np.abs(found[:, row] - wanted), axis=(1, 2)) for row in places])
    for residue in reference.ligands:
        _keep_handedness(conformations, reference, residue)


def _keep_handedness(conformations: Floats, reference: Structure, residue: int) -> None:
    """Name one ligand's atoms so that its centres have the reference's hand, or else make it NaN."""
    atoms, around = reference.atoms_of(residue), reference.bonds.neighbours
    rows = [(atom, *around[atom][:3]) for atom in atoms if len(around[atom]) > 2 and reference.elements[atom] != "N"]
    centres = np.array(rows, int).reshape(-1, 4)
    hands = measure(reference.xyz, centres)
    centres, hands = centres[np.abs(hands) > _CLEARLY_PYRAMIDAL], hands[np.abs(hands) > _CLEARLY_PYRAMIDAL]

    def inverted(old: Ints, new: Ints) -> Ints:
        renamed = np.arange(len(reference.xyz))
        renamed[old] = new
        return (measure(conformations, renamed[centres]) * hands < 0).sum(axis=1)

    for namings in reversed([rows for rows in reference.symmetries if rows[0, 0] in atoms]):
        _take_best(conformations, namings, [inverted(namings[0], row) for row in namings])
    conformations[np.ix_(inverted(atoms, atoms) > 0, atoms)] = np.nan


def _take_best(conformations: Floats, rows: Ints, costs: list) -> None:
    """Give each conformation the naming, among `rows`, that costs it least. `costs` is (rows, conformations)."""
    members = np.arange(len(conformations))[:, None]
    conformations[:, rows[0]] = conformations[members, rows[np.argmin(costs, axis=0)]]
