"""Unbiased trajectories, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from emenda.arrays import Ints
from emenda.errors import SimulationError
from emenda.simulation.checkpoints import Trajectory
from emenda.simulation.driver import Driver, Segment
from emenda.simulation.engine import Snapshot, new_seed
from emenda.simulation.factory import EngineSettings
from emenda.simulation.platforms import GPU_PLATFORMS
from emenda.simulation.preparation import equilibrate
from emenda.simulation.xtc import xtc_bytes

_SEGMENT_SECONDS = 5.0
_FEWEST_STEPS_PER_SEGMENT, _MOST_FRAMES_PER_SEGMENT = 50, 1000
_IMPOSSIBLE_SPEED = 1e4  # Å/ps


@dataclass(frozen=True)
class TrajectorySettings:
    """What the trajectories of one system share."""

    engine_settings: EngineSettings
    solute_size: int
    """The particles that are saved, which come first."""
    held: Ints
    """The particles that stay in place during equilibration."""
    equilibration: float
    """In ps."""
    stride: int
    """The steps between frames."""
    seed: int

    @property
    def is_periodic(self) -> bool:
        return self.engine_settings.barostat_temperature is not None


def default_spacing(time: float) -> float:
    """The ps between the frames of a trajectory of `time` ps."""
    if time >= 1000:
        return 10.0
    return 1.0 if time >= 100 else 0.1


def equilibration_time(time: float) -> float:
    """The ps of equilibration before a trajectory of `time` ps."""
    return min(max(time / 20, 0.5), 100.0)


def advance(trajectories: Sequence[Trajectory], last: int, shared: TrajectorySettings, driver: Driver) -> None:
    """Bring every trajectory to the step `last`."""
    for trajectory in trajectories:
        trajectory.trim()
    timestep = shared.engine_settings.dynamics.timestep
    runs = [_UnbiasedRun(trajectory, last, shared) for trajectory in trajectories]
    done = sum(min(trajectory.steps, last) for trajectory in trajectories)
    driver.advance(runs, "Simulating", last * len(runs) * timestep, done * timestep)


class _Result(NamedTuple):
    end: Snapshot
    steps: int
    """Counted from the start of the trajectory."""
    frames: bytes


@dataclass(frozen=True, eq=False)
class _UnbiasedRun:
    """A trajectory's first segment is its equilibration, which makes no frames."""

    trajectory: Trajectory
    last: int
    shared: TrajectorySettings

    def next_segments(self) -> list[Segment]:
        state, shared = self.trajectory, self.shared
        if state.steps >= self.last:
            return []
        if state.equilibrated:
            length = _segment_steps(len(state.snapshot.xyz), shared)
            end = min(self.last, (state.steps // length + 1) * length)
            task = partial(_propagate, shared, state.snapshot, state.steps, end)
        else:
            task = partial(_equilibrate, shared, state.snapshot)
        seed = (shared.seed, state.number, state.equilibrated, state.steps)
        return [Segment(f"Trajectory {state.number}, from {state.origin},", seed, task)]

    def accept(self, results: list[_Result]) -> float:
        state, [result] = self.trajectory, results
        added = result.steps - state.steps
        state.snapshot, state.steps, state.equilibrated = result.end, result.steps, True
        state.unsaved_frames += result.frames
        return added * self.shared.engine_settings.dynamics.timestep

    def save(self) -> None:
        self.trajectory.save()


def _segment_steps(atoms: int, shared: TrajectorySettings) -> int:
    """From a rough cost of a step, and never from the clock, so that a run can be repeated."""
    # Implicit solvent has no cutoff, so its cost grows with the square of the atoms.
    work = atoms if shared.is_periodic else atoms * (1 + atoms / 200)
    seconds = 1e-4 + 3e-9 * work if shared.engine_settings.platform in GPU_PLATFORMS else 1e-6 * work
    steps = min(round(_SEGMENT_SECONDS / seconds), _MOST_FRAMES_PER_SEGMENT * shared.stride)
    return max(steps, _FEWEST_STEPS_PER_SEGMENT)


def _equilibrate(shared: TrajectorySettings, fresh: Snapshot, rng: np.random.Generator) -> _Result:
    return _Result(equilibrate(shared.engine_settings, fresh, shared.held, shared.equilibration, rng), 0, b"")


def _propagate(shared: TrajectorySettings, start: Snapshot, step: int, end: int, rng: np.random.Generator) -> _Result:
    engine, stride = shared.engine_settings.engine(), shared.stride
    engine.load(start, new_seed(rng))
    numbers = np.arange(step // stride, end // stride) + 1
    xyz, boxes = np.empty((len(numbers), shared.solute_size, 3)), np.empty((len(numbers), 3, 3))
    for index, number in enumerate(numbers.tolist()):
        engine.step(number * stride - step)
        step, now = number * stride, engine.snapshot()
        xyz[index], boxes[index] = now.xyz[: shared.solute_size], now.box
    engine.step(end - step)
    final = engine.snapshot()
    # Without a box to leave, a molecule can fly apart for a long time before its coordinates overflow.
    if np.abs(final.velocities).max() > _IMPOSSIBLE_SPEED:
        raise SimulationError("atoms are moving impossibly fast")
    spacing = stride * shared.engine_settings.dynamics.timestep
    return _Result(final, end, xtc_bytes(xyz, boxes if shared.is_periodic else None, numbers, spacing))
