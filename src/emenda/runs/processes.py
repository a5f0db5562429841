"""Local worker processes. Unlike the standard pool's, they need no `__main__` guard in a user's script."""

import ctypes
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import loky

from emenda.runs.tasks import ONE_THREAD, WorkerLost, run_task

_ATTEMPTS = 3  # at a task whose process dies
_KEEP_GROWN_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # or loky takes a worker's engine for a leak


class ProcessPool(Executor):
    """A process for each of `environments`, started when first needed. The death of one does not touch the others."""

    def __init__(self, environments: Sequence[Mapping[str, str]]) -> None:
        self._workers = [_Worker(environment) for environment in environments]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()  # the last one used has its engine ready
        for worker in reversed(self._workers):
            self._idle.put(worker)
        self._waiters = ThreadPoolExecutor(len(self._workers))

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        return self._waiters.submit(self._run, partial(function, *arguments, **options))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._waiters.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
        self._waiters.shutdown(wait)

    def _run(self, task: Callable[[], Any]) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(task)
        finally:
            self._idle.put(worker)


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [device.strip() for device in allowed.split(",") if device.strip()]
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int(0)
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    return [str(index) for index in range(count.value)]


class _Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        variables = {**ONE_THREAD, **_KEEP_GROWN_WORKERS, **environment}
        self._start = partial(loky.ProcessPoolExecutor, 1, initializer=_serve, initargs=(os.getpid(),), env=variables)
        self._process = self._start()
        self._closed = False
        self._changing = threading.Lock()

    def run(self, task: Callable[[], Any]) -> Any:
        for _ in range(_ATTEMPTS):
            try:
                with self._changing:
                    future = self._process.submit(run_task, task)
                return future.result()
            except BrokenExecutor:
                with self._changing:
                    if not self._closed:
                        self._process = self._start()
        raise WorkerLost

    def close(self) -> None:
        with self._changing:
            self._closed = True
            self._process.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave signals to the parent, which decides when to stop, and never outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
