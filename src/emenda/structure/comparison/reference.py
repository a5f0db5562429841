"""How close a model is to a reference structure."""

from dataclasses import dataclass

import numpy as np

from emenda.errors import InputError
from emenda.structure.comparison.dockq import Interfaces
from emenda.structure.comparison.gdt import best_fits
from emenda.structure.comparison.lddt import LocalDistances
from emenda.structure.comparison.matching import chain_pairings, matched_coordinates
from emenda.structure.comparison.poses import Poses
from emenda.structure.model import Structure


@dataclass(frozen=True)
class Comparison:
    """The first five scores are of the protein. What the model lacks of it counts as wrong, except in the RMSD."""

    model: str
    gdt_ts: float
    """0-100"""
    gdt_ha: float
    """0-100"""
    rmsd: float
    """Of Cα atoms, in Å."""
    lddt: float
    """Of all heavy atoms, 0-1."""
    tm_score: float
    dockq: float | None
    """0-1, if both have two chains that touch in the reference."""
    ligand_rmsd: float | None
    """In Å, if both have the same ligand."""


class Reference:
    """A structure made ready for comparison with many models."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure.subset(structure.is_protein & structure.is_heavy)
        self._distances = LocalDistances(self.structure)
        self._whole, self._interfaces, self._poses = structure, Interfaces(structure), Poses(structure)

    def compare(self, model: Structure) -> Comparison:
        xyz = matched_coordinates(model, self.structure)
        ca = self.structure.ca
        shared = ca[~np.isnan(xyz[ca, 0])]
        if len(shared) < 3:
            raise InputError(
                f"{model.name} and {self.structure.name} have different sequences. Give models of the same protein."
            )
        shares, tm_score, rmsd = best_fits(xyz.take(shared, axis=0), self.structure.xyz.take(shared, axis=0), len(ca))
        half, one, two, four, eight = shares.tolist()  # within so many Å
        gdt_ts, gdt_ha = 25 * (one + two + four + eight), 25 * (half + one + two + four)
        pairings = chain_pairings(model, self._whole) if self._interfaces or self._poses else []
        dockq = self._interfaces.dockq(model, pairings) if self._interfaces else None
        ligand_rmsd = self._poses.rmsd(model, pairings) if self._poses else None
        return Comparison(model.name, gdt_ts, gdt_ha, rmsd, self._distances.kept_by(xyz), tm_score, dockq, ligand_rmsd)
