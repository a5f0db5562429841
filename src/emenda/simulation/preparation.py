"""From a fresh box of water to one that is ready to walk."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import openmm
from openmm import unit

from emenda.arrays import Floats, Ints
from emenda.simulation.checkpoints import HELD_SYSTEM, Preparation
from emenda.simulation.driver import Segment
from emenda.simulation.engine import Engine, Snapshot, new_seed
from emenda.simulation.factory import EngineSettings, make_engine
from emenda.simulation.forces import DENSITY, STRENGTH, tether_force
from emenda.simulation.protocols import Protocol
from emenda.simulation.systems import load_system
from emenda.tempering.ensemble import to_beta
from emenda.tempering.mean_energy import EnergySamples

SCAN_POINTS = 60
_TETHER = 10.0  # kJ/mol/Å²
_STRONG_FRICTION = 20.0  # 1/ps, so that the energy keeps up with the temperature
_STEPS_PER_VOLUME_MOVE = 10


def add_hold(system: openmm.System, fresh: Snapshot, held: Ints) -> None:
    """Make `system` one to equilibrate: at 1 bar, with the particles `held` in place."""
    # A barostat scales places about the origin, so only there does a tether not fight it.
    places, periodic = fresh.xyz[held] - fresh.xyz[held].mean(axis=0), system.usesPeriodicBoundaryConditions()
    system.addForce(tether_force(held, places, np.full(len(held), _TETHER), periodic))
    if periodic:
        system.addForce(openmm.MonteCarloBarostat(1 * unit.bar, fresh.temperature, _STEPS_PER_VOLUME_MOVE))


def equilibrate(
    settings: EngineSettings, fresh: Snapshot, held: Ints, duration: float, rng: np.random.Generator
) -> Snapshot:
    """Minimise, warm up and find the density in one go of `duration` ps, with the particles `held` in place."""
    system = load_system(settings.system_file)
    add_hold(system, fresh, held)
    engine = make_engine(system, replace(settings.dynamics, friction=_STRONG_FRICTION), settings.platform)
    return _settled(engine, fresh, held, settings.dynamics.steps(duration), rng)


class PreparingRun:
    """Equilibration, and then a scan up through the temperatures and down again, whose lags cancel."""

    def __init__(
        self, folder: Path, state: Preparation, settings: EngineSettings, protocol: Protocol, seed: int, length: float
    ) -> None:
        """A segment is about `length` ps."""
        self._folder, self._state, self._protocol, self._seed, self._length = folder, state, protocol, seed, length
        self._scanning = replace(settings, dynamics=replace(settings.dynamics, friction=_STRONG_FRICTION))
        self._holding = replace(self._scanning, system_file=(folder / HELD_SYSTEM).resolve())
        self._began = time.monotonic()

    def next_segments(self) -> list[Segment]:
        state, steps = self._state, self._scanning.dynamics.steps
        seed = (self._seed, 0, 0, round(1000 * state.equilibrated), state.scanned)
        if duration := self._next_equilibration():
            settling = partial(_equilibrate_further, self._holding, state.snapshot, state.solute, steps(duration))
            return [Segment("The equilibration", seed, settling)]
        if points := self._next_points():
            task = partial(_scan, self._scanning, self._protocol, state, points, steps(state.scan / SCAN_POINTS))
            return [Segment("The scan", seed, task)]
        return []

    def accept(self, results: list[tuple[Snapshot, Floats | None]]) -> float:
        state, before, now = self._state, self.done, time.monotonic()
        [(state.snapshot, sums)] = results
        if sums is None:
            state.equilibrated += self._next_equilibration()
        else:
            state.sums, state.scanned = sums, self._next_points().stop
        state.seconds, self._began = state.seconds + now - self._began, now
        return self.done - before

    def save(self) -> None:
        self._state.save(self._folder)

    @property
    def done(self) -> float:
        """In ps."""
        return self._state.equilibrated + self._state.scan * self._state.scanned / SCAN_POINTS

    def _next_equilibration(self) -> float:
        return max(0.0, min(self._length, round(self._state.equilibration - self._state.equilibrated, 6)))

    def _next_points(self) -> range:
        count = max(1, round(self._length / self._state.scan * SCAN_POINTS))
        return range(self._state.scanned, min(self._state.scanned + count, SCAN_POINTS))


def _equilibrate_further(
    settings: EngineSettings, start: Snapshot, held: Ints, steps: int, rng: np.random.Generator
) -> tuple[Snapshot, None]:
    return _settled(settings.engine(), start, held, steps, rng), None


def _settled(engine: Engine, start: Snapshot, held: Ints, steps: int, rng: np.random.Generator) -> Snapshot:
    """A box that is at rest is fresh, and is minimised first."""
    centre = start.xyz[held].mean(axis=0)
    engine.load(start._replace(xyz=start.xyz - centre), new_seed(rng))
    engine.set_parameter(STRENGTH, 0)
    engine.set_parameter(DENSITY, 0)
    if not start.velocities.any():
        engine.minimise(iterations=100)
    engine.step(steps)
    end = engine.snapshot()
    return end._replace(xyz=end.xyz + centre - end.xyz[held].mean(axis=0))


def _scan(
    settings: EngineSettings,
    protocol: Protocol,
    state: Preparation,
    points: range,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Snapshot, Floats]:
    """The end, and the sums of `EnergySamples` with those of the scan's `points` added."""
    span, engine = protocol.span, settings.engine()
    samples = EnergySamples(span, protocol.fading, state.sums.copy())
    ladder = np.linspace(span.coldest, span.hottest, SCAN_POINTS // 2)
    engine.load(state.snapshot, new_seed(rng))
    for temperature in np.concatenate([ladder, ladder[::-1]])[points]:
        protocol.heating.apply(engine, temperature)
        engine.step(steps)
        beta = to_beta(temperature)
        samples.add(beta, protocol.heating.measure(engine).slope(beta))
    return engine.snapshot(), samples.sums
