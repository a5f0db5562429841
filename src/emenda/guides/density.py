"""A cryo-EM map as a guide."""

from dataclasses import dataclass

import numpy as np
import openmm

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.correlation import Correlation
from emenda.cryoem.fitting import grid_energies, rigid_fit
from emenda.cryoem.maps import DensityMap
from emenda.guides.guide import Guide
from emenda.realspace.energy import Prior
from emenda.realspace.fitting import WORST_FOR_REBUILDING, Fitter
from emenda.runs.progress import progress
from emenda.selection.blind import Candidate
from emenda.selection.differences import differing_residues
from emenda.simulation.forces import grid_force
from emenda.simulation.relaxation import Relaxer
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.model import Structure

_KT_PER_CORRELATION = 300  # for each residue: 0.01 of correlation outweighs the potential's noise
_WATER_STRENGTH, _WATER_MARGIN = 3.0, 8.0  # kJ/mol for an atom in full density, and Å


@dataclass(frozen=True, eq=False)
class MapGuide(Guide):
    file: str
    density: DensityMap
    weight: float = 1.0
    """Scales the map's pull against geometry."""
    fixed: Flags | None = None
    """(N,) The atoms that must not move."""

    def move(self, model: Structure, relax: Relaxer, rng: np.random.Generator) -> list[Candidate]:
        """The model with what fits poorly built again and, if that differs, the one that was only bent to fit."""
        fitter = self._fitter(model, relax)
        with progress("Fitting into the map", 1 + fitter.most_rounds) as bar:
            bent = Candidate(fitter.elastic(model.xyz), "the model bent to fit the map, with nothing rebuilt")
            bar.advance()
            if self.density.resolution > WORST_FOR_REBUILDING:
                return [bent]
            xyz = fitter.polished(fitter.rebuilt(bent.xyz, rng, bar.advance))
        rebuilt = Candidate(xyz, "the model fitted to the map, and rebuilt where that fits better")
        return [rebuilt, bent] if differing_residues(model, xyz, bent.xyz).any() else [rebuilt]

    def polish(self, model: Structure, relax: Relaxer) -> Floats:
        """(N, 3) After the last stage of the fit alone, which takes a second for 300 residues."""
        return self._fitter(model, relax).polished(model.xyz)

    def water_forces(self, model: Structure, particles: Ints, shift: Floats) -> list[openmm.Force]:
        grid = self.density.cropped(model.xyz, _WATER_MARGIN)
        energies = _WATER_STRENGTH * grid_energies(grid, len(particles))
        return [grid_force(particles, energies, grid.origin + shift, grid.spacing)]

    def scores(self, reference: Structure, frames: Floats) -> Floats:
        correlation, placed = Correlation(self.density), core_superposed(frames, reference.xyz, reference.ca)
        return -_KT_PER_CORRELATION * len(reference.ca) * np.array([correlation(xyz) for xyz in placed])

    def place(self, xyz: Floats) -> Floats:
        return rigid_fit(xyz, self.density)

    def _fitter(self, model: Structure, relax: Relaxer) -> Fitter:
        return Fitter(Prior.of(relax.ideal, self.fixed), model, self.density, self.weight)
