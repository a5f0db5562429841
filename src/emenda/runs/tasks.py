"""The worker's side of a task, which is the same in a local process and on a cluster."""

import os
import threading
from collections.abc import Callable
from typing import Any

from emenda.errors import EmendaError

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENMM_CPU_THREADS"], "1")

_TURN = threading.Lock()
_running = threading.local()


class WorkerLost(EmendaError):
    """Every process that took up a task died."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "A worker process died again and again, perhaps for lack of memory. Give it more, and repeat the command."
        )


def run_task(task: Callable[[], Any], is_wanted: Callable[[], bool] = lambda: True) -> Any:
    """One task at a time in a process: its engine is shared, and so are some of OpenMM's random numbers."""
    with _TURN:
        os.environ.update(ONE_THREAD)  # OpenMM's PME takes every core unless this says otherwise
        _running.is_wanted = is_wanted
        try:
            return task()
        finally:
            del _running.is_wanted


def is_in_task() -> bool:
    return hasattr(_running, "is_wanted")


def is_abandoned() -> bool:
    """Whether this is a task whose result nobody waits for any more."""
    return is_in_task() and not _running.is_wanted()
