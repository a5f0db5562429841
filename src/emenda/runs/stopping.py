"""Stopping a long run in good order: on Ctrl-C, on SIGTERM, or when its hours are spent."""

import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from emenda.errors import Stopped
from emenda.runs.tasks import is_abandoned


class Deadline:
    """Raises `Stopped` from `check` and `results` once the run should end."""

    def __init__(self, hours: float | None = None) -> None:
        self._end = None if hours is None else time.monotonic() + 3600 * hours
        self._signal: int | None = None

    def check(self) -> None:
        if self._signal is not None:
            raise Stopped(f"Stopped by {signal.Signals(self._signal).name}.", 128 + self._signal)
        if self._end is not None and time.monotonic() > self._end:
            raise Stopped("Stopped by --max-hours.")
        if is_abandoned():
            raise Stopped("Stopped with the command that started it.")

    def results(self, futures: list[Future]) -> list[Any]:
        """Wait for tasks, but no longer than the run may go on."""
        pending = [future for future in futures if not future.done()]
        while pending:
            self.check()
            pending = list(wait(pending, timeout=0.2).not_done)
        return [future.result() for future in futures]

    @contextmanager
    def hearing_signals(self) -> Iterator[None]:
        """Turn signals into a request to stop, so that none lands in the middle of an update."""
        heard = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
        before = [signal.signal(number, lambda number, _: setattr(self, "_signal", number)) for number in heard]
        try:
            yield
        finally:
            for number, handler in zip(heard, before, strict=True):
                signal.signal(number, handler)
