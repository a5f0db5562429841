"""Refinement into a cryo-EM map."""

from dataclasses import replace

import numpy as np

from emenda.arrays import Floats
from emenda.cryoem.correlation import Correlation
from emenda.cryoem.fitting import COARSE_RESOLUTIONS, apparent_resolution
from emenda.cryoem.maps import DensityMap
from emenda.runs.progress import progress
from emenda.scoring.potential import Potential
from emenda.selection.averaging import average
from emenda.selection.blind import MODEL_COUNT, Candidate
from emenda.simulation.relaxation import Relaxer
from emenda.simulation.vacuum import correlation_force, sample, vacuum_engine
from emenda.structure.model import Structure

_KT_PER_CORRELATION = 300  # for each residue: 0.01 of correlation outweighs the potential's noise
_COARSE_STRENGTH, _COARSE_TEMPERATURE = 12.0, 90.0  # kJ/mol for each atom, and K
_COARSE_ROUNDS = 6
_STEPS = 100


def fit_to_map(
    start: Structure, density: DensityMap, relax: Relaxer, potential: Potential, rng: np.random.Generator
) -> list[Candidate]:
    """Candidates, best first: whole domains move in the blurred map, and the rest is annealed in the sharp one."""
    with progress("Fitting into the map", len(COARSE_RESOLUTIONS) + MODEL_COUNT + 1) as bar:
        moved = start.xyz
        for resolution in COARSE_RESOLUTIONS:
            moved = _move_domains(start, moved, density.blurred(resolution), rng)
            bar.advance()
        correlation = Correlation(replace(density, resolution=apparent_resolution(moved, density)))
        # A blurred map can only harm a model whose domains are in place, so that gets its own try.
        runs = [_anneal(start.moved(relax(xyz)), correlation, rng) for xyz in (moved, start.xyz)]
        runs = [max(runs, key=lambda frames: correlation(frames[-1]))]
        bar.advance(2)
        while len(runs) < MODEL_COUNT:
            runs.append(_anneal(start.moved(relax(average(start, runs[-1]))), correlation, rng))
            bar.advance()
    candidates = []
    for cycle, frames in enumerate(runs, 1):
        xyz, scores = average(start, frames), map_scores(start, frames, correlation, potential)
        origin = f"cycle {cycle} of annealing in the map"
        candidates.append(Candidate(xyz, origin, len(frames), tuple(scores)))
    return sorted(candidates, key=lambda candidate: np.mean(candidate.scores))


def map_scores(structure: Structure, frames: Floats, correlation: Correlation, potential: Potential) -> Floats:
    """The potential, less a reward for the fit of (F, N, 3) frames that lie in the map."""
    fits = np.array([correlation(xyz) for xyz in frames])
    return potential.score_frames(structure, frames) - _KT_PER_CORRELATION * len(structure.ca) * fits


def _move_domains(reference: Structure, xyz: Floats, density: DensityMap, rng: np.random.Generator) -> Floats:
    """Dynamics in a blurred map, for as long as the fit improves."""
    correlation = Correlation(density)
    engine = vacuum_engine(reference, correlation_force(correlation, _COARSE_STRENGTH * len(xyz)))
    for _ in range(_COARSE_ROUNDS):
        before, [xyz] = correlation(xyz), sample(engine, xyz, np.array([_COARSE_TEMPERATURE]), 12 * _STEPS, rng)
        if correlation(xyz) < before + 0.003:
            break
    return xyz


def _anneal(reference: Structure, correlation: Correlation, rng: np.random.Generator) -> Floats:
    """The last, cool frames. A sharper map says more, and so may pull harder and be searched hotter."""
    strength = float(np.clip(130 / correlation.density.resolution, 10, 40))
    engine = vacuum_engine(reference, correlation_force(correlation, strength * len(reference.xyz)))
    return sample(engine, reference.xyz, strength * np.linspace(7, 2, 24), _STEPS, rng)[-6:]
