"""A stretch of one copy's walk. It depends on its arguments alone, so it can run anywhere, and be run again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import SimulationError
from emenda.simulation.engine import Snapshot, new_seed
from emenda.simulation.protocols import Protocol
from emenda.simulation.systems import Machine, forget_engine
from emenda.tempering.ensemble import Window, to_beta, to_temperature
from emenda.tempering.mean_energy import EnergySamples

_MOVES_BETWEEN_FITS = 100
_FRAME_SPACING = (0.4, 20.0)  # ps; it widens as the run goes on, so that short runs have frames and long ones fit


@dataclass(frozen=True)
class Segment:
    machine: Machine
    protocol: Protocol
    start: Snapshot
    window: Window
    sums: Floats
    """The energy samples of all copies so far."""
    moves: range
    """Counted from the start of the run."""
    saved_particles: Ints
    seed: tuple[int, ...]


class Outcome(NamedTuple):
    end: Snapshot
    new_sums: Floats
    frames: np.ndarray
    temperatures: Floats
    """After each move."""


def frame_type(atom_count: int) -> np.dtype:
    """`energy` is E′, which is all that reweighting to another temperature needs."""
    scalars = [("time", "<f8"), ("temperature", "<f8"), ("energy", "<f8"), ("copy", "<i4"), ("window", "<i4")]
    return np.dtype([*scalars, ("xyz", "<f4", (atom_count, 3))])


def run_segment(segment: Segment) -> Outcome:
    try:
        return _walk(segment)
    except SimulationError:
        forget_engine()
        raise


def _walk(segment: Segment) -> Outcome:
    protocol, span, engine = segment.protocol, segment.protocol.span, segment.machine.engine()
    rng = np.random.default_rng(segment.seed)
    samples = EnergySamples(span, protocol.fading, segment.sums.copy())
    temperature, temperatures, frames = segment.start.temperature, [], []
    engine.load(segment.start, new_seed(rng))
    for count, move in enumerate(segment.moves):
        if count % _MOVES_BETWEEN_FITS == 0:
            mean = samples.fit()
        engine.set_strength(span.strength(temperature))
        engine.step(protocol.steps(protocol.walk_interval))
        beta, energy = to_beta(temperature), engine.energy(span.walk_strength)
        samples.add(beta, energy)
        if _is_saved(move + 1, protocol.walk_interval):
            xyz = engine.positions()[segment.saved_particles]
            frames.append(((move + 1) * protocol.walk_interval, temperature, energy, 0, 0, xyz))
        temperature = to_temperature(protocol.walk.move(beta, energy, segment.window, mean, rng))
        engine.set_temperature(temperature)
        temperatures.append(temperature)
    saved = np.array(frames, frame_type(len(segment.saved_particles)))
    return Outcome(engine.snapshot(), samples.sums - segment.sums, saved, np.array(temperatures))


def _is_saved(move: int, interval: float) -> bool:
    closest, widest = (max(1, round(spacing / interval)) for spacing in _FRAME_SPACING)
    return move % min(closest << (move // (200 * closest)).bit_length(), widest) == 0
