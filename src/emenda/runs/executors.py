"""Where tasks run. Everything here is a `concurrent.futures` executor, so that a cluster can take its place."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

import loky

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENMM_CPU_THREADS"], "1")


class InlineExecutor(Executor):
    """Runs each task at once, in this process."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future


def core_count() -> int:
    """The cores that this process may use, within the limits of its job or container."""
    return loky.cpu_count()


@contextmanager
def local_executor(workers: int) -> Iterator[Executor]:
    """Processes of one thread each. Unlike the standard pool's, they need no `__main__` guard in a user's script."""
    executor = loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave interrupts to the parent, which decides when to stop, and never outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
