"""A run's structures, and all that is known of each residue, in the order that the viewer and the plots share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.results.refinement import Results
from emenda.structure.model import Structure
from emenda.structure.reading import read_structure


@dataclass(frozen=True, eq=False)
class Residues:
    """R of them: those of the polymers first, and then the ligands. What is unknown is NaN."""

    results: Results
    start: Structure
    models: list[Structure]

    @classmethod
    def read(cls, folder: Path, results: Results) -> Self:
        models = [read_structure(folder / model.file) for model in results.models]
        return cls(results, read_structure(folder / "start.pdb"), models)

    @cached_property
    def order(self) -> Ints:
        """(R,) Each one's place in the start."""
        return np.concatenate(
            [np.setdiff1d(np.arange(len(self.start.residues)), self.start.ligands), self.start.ligands]
        )

    @property
    def ligands(self) -> range:
        return range(len(self.order) - len(self.start.ligands), len(self.order))

    @property
    def polymer_count(self) -> int:
        return self.ligands.start

    @cached_property
    def labels(self) -> list[str]:
        """From the results where they have them, since a PDB file shortens long names."""
        labels = np.array([str(residue) for residue in self.start.residues], object)
        labels[self.start.amino_acids] = self.results.start.residues
        if self.models and len(known := self.results.models[0].other_confidence) == len(self._others):
            labels[self._others] = list(known)
        return labels[self.order].tolist()

    @cached_property
    def confidence(self) -> Floats:
        """(models, R)"""
        values = np.full((len(self.models), len(self.order)), np.nan)
        for row, model in zip(values, self.results.models, strict=True):
            if self.results.has_confidence:
                row[self.start.amino_acids] = model.confidence
            if len(model.other_confidence) == len(self._others):
                row[self._others] = list(model.other_confidence.values())
        return values[:, self.order]

    @cached_property
    def movement(self) -> Floats:
        """(models, R) From the start, in Å: of an amino acid's Cα, and the RMS over the atoms of anything else."""
        start, values = self.start, np.full((len(self.models), len(self.order)), np.nan)
        for row, model, structure in zip(values, self.results.models, self.models, strict=True):
            if np.array_equal(structure.atom_names, start.atom_names):
                squares = ((structure.xyz - start.xyz) ** 2).sum(axis=1)
                row[:] = np.sqrt(np.bincount(start.residue_of, squares) / np.bincount(start.residue_of)).round(2)
            row[start.amino_acids] = model.movement
        return values[:, self.order]

    @cached_property
    def map_fit(self) -> Floats | None:
        """(2, R) Model 1's local correlation with the map, and its Q-score."""
        if not (self.results.map and self.results.map.residues):
            return None
        known = {each.residue: (each.correlation, each.q_score) for each in self.results.map.residues}
        return np.transpose([known.get(label, (np.nan, np.nan)) for label in self.labels])

    @cached_property
    def movement_edges(self) -> list[float]:
        """Four round lengths, each about twice the last. The median sets them, so that a floppy tail does not."""
        ladder = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20]
        first = np.searchsorted(ladder, np.median(self.results.models[0].movement), "right") - 1
        return ladder[np.clip(first, 0, 3) :][:4]

    @cached_property
    def _others(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.start.residues)), self.start.amino_acids)
