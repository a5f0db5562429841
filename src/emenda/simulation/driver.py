"""The one driver of dynamics, for `refine` and `simulate`: it hands out segments, retries them and saves checkpoints.

A segment depends on its arguments and its seed alone. So it can run on any worker and be run again, and a run that
was killed goes on from its checkpoint as if nothing had happened.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from emenda.errors import SimulationError
from emenda.runs.progress import note, progress
from emenda.runs.stopping import Deadline
from emenda.simulation.factory import forget_engine

ATTEMPTS = 4
CHECKPOINT_SECONDS = 20.0


class Segment(NamedTuple):
    """Some seconds of dynamics."""

    name: str
    """What to call it if it blows up."""
    seed: tuple[int, ...]
    task: Callable[[np.random.Generator], Any]
    """Runs it with these random numbers. It is sent to a worker, and its result is sent back."""


class Run(Protocol):
    """Dynamics with one checkpoint: a trajectory, or the copies of a tempered run."""

    def next_segments(self) -> list[Segment]:
        """Those that come next and can run side by side; none when the run has ended."""

    def accept(self, results: list[Any]) -> float:
        """Take the results of those segments, in their order, and give the ps that they have added."""

    def save(self) -> None:
        """Write the checkpoint."""


@dataclass(eq=False)
class _Batch:
    """The segments that one run waits for, and the results so far, by their place."""

    run: Run
    segments: list[Segment]
    results: dict[int, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Driver:
    executor: Executor
    deadline: Deadline

    def advance(self, runs: Sequence[Run], title: str, total: float, done: float, in_seconds: bool = False) -> None:
        """Bring `runs` from `done` ps in all to their end at `total`. However this ends, what finished is saved.

        `in_seconds` makes the bar count seconds of the clock instead.
        """
        began, simulated, shown = time.monotonic(), 0.0, 0.0
        saved_at, unsaved = dict.fromkeys(runs, began), set()
        with self.deadline.hearing_signals(), progress(title, total, done) as bar:
            try:
                for run, results in self._finished_batches(runs):
                    added = run.accept(results)
                    unsaved.add(run)
                    if time.monotonic() - saved_at[run] >= CHECKPOINT_SECONDS:
                        run.save()
                        unsaved.remove(run)
                        saved_at[run] = time.monotonic()
                    simulated, elapsed = simulated + added, time.monotonic() - began
                    detail = f"{ns_per_day(simulated, elapsed):.0f} ns/day" if simulated else "equilibrating"
                    bar.advance(elapsed - shown if in_seconds else added, detail)
                    shown = elapsed
            finally:
                for run in unsaved:
                    run.save()

    def _finished_batches(self, runs: Sequence[Run]) -> Iterator[tuple[Run, list[Any]]]:
        """Each run with the results of its segments, as soon as it has them all. No run waits for another."""
        running: dict[Future, tuple[_Batch, int, int]] = {}

        def submit(batch: _Batch, place: int, attempt: int) -> None:
            self.deadline.check()
            running[self.executor.submit(_attempt, batch.segments[place], attempt)] = batch, place, attempt

        def begin_batch(run: Run) -> None:
            batch = _Batch(run, run.next_segments())
            for place in range(len(batch.segments)):
                submit(batch, place, attempt=0)

        for run in runs:
            begin_batch(run)
        while running:
            for future in self.deadline.finished(running):
                batch, place, attempt = running.pop(future)
                try:
                    batch.results[place] = future.result()
                except SimulationError as error:
                    _allow_retry(batch.segments[place], error, attempt)
                    submit(batch, place, attempt + 1)
                if len(batch.results) == len(batch.segments):
                    yield batch.run, [result for _, result in sorted(batch.results.items())]
                    begin_batch(batch.run)


def ns_per_day(ps: float, seconds: float) -> float:
    """The speed of dynamics that took `seconds` for `ps`."""
    return 86.4 * ps / seconds


def _attempt(segment: Segment, attempt: int) -> Any:
    try:
        return segment.task(np.random.default_rng((*segment.seed, attempt)))
    except SimulationError:
        forget_engine()
        raise


def _allow_retry(segment: Segment, cause: SimulationError, attempt: int) -> None:
    """Tell the user that `attempt`, counted from 0, has failed. If it was the last, stop with a diagnosis."""
    if attempt + 1 < ATTEMPTS:
        note(f"{segment.name} blew up ({cause}). Going back to the last good state.")
        return
    raise SimulationError(
        f"{segment.name} blew up {ATTEMPTS} times from the same state ({cause}); all before it is saved. The usual "
        "causes are a chain threaded through a ring or through itself in the start, and a faulty GPU. Try another "
        "start, or another --platform."
    ) from None
