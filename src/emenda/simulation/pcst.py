"""Parallel continuous simulated tempering: copies walk side by side, pool what they learn, and swap windows."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from emenda.arrays import Ints
from emenda.runs.progress import progress
from emenda.runs.stopping import Deadline
from emenda.simulation.checkpoints import SYSTEM, Checkpoint
from emenda.simulation.engine import Dynamics, Snapshot
from emenda.simulation.platforms import GPU_PLATFORMS
from emenda.simulation.preparation import equilibrate, scan
from emenda.simulation.protocols import Protocol
from emenda.simulation.recovery import with_retries
from emenda.simulation.segments import Segment, run_segment
from emenda.simulation.systems import Machine
from emenda.tempering.diagnostics import ends_visited
from emenda.tempering.ensemble import exchange, to_beta, windows

CHECKPOINT_SECONDS = 20.0
_SEGMENT_ON_CPU, _SEGMENT_ON_GPU = 2.0, 50.0  # ps: some seconds of work


@dataclass(frozen=True)
class Tempering:
    """A run whose system has been saved in `folder`."""

    folder: Path
    protocol: Protocol
    platform: str
    seed: int
    executor: Executor
    deadline: Deadline

    def prepare(self, fresh: Snapshot, solute: Ints, copies: int) -> Checkpoint:
        """Equilibrate and scan. Every copy then starts from the cold box."""
        machine, protocol = self._machine, self.protocol
        with progress("Equilibrating", 2) as bar:
            [start] = self._run(
                equilibrate, lambda n: [(machine, fresh, solute, protocol.equilibration, self.seed + n)]
            )
            bar.advance(detail="scanning the temperatures")
            [sums] = self._run(scan, lambda n: [(machine, start, protocol, self.seed + n)])
        checkpoint = Checkpoint(
            [start] * copies, list(range(copies)), sums, solute, np.full(copies, protocol.span.coldest)
        )
        checkpoint.save(self.folder)
        return checkpoint

    def advance(self, state: Checkpoint, until: float) -> None:
        """Bring every copy to the time `until`. However this ends, the finished segments are saved."""
        interval = self.protocol.walk_interval
        last = math.ceil(until / interval - 1e-9)
        per_segment = round((_SEGMENT_ON_GPU if self.platform in GPU_PLATFORMS else _SEGMENT_ON_CPU) / interval)
        per_exchange = round(self.protocol.exchange_interval / interval)
        saved_at = time.monotonic()
        with self.deadline.hearing_signals(), progress(f"Tempering on {self.platform}", last, state.moves) as bar:
            try:
                while state.moves < last:
                    self.deadline.check()
                    end = min(last, *((state.moves // every + 1) * every for every in (per_segment, per_exchange)))
                    moves, began = range(state.moves, end), time.monotonic()
                    self._walk(state, moves)
                    if end % per_exchange == 0:
                        self._exchange(state)
                    state.seconds += (seconds := time.monotonic() - began)
                    speed = ns_per_day(len(moves) * interval * len(state.snapshots), seconds)
                    temperatures = ", ".join(f"{snapshot.temperature:.0f} K" for snapshot in state.snapshots)
                    bar.advance(len(moves), f"{speed:.0f} ns/day; {temperatures}")
                    if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                        state.save(self.folder)
                        saved_at = time.monotonic()
            finally:
                state.save(self.folder)

    def _walk(self, state: Checkpoint, moves: range) -> None:
        ladder = windows(len(state.snapshots))

        def segment(copy: int, attempt: int) -> Segment:
            start, window = state.snapshots[copy], ladder[state.windows[copy]]
            seed = (self.seed, moves.start, copy + 1, attempt)
            return Segment(self._machine, self.protocol, start, window, state.sums, moves, state.saved_particles, seed)

        outcomes = self._run(run_segment, lambda attempt: [(segment(copy, attempt),) for copy in range(len(ladder))])
        for copy, (end, new_sums, frames, temperatures) in enumerate(outcomes):
            frames["copy"], frames["window"] = copy, state.windows[copy]
            state.snapshots[copy] = end
            state.sums = state.sums + new_sums
            state.unsaved_frames.append(frames)
            ends = ends_visited(np.append(state.last_ends[copy], temperatures), self.protocol.span)
            state.last_ends[copy] = ends[-1]
            state.crossings += len(ends) - 1
        state.moves = moves.stop

    def _exchange(self, state: Checkpoint) -> None:
        betas = [to_beta(snapshot.temperature) for snapshot in state.snapshots]
        rng = np.random.default_rng((self.seed, state.moves, 0))
        state.windows, made = exchange(windows(len(betas)), state.windows, betas, rng)
        state.exchanges_tried += len(betas) - 1
        state.exchanges_made += made

    def _run(self, task: Callable[..., Any], arguments: Callable[[int], list[tuple]]) -> list:
        return with_retries(self.executor, self.deadline, task, arguments)

    @property
    def _machine(self) -> Machine:
        dynamics = Dynamics(self.protocol.timestep, self.protocol.friction)
        return Machine((self.folder / SYSTEM).resolve(), dynamics, self.platform)


def ns_per_day(ps: float, seconds: float) -> float:
    return 86.4 * ps / seconds
