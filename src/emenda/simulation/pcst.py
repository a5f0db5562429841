"""Parallel continuous simulated tempering: copies walk side by side, pool what they learn, and swap windows."""

import math
import time
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from emenda.arrays import Ints
from emenda.runs.progress import progress
from emenda.runs.stopping import Deadline
from emenda.simulation.checkpoints import SYSTEM, Checkpoint
from emenda.simulation.driver import Driver, Segment
from emenda.simulation.engine import Snapshot
from emenda.simulation.factory import EngineSettings
from emenda.simulation.platforms import GPU_PLATFORMS
from emenda.simulation.preparation import equilibrate, scan
from emenda.simulation.protocols import Protocol
from emenda.simulation.pulling import Pull
from emenda.simulation.walking import Walked, Walker
from emenda.tempering.diagnostics import ends_visited
from emenda.tempering.ensemble import exchange, to_beta, windows

# Some seconds of work: in steps times atoms on a CPU, and in ps on a GPU.
_SEGMENT_ON_CPU, _SEGMENT_ON_GPU = 2e7, 50.0


@dataclass(frozen=True)
class Tempering:
    """A run whose system has been saved in `folder`."""

    folder: Path
    protocol: Protocol
    platform: str
    seed: int
    executor: Executor
    deadline: Deadline
    pull: Pull | None = field(default=None, kw_only=True)
    """On the solute's heavy atoms, during the walk."""

    def prepare(self, fresh: Snapshot, solute: Ints, copies: int) -> Checkpoint:
        """Equilibrate and scan. Every copy then starts from the cold box, and saves the particles `solute`."""
        settings, protocol, driver = self.engine_settings, self.protocol, Driver(self.executor, self.deadline)
        with progress("Equilibrating", 2) as bar:
            task = partial(equilibrate, settings, fresh, solute, protocol.equilibration)
            start = driver.run(Segment("The equilibration", (self.seed, 0, 0, 1), task))
            bar.advance(detail="scanning the temperatures")
            sums = driver.run(Segment("The scan", (self.seed, 0, 0, 2), partial(scan, settings, start, protocol)))
        checkpoint = Checkpoint(
            snapshots=[start] * copies,
            temperatures=np.full(copies, protocol.span.coldest),
            windows=list(range(copies)),
            sums=sums,
            saved_particles=solute,
            last_ends=np.full(copies, protocol.span.coldest),
            tempers_solute=protocol.tempers_solute,
        )
        checkpoint.save(self.folder)
        return checkpoint

    def advance(self, state: Checkpoint, until: float) -> None:
        """Bring every copy to the time `until`, in ps. However this ends, the finished segments are saved."""
        is_format_1 = self.protocol.tempers_solute and not state.tempers_solute
        run = replace(self, protocol=self.protocol.as_in_format_1(), pull=None) if is_format_1 else self
        last = math.ceil(until / self.protocol.walk_interval - 1e-9)
        per_move = self.protocol.walk_interval * len(state.snapshots)
        Driver(self.executor, self.deadline).advance(
            [_TemperedRun(run, state, last)], f"Tempering on {self.platform}", last * per_move, state.moves * per_move
        )

    @property
    def engine_settings(self) -> EngineSettings:
        dynamics = self.protocol.dynamics(on_gpu=self.platform in GPU_PLATFORMS)
        return EngineSettings((self.folder / SYSTEM).resolve(), dynamics, self.platform)


class _TemperedRun:
    """All copies make the same moves in one batch of segments, which ends no later than the next exchange."""

    def __init__(self, tempering: Tempering, state: Checkpoint, last: int) -> None:
        self._tempering, self._protocol, self._state, self._last = tempering, tempering.protocol, state, last
        self._ladder = windows(len(state.snapshots))
        on_cpu = _SEGMENT_ON_CPU / len(state.snapshots[0].xyz) * tempering.engine_settings.dynamics.timestep
        length = _SEGMENT_ON_GPU if tempering.platform in GPU_PLATFORMS else on_cpu
        self._per_segment = math.ceil(length / self._protocol.walk_interval)
        self._per_exchange = round(self._protocol.exchange_interval / self._protocol.walk_interval)
        self._began = time.monotonic()

    def next_segments(self) -> list[Segment]:
        state, seed = self._state, self._tempering.seed
        if state.moves >= self._last:
            return []
        next_exchange = (state.moves // self._per_exchange + 1) * self._per_exchange
        moves = range(state.moves, min(self._last, state.moves + self._per_segment, next_exchange))
        settings, pull = self._tempering.engine_settings, self._tempering.pull
        walker = Walker(settings, self._protocol, self._ladder, state.sums, state.saved_particles, pull)
        return [
            Segment(
                f"Copy {copy + 1}",
                (seed, state.moves, copy + 1),
                partial(walker.walk, start, state.temperatures[copy], self._ladder[state.windows[copy]], moves),
            )
            for copy, start in enumerate(state.snapshots)
        ]

    def accept(self, results: list[Walked]) -> float:
        state, moves = self._state, len(results[0].temperatures)
        for copy, (end, new_sums, frames, temperatures) in enumerate(results):
            frames["copy"], frames["window"] = copy, state.windows[copy]
            state.snapshots[copy], state.temperatures[copy] = end, temperatures[-1]
            state.sums = state.sums + new_sums
            state.unsaved_frames.append(frames)
            ends = ends_visited(np.append(state.last_ends[copy], temperatures), self._protocol.span)
            state.last_ends[copy] = ends[-1]
            state.crossings += len(ends) - 1
        state.moves += moves
        if state.moves % self._per_exchange == 0:
            self._exchange()
        now = time.monotonic()
        state.seconds, self._began = state.seconds + now - self._began, now
        return moves * self._protocol.walk_interval * len(results)

    def save(self) -> None:
        self._state.save(self._tempering.folder)

    def _exchange(self) -> None:
        state = self._state
        betas = to_beta(state.temperatures).tolist()
        rng = np.random.default_rng((self._tempering.seed, state.moves, 0))
        state.windows, made = exchange(self._ladder, state.windows, betas, rng)
        state.exchanges_tried += len(betas) - 1
        state.exchanges_made += made
