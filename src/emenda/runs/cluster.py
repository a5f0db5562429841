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

_SEE_MANUAL = "See Dask in docs/clusters.md."


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """For a tls:// address, the keys are those of Dask's own configuration."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from None
    is_tls = address.startswith("tls://")
    if is_tls and not distributed.Security().get_tls_config_for_role("client")["cert"]:
        raise InputError(f"--scheduler {address} needs your key, and Dask's configuration names none. {_SEE_MANUAL}")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there, or none that takes your key. Give the address "
            "that `dask scheduler` prints, such as tls://node1:8786."
        ) from None
    if not is_tls:
        note(f"warning: whoever can reach {address} can run code as you. Use TLS. {_SEE_MANUAL}")
    # Or the loss of the scheduler, which is reported below, comes with a traceback.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client:
        threads = list(client.nthreads().values())
        note(f"Workers at {address}: {len(threads)}." + ("" if threads else " Waiting for one."))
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
