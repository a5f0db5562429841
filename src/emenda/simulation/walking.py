"""One copy's walk through the temperatures, for the length of a segment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.simulation.checkpoints import frame_type, new_frame
from emenda.simulation.engine import Snapshot, new_seed
from emenda.simulation.factory import EngineSettings
from emenda.simulation.protocols import Protocol
from emenda.simulation.pulling import Pull, Pulling
from emenda.tempering.ensemble import Window, to_beta, to_temperature
from emenda.tempering.mean_energy import EnergySamples

_MOVES_BETWEEN_FITS = 100
_FRAME_SPACING = (0.4, 20.0)  # ps; it widens as the run goes on, so that short runs have frames and long ones fit
_FRAMES_BEFORE_WIDENING = 200


class Walked(NamedTuple):
    end: Snapshot
    new_sums: Floats
    frames: np.ndarray
    temperatures: Floats
    """After each move."""


@dataclass(frozen=True)
class Walker:
    """What the copies of a run share."""

    settings: EngineSettings
    protocol: Protocol
    ladder: tuple[Window, ...]
    sums: Floats
    """The energy samples of all copies so far."""
    saved_particles: Ints
    pull: Pull | None = None
    """On the saved particles."""

    def walk(
        self, start: Snapshot, temperature: float, window: Window, moves: range, rng: np.random.Generator
    ) -> Walked:
        """Make these `moves`, which are counted from the start of the run."""
        protocol, heating, engine = self.protocol, self.protocol.heating, self.settings.engine()
        samples = EnergySamples(protocol.span, protocol.fading, self.sums.copy())
        kind = frame_type(len(self.saved_particles), protocol.tempers_solute)
        temperatures, frames = [], [np.empty(0, kind)]
        engine.load(start, new_seed(rng))
        heating.apply(engine, temperature)
        pulling = Pulling(engine, self.settings.dynamics, self.saved_particles, self.pull)
        for count, move in enumerate(moves):
            if count % _MOVES_BETWEEN_FITS == 0:
                mean = samples.evened(samples.fit(), self.ladder, protocol.evening)
            pulling.step(self.settings.dynamics.steps(protocol.walk_interval))
            beta, energy = to_beta(temperature), heating.measure(engine)
            samples.add(beta, energy.slope(beta))
            if _is_saved(move + 1, protocol.walk_interval):
                time, xyz = (move + 1) * protocol.walk_interval, engine.positions()[self.saved_particles]
                frames.append(new_frame(kind, time, temperature, energy, xyz))
            temperature = to_temperature(protocol.walk.move(beta, energy, window, mean, rng))
            heating.apply(engine, temperature)
            temperatures.append(temperature)
        return Walked(engine.snapshot(), samples.sums - self.sums, np.concatenate(frames), np.array(temperatures))


def _is_saved(move: int, interval: float) -> bool:
    """The spacing of frames doubles each time that the run's length does, from the closest to the widest."""
    closest, widest = (max(1, round(spacing / interval)) for spacing in _FRAME_SPACING)
    doublings = (move // (_FRAMES_BEFORE_WIDENING * closest)).bit_length()
    return move % min(closest * 2**doublings, widest) == 0
