"""The workers of a Dask scheduler, as an executor."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from emenda.errors import EmendaError, InputError
from emenda.runs.progress import note
from emenda.runs.tasks import WorkerLost, run_task


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'emenda[dask]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there. Give the address that `dask scheduler` "
            "prints, such as tcp://node1:8786."
        ) from None
    # Or the loss of the scheduler, which is reported below, comes with a traceback.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client:
        threads = list(client.nthreads().values())
        note(f"Workers at {address}: {len(threads)}." + " Waiting for one." * (not threads))
        if max(threads, default=1) > 1:
            note("warning: a worker runs one task at a time. Use more cores with: --nworkers N --nthreads 1")
        try:
            yield _ClusterExecutor(client.get_executor(pure=False))
        except distributed.KilledWorker:
            raise WorkerLost from None
        except (CancelledError, distributed.client.ClosedClientError):
            raise EmendaError(f"The scheduler at {address} is gone. Start one, and repeat the command.") from None


class _ClusterExecutor(Executor):
    def __init__(self, inner: Executor) -> None:
        self._inner = inner

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        # Inside a partial, Dask does not take the arguments apart in search of tasks.
        return self._inner.submit(run_task, partial(function, *arguments, **options), _is_wanted)


def _is_wanted() -> bool:
    """Dask cannot end a running task whose client has gone. It only marks it."""
    import distributed

    worker = distributed.get_worker()
    return worker.state.tasks[worker.get_current_task()].state != "cancelled"
