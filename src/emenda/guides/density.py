"""A cryo-EM map as a guide."""

from dataclasses import dataclass, replace

import numpy as np
import openmm

from emenda.arrays import Floats, Ints
from emenda.cryoem.correlation import Correlation
from emenda.cryoem.fitting import COARSE_RESOLUTIONS, apparent_resolution, pull, rigid_fit
from emenda.cryoem.maps import DensityMap
from emenda.guides.guide import Guidance, Guide
from emenda.runs.progress import Bar, progress
from emenda.selection.averaging import average
from emenda.selection.blind import MODEL_COUNT, Candidate
from emenda.simulation.forces import grid_force
from emenda.simulation.relaxation import Relaxer
from emenda.simulation.vacuum import correlation_force, sample, vacuum_engine
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.model import Structure

_KT_PER_CORRELATION = 300  # for each residue: 0.01 of correlation outweighs the potential's noise
_COARSE_STRENGTH, _COARSE_TEMPERATURE = 12.0, 90.0  # kJ/mol for each atom, and K
_COARSE_TRIES = 4
_CLEAR_GAIN = 0.04  # of correlation
_STEPS = 100
_HOLDING_STRENGTH = 20.0  # kJ/mol for each atom
_WATER_STRENGTH, _WATER_MARGIN = 3.0, 8.0  # kJ/mol for an atom in full density, and Å


@dataclass(frozen=True, eq=False)
class MapGuide(Guide):
    file: str
    density: DensityMap
    acts_in_water = True

    def move(self, model: Structure, relax: Relaxer, earlier: Guidance, rng: np.random.Generator) -> list[Candidate]:
        """Whole domains move in the blurred map, and the rest is annealed in the sharp one."""
        start = model.moved(relax(model.xyz))
        with progress("Fitting into the map", _COARSE_TRIES + MODEL_COUNT - 1) as bar:
            references = _domain_moves(start, self.density, relax, rng, bar) or [start]
            resolution = apparent_resolution(references[0].xyz, self.density)
            correlation = Correlation(replace(self.density, resolution=resolution))
            trials = [(reference, _anneal(reference, correlation, rng)) for reference in references]
            reference, frames = max(trials, key=lambda trial: correlation(trial[1].mean(axis=0)))
            runs = [frames]
            bar.advance()
            while len(runs) < MODEL_COUNT - 1:
                runs.append(_anneal(reference, correlation, rng))
                bar.advance()
        runs.sort(key=lambda frames: (earlier.scores(start, frames) + _misfit(start, frames, correlation)).mean())
        overall = Candidate(average(start, np.concatenate(runs)), f"the average of {len(runs)} annealings in the map")
        return [overall, *(Candidate(average(start, frames), "one annealing in the map") for frames in runs)]

    def vacuum_forces(self, model: Structure) -> list[openmm.Force]:
        return [correlation_force(Correlation(self.density), _HOLDING_STRENGTH * len(model.xyz))]

    def water_forces(self, model: Structure, particles: Ints, shift: Floats) -> list[openmm.Force]:
        grid = self.density.cropped(model.xyz, _WATER_MARGIN)
        energies = _WATER_STRENGTH * pull(grid, len(particles))
        return [grid_force(particles, energies, grid.origin + shift, grid.spacing)]

    def scores(self, reference: Structure, frames: Floats) -> Floats:
        return _misfit(reference, core_superposed(frames, reference.xyz, reference.ca), Correlation(self.density))

    def place(self, xyz: Floats) -> Floats:
        return rigid_fit(xyz, self.density)


def _misfit(structure: Structure, frames: Floats, correlation: Correlation) -> Floats:
    """(F,) in kT, for frames that lie in the map."""
    return -_KT_PER_CORRELATION * len(structure.ca) * np.array([correlation(xyz) for xyz in frames])


def _domain_moves(
    start: Structure, density: DensityMap, relax: Relaxer, rng: np.random.Generator, bar: Bar
) -> list[Structure]:
    """A domain can land the wrong way round, so there are several tries; but a model that is in place needs none."""
    blurred = Correlation(density.blurred(COARSE_RESOLUTIONS[-1]))
    moves: list[Structure] = []
    while len(moves) < _COARSE_TRIES:
        moved = relax(_move_domains(start, density, rng))
        if not moves and blurred(moved) < blurred(start.xyz) + _CLEAR_GAIN:
            bar.advance(_COARSE_TRIES)
            break
        moves.append(start.moved(moved))
        bar.advance()
    return moves


def _move_domains(start: Structure, density: DensityMap, rng: np.random.Generator) -> Floats:
    """Gentle dynamics in the blurred maps: a strong pull would jam domains before they have turned."""
    xyz = start.xyz
    for resolution, length in zip(COARSE_RESOLUTIONS, (36, 12), strict=True):
        pulling = correlation_force(Correlation(density.blurred(resolution)), _COARSE_STRENGTH * len(xyz))
        xyz = sample(vacuum_engine(start, pulling), xyz, np.full(length, _COARSE_TEMPERATURE), _STEPS, rng)[-1]
    return xyz


def _anneal(reference: Structure, correlation: Correlation, rng: np.random.Generator) -> Floats:
    """The last, cool frames. A sharper map says more, and so may pull harder and be searched hotter."""
    strength = float(np.clip(90 / correlation.density.resolution, 10, 30))
    engine = vacuum_engine(reference, correlation_force(correlation, strength * len(reference.xyz)))
    return sample(engine, reference.xyz, strength * np.linspace(8, 2.5, 20), _STEPS, rng)[-10:]
