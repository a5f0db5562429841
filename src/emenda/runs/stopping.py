"""Stopping a long run in good order: on Ctrl-C, on SIGTERM, or when its hours are spent."""

import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from emenda.errors import Stopped
from emenda.runs.progress import note
from emenda.runs.tasks import is_abandoned, is_in_task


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
        while pending := [future for future in futures if not future.done()]:
            self.finished(pending)
        return [future.result() for future in futures]

    def finished(self, futures: Collection[Future]) -> list[Future]:
        """Wait until some of these tasks have finished, and give those."""
        while True:
            self.check()
            if done := wait(futures, timeout=0.2, return_when=FIRST_COMPLETED).done:
                return [future for future in futures if future in done]

    def hearing_signals(self) -> AbstractContextManager[None]:
        """Turn signals into a request to stop, so that none lands in the middle of an update."""
        return _handling([signal.SIGINT, signal.SIGTERM], lambda number: setattr(self, "_signal", number))


@contextmanager
def telling_how_to_go_on(hint: Callable[[], str] = lambda: "") -> Iterator[None]:
    """Add the way on to the message of a run that stops, and any `hint` that then applies."""
    try:
        yield
    except Stopped as stop:
        raise Stopped(f"{stop} Repeat the same command to go on. {hint()}".rstrip(), stop.exit_status) from None


def leaving_on_sigterm() -> AbstractContextManager[None]:
    """In stages that a `Deadline` does not watch, SIGTERM unwinds as Ctrl-C does."""

    def leave(number: int) -> None:
        note("Stopped by SIGTERM. Repeat the same command to go on.")
        raise SystemExit(128 + number)  # no `except Exception` can take this for a fault in a file

    return _handling([signal.SIGTERM], leave)


@contextmanager
def _handling(numbers: list[signal.Signals], handler: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can hear signals, and a task leaves them to the command that started it."""
    heard = numbers if threading.current_thread() is threading.main_thread() and not is_in_task() else []
    before = [signal.signal(number, lambda number, _: handler(number)) for number in heard]
    try:
        yield
    finally:
        for number, earlier in zip(heard, before, strict=True):
            signal.signal(number, earlier)
