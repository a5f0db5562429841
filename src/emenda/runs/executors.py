"""Where tasks run: in local processes or on a Dask cluster, both behind `concurrent.futures`.

On either, a task has a process and one core to itself, and is run again if that process dies. So a task must be safe
to repeat, and the paths that it is given must be absolute.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import loky

from emenda.runs.cluster import cluster_executor
from emenda.runs.processes import ProcessPool, visible_gpus
from emenda.runs.tasks import is_in_task


@contextmanager
def executor_for(tasks: int, gpu: bool = False, scheduler: str | None = None) -> Iterator[Executor]:
    """An executor for `tasks` tasks at a time. Whatever has not finished when it closes is given up.

    With `scheduler`, the address of a Dask scheduler, they go to its workers. Otherwise there is a local process for
    each core, or with `gpu` for each GPU. The tasks of a task, such as the copies of a batch's target, run in turn.
    """
    pool: AbstractContextManager[Executor]
    if is_in_task():
        pool = InlineExecutor()
    elif scheduler:
        pool = cluster_executor(scheduler)
    elif gpu:
        environments = [{"CUDA_VISIBLE_DEVICES": device} for device in visible_gpus()[:tasks]]
        pool = ProcessPool(environments or [{}])  # a GPU of another make gets one process
    else:
        pool = ProcessPool([{}] * min(tasks, core_count()))
    with pool as executor:
        yield executor


def local_worker_count(gpu: bool) -> int:
    """How many tasks `executor_for` can run side by side on this machine."""
    if is_in_task():
        return 1
    return max(1, len(visible_gpus())) if gpu else core_count()


def core_count() -> int:
    """The cores that this process may use, within the limits of its job or container."""
    return loky.cpu_count()


class InlineExecutor(Executor):
    """Runs each task at once, in this process."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future
