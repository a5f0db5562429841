"""Ligand RMSD: how far a model's ligands lie from the reference's, once each binding site is superposed."""

from functools import cache

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.chemistry.graphs import Graph, symmetries_of
from emenda.structure.comparison.dockq import INTERFACE, backbone_of
from emenda.structure.comparison.ligands import alike_ligands
from emenda.structure.geometry.vectors import superposition
from emenda.structure.model import Structure

_FEWEST_SITE_RESIDUES = 3
_UNPAIRED = 1e12  # Å²; more than any pose costs


class Poses:
    """A reference's ligands that contain carbon, each with its binding site: the polymer residues within 10 Å."""

    def __init__(self, reference: Structure) -> None:
        self._reference, self._sites = reference, {}
        in_polymer = reference.is_heavy & ~np.isin(reference.residue_of, reference.ligands)
        for row, residue in enumerate(reference.ligands):
            atoms = reference.heavy_atoms_of(residue)
            if len(atoms) > 1 and "C" in reference.elements[atoms]:
                near = [np.linalg.norm(reference.xyz - point, axis=1) < INTERFACE for point in reference.xyz[atoms]]
                self._sites[row] = np.unique(reference.residue_of[np.any(near, axis=0) & in_polymer])

    def __len__(self) -> int:
        return len(self._sites)

    def rmsd(self, model: Structure, pairings: list[Ints]) -> float | None:
        """In Å, over the heavy atoms of all ligands that both have; None if there are none.

        It is the least over `pairings` (as for DockQ), over which copy is which, and over equivalent atoms.
        """
        from scipy.optimize import linear_sum_assignment  # slow to import, and a plain protein needs none of it

        reference = self._reference
        target, backbone = backbone_of(reference), backbone_of(model)
        alike = {(row, column): ways for row, column, ways in alike_ligands(model, reference) if row in self._sites}

        @cache  # pairings share most of their chains
        def misfit(row: int, column: int, site_partners: bytes) -> tuple[float, int]:
            """The sum of squared distances, and the number of atoms."""
            site, partners = self._sites[row], np.frombuffer(site_partners, int)
            if (partners >= 0).sum() < _FEWEST_SITE_RESIDUES:
                return _UNPAIRED, 0
            rotation, shift = superposition(backbone[partners].reshape(-1, 3), target[site].reshape(-1, 3))
            ways = alike[row, column]
            least = min(_least_squares(reference, own, model.xyz[theirs] @ rotation + shift) for own, theirs in ways)
            return least, len(ways[0][0])

        def mean_square(partners: Ints) -> tuple[int, float]:
            """Minus the number of ligands that are paired, which matters more; and then their mean square."""
            sums = np.full((len(reference.ligands), len(model.ligands)), _UNPAIRED)
            counts = np.zeros(sums.shape, int)
            for row, column in alike:
                sums[row, column], counts[row, column] = misfit(row, column, partners[self._sites[row]].tobytes())
            chosen = linear_sum_assignment(sums)
            paired = counts[chosen] > 0
            return -paired.sum(), sums[chosen][paired].sum() / max(counts[chosen].sum(), 1)

        minus_paired, least = min(map(mean_square, pairings))
        return float(np.sqrt(least)) if minus_paired else None


def _least_squares(reference: Structure, atoms: Ints, xyz: Floats) -> float:
    """The sum of squared distances between the reference's `atoms` and (n, 3) `xyz`, under the best naming."""
    squares = ((reference.xyz[atoms, None] - xyz) ** 2).sum(axis=-1)
    symmetries = symmetries_of(Graph.of(reference.elements[atoms], reference.bonds.among(atoms).pairs))
    if not symmetries:
        return float(np.trace(squares))
    first, *others = symmetries
    sums = []
    for row in first:  # given the core's naming, each set of end atoms is independent of the rest
        order = np.arange(len(atoms))
        order[first[0]] = row
        for rows in others:
            order[rows[0]] = order[rows[squares[rows[0], order[rows]].sum(axis=1).argmin()]]
        sums.append(np.trace(squares[:, order]))
    return float(min(sums))
