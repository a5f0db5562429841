"""Unbiased trajectories side by side, in segments that depend on their arguments alone and so can run anywhere."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from emenda.arrays import Ints
from emenda.errors import SimulationError
from emenda.runs.progress import progress
from emenda.runs.stopping import Deadline
from emenda.simulation.engine import Snapshot, new_seed
from emenda.simulation.pcst import ns_per_day
from emenda.simulation.platforms import GPU_PLATFORMS
from emenda.simulation.preparation import equilibrate
from emenda.simulation.recovery import allow_retry
from emenda.simulation.systems import Machine, forget_engine
from emenda.simulation.trajectory import Trajectory
from emenda.simulation.xtc import xtc_bytes

_SEGMENT_SECONDS = 5.0
_MOST_FRAMES_PER_SEGMENT = 1000

Outcome = tuple[Snapshot, int, bytes]
"""A segment's last state, the steps made by then, and its frames."""


@dataclass(frozen=True)
class Sampling:
    """What the trajectories of one system share."""

    machine: Machine
    solute_size: int
    """The particles that are saved, which come first."""
    held: Ints
    """The particles that stay in place during equilibration."""
    equilibration: float
    stride: int
    """The steps between frames."""
    seed: int

    @property
    def is_periodic(self) -> bool:
        return self.machine.barostat_temperature is not None


def advance(
    trajectories: Sequence[Trajectory], last: int, sampling: Sampling, executor: Executor, deadline: Deadline
) -> list[Trajectory]:
    """Bring every trajectory to the step `last`. Each segment is saved as it ends, and none waits for another."""
    latest = {each.number: each for each in trajectories}
    running: dict[Future, tuple[Trajectory, int]] = {}
    length = _segment_steps(len(trajectories[0].snapshot.xyz), sampling)

    def go_on(trajectory: Trajectory, attempt: int = 0) -> None:
        if trajectory.steps < last:
            end = min(last, (trajectory.steps // length + 1) * length)
            running[executor.submit(_next_segment, sampling, trajectory, end, attempt)] = trajectory, attempt

    began, made, done = time.monotonic(), 0, sum(min(each.steps, last) for each in trajectories)
    with deadline.hearing_signals(), progress("Simulating", last * len(trajectories), done) as bar:
        for trajectory in trajectories:
            trajectory.trim()
            go_on(trajectory)
        while running:
            for future in deadline.finished(running):
                before, attempt = running.pop(future)
                try:
                    outcome = future.result()
                except SimulationError as error:
                    allow_retry(f"Trajectory {before.number}, from {before.origin},", error, attempt)
                    go_on(before, attempt + 1)
                    continue
                after = latest[before.number] = before.extended(*outcome)
                go_on(after)
                made += after.steps - before.steps
                speed = ns_per_day(made * sampling.machine.dynamics.timestep, time.monotonic() - began)
                bar.advance(after.steps - before.steps, f"{speed:.0f} ns/day" if made else "equilibrating")
    return list(latest.values())


def _segment_steps(atoms: int, sampling: Sampling) -> int:
    """From a rough cost of a step, and never from the clock, so that a run can be repeated."""
    work = atoms if sampling.is_periodic else atoms * (1 + atoms / 200)
    seconds = 1e-4 + 3e-9 * work if sampling.machine.platform in GPU_PLATFORMS else 3e-6 * work
    return max(50, min(round(_SEGMENT_SECONDS / seconds), _MOST_FRAMES_PER_SEGMENT * sampling.stride))


def _next_segment(sampling: Sampling, trajectory: Trajectory, end: int, attempt: int) -> Outcome:
    """A trajectory's first segment is its equilibration, which makes no frames."""
    start = trajectory.snapshot
    rng = np.random.default_rng((sampling.seed, trajectory.number, trajectory.equilibrated, trajectory.steps, attempt))
    if not trajectory.equilibrated:
        return equilibrate(sampling.machine, start, sampling.held, sampling.equilibration, new_seed(rng)), 0, b""
    try:
        return _propagate(sampling, start, trajectory.steps, end, new_seed(rng))
    except SimulationError:
        forget_engine()
        raise


def _propagate(sampling: Sampling, start: Snapshot, step: int, end: int, seed: int) -> Outcome:
    engine, stride = sampling.machine.engine(), sampling.stride
    engine.load(start, seed)
    numbers = np.arange(step // stride, end // stride) + 1
    xyz, boxes = np.empty((len(numbers), sampling.solute_size, 3)), np.empty((len(numbers), 3, 3))
    for index, number in enumerate(numbers.tolist()):
        engine.step(number * stride - step)
        step, now = number * stride, engine.snapshot()
        xyz[index], boxes[index] = now.xyz[: sampling.solute_size], now.box
    engine.step(end - step)
    final = engine.snapshot()
    # Without a box to leave, a molecule can fly apart for a long time before its coordinates overflow.
    if np.abs(final.velocities).max() > 1e4:
        raise SimulationError("atoms are moving impossibly fast")
    spacing = stride * sampling.machine.dynamics.timestep
    return final, end, xtc_bytes(xyz, boxes if sampling.is_periodic else None, numbers, spacing)
