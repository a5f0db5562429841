"""Progress bars and notes for the user, on stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from emenda.runs.terminal import on_one_line, printable

if TYPE_CHECKING:  # rich is slow to import, and a quick command needs none of it
    from rich.console import Console
    from rich.progress import Progress

_SECONDS_BETWEEN_LOG_LINES = 30
_SECONDS_BEFORE_A_COUNT = 1
_Item = TypeVar("_Item")


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    """Tell the user something, above any progress bar."""
    _console().print(printable(message, _console().encoding))


@contextmanager
def notes_to(path: Path) -> Iterator[None]:
    """Add this process's notes and progress to a file instead."""
    with path.open("a", encoding="utf-8") as log, redirect_stderr(log):
        yield


class Bar:
    """One task's progress. Where stderr is a log file, it writes a line now and then instead of drawing."""

    def __init__(self, display: "Progress", title: str, total: float | None, done: float) -> None:
        self._display = display
        self._id = display.add_task(
            on_one_line(title, _console().encoding), total=total, completed=int(done), detail=""
        )
        self._logged_at = time.monotonic()

    def advance(self, amount: float = 1, detail: str = "") -> None:
        self._display.update(self._id, advance=amount, detail=on_one_line(detail, _console().encoding))
        if not _console().is_terminal and time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LOG_LINES:
            self._logged_at = time.monotonic()
            task = self._display.tasks[0]
            share = "" if task.total is None else f"{task.percentage:.0f}%"
            left = "" if task.time_remaining is None else f"{timedelta(seconds=task.time_remaining)} left"
            note(f"{task.description}: " + ", ".join(filter(None, [share, left, detail])))


@contextmanager
def progress(title: str, total: float | None, done: float = 0) -> Iterator[Bar]:
    """A bar that vanishes at the end. `total` is None if it is unknown, and `done` is what an earlier run did."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=_console(),
        transient=True,
        disable=not _console().is_terminal,
        speed_estimate_period=1800,
    ) as display:
        yield Bar(display, title, total, done)


def counting(title: str, items: Iterator[_Item]) -> Iterator[_Item]:
    """The same items. If they take over a second, a bar shows how many have gone by."""
    began, numbered = time.monotonic(), enumerate(items, 1)
    for _, item in numbered:
        yield item
        if time.monotonic() - began > _SECONDS_BEFORE_A_COUNT:
            break
    else:
        return
    with progress(title, None) as bar:
        for count, item in numbered:
            bar.advance(1, f"{count:,}")
            yield item
