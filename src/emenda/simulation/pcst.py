"""Parallel continuous simulated tempering: copies walk side by side, pool what they learn, and swap windows."""

import math
import time
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import openmm

from emenda.arrays import Ints
from emenda.runs.stopping import Deadline
from emenda.simulation.checkpoints import HELD_SYSTEM, PREPARATION, SYSTEM, Checkpoint, Preparation, load_checkpoint
from emenda.simulation.driver import Driver, Segment
from emenda.simulation.engine import Snapshot
from emenda.simulation.factory import EngineSettings
from emenda.simulation.platforms import GPU_PLATFORMS
from emenda.simulation.preparation import PreparingRun, add_hold
from emenda.simulation.protocols import Protocol
from emenda.simulation.pulling import Pull
from emenda.simulation.systems import save_system
from emenda.simulation.walking import Walked, Walker
from emenda.tempering.diagnostics import ends_visited
from emenda.tempering.ensemble import exchange, to_beta, windows
from emenda.tempering.mean_energy import EnergySamples

# Some seconds of work: in steps times atoms on a CPU, and in ps on a GPU.
_SEGMENT_ON_CPU, _SEGMENT_ON_GPU = 2e7, 50.0
_SEGMENT_SECONDS = 5.0


@dataclass(frozen=True)
class Tempering:
    """A run in `folder`."""

    folder: Path
    protocol: Protocol
    platform: str
    seed: int
    executor: Executor
    deadline: Deadline
    budget: float = math.inf
    """The seconds that all its dynamics may take, however often it is stopped and resumed."""
    pull: Pull | None = field(default=None, kw_only=True)
    """On the solute's heavy atoms, during the walk."""

    def begin(self, system: openmm.System, fresh: Snapshot, solute: Ints, until: float) -> None:
        """Save a run that is to walk for `until` ps, and keep the particles `solute`. `system` is changed."""
        affordable = self.budget / _SEGMENT_SECONDS * self.segment_length(fresh)
        protocol = self.protocol.for_run_of(min(until, affordable))
        save_system(system, self.folder / SYSTEM)
        add_hold(system, fresh, solute)
        save_system(system, self.folder / HELD_SYSTEM)
        sums = EnergySamples.empty(protocol.span, protocol.fading).sums
        Preparation(fresh, solute, protocol.equilibration, protocol.scan, sums).save(self.folder)

    def prepared(self, copies: int) -> Checkpoint:
        """The checkpoint of a run that has begun, after whatever is left of its equilibration and its scan."""
        if checkpoint := load_checkpoint(self.folder):
            return checkpoint
        state, protocol = Preparation.load(self.folder), self.protocol
        length = self.segment_length(state.snapshot)
        run = PreparingRun(self.folder, state, self.engine_settings, protocol, self.seed, length)
        Driver(self.executor, self.deadline).advance([run], "Equilibrating", state.equilibration + state.scan, run.done)
        checkpoint = Checkpoint(
            snapshots=[state.snapshot] * copies,
            temperatures=np.full(copies, protocol.span.coldest),
            windows=list(range(copies)),
            sums=state.sums,
            saved_particles=state.solute,
            last_ends=np.full(copies, protocol.span.coldest),
            tempers_solute=protocol.tempers_solute,
            preparation_seconds=state.seconds,
        )
        checkpoint.save(self.folder)
        for name in (PREPARATION, HELD_SYSTEM):
            (self.folder / name).unlink()
        return checkpoint

    def advance(self, state: Checkpoint, until: float) -> None:
        """Bring every copy to the time `until`, in ps, or to the end of the budget. What finishes is always saved."""
        is_format_1 = self.protocol.tempers_solute and not state.tempers_solute
        run = replace(self, protocol=self.protocol.as_in_format_1(), pull=None) if is_format_1 else self
        driver, title = Driver(self.executor, self.deadline), f"Tempering on {self.platform}"
        runs, copies = [_TemperedRun(run, state, until)], len(state.snapshots)
        if math.isinf(until):
            driver.advance(runs, title, self.budget, state.spent, in_seconds=True)
        else:
            driver.advance(runs, title, until * copies, state.moves * self.protocol.walk_interval * copies)

    @property
    def engine_settings(self) -> EngineSettings:
        dynamics = self.protocol.dynamics(on_gpu=self.platform in GPU_PLATFORMS)
        return EngineSettings((self.folder / SYSTEM).resolve(), dynamics, self.platform)

    def segment_length(self, snapshot: Snapshot) -> float:
        """In ps. It never follows the clock, so that a run can be repeated."""
        on_cpu = _SEGMENT_ON_CPU / len(snapshot.xyz) * self.engine_settings.dynamics.timestep
        return _SEGMENT_ON_GPU if self.platform in GPU_PLATFORMS else on_cpu


class _TemperedRun:
    """All copies make the same moves in one batch of segments, which ends no later than the next exchange."""

    def __init__(self, tempering: Tempering, state: Checkpoint, until: float) -> None:
        self._tempering, self._protocol, self._state = tempering, tempering.protocol, state
        self._last = np.ceil(until / self._protocol.walk_interval - 1e-9)
        self._ladder = windows(len(state.snapshots))
        self._per_segment = math.ceil(tempering.segment_length(state.snapshots[0]) / self._protocol.walk_interval)
        self._per_exchange = round(self._protocol.exchange_interval / self._protocol.walk_interval)
        self._began = time.monotonic()

    def next_segments(self) -> list[Segment]:
        state, seed = self._state, self._tempering.seed
        if state.moves >= self._last or (state.moves and state.spent >= self._tempering.budget):
            return []
        next_exchange = (state.moves // self._per_exchange + 1) * self._per_exchange
        moves = range(state.moves, int(min(self._last, state.moves + self._per_segment, next_exchange)))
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
