"""Trying again when dynamics blow up."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from emenda.errors import SimulationError
from emenda.runs.progress import note
from emenda.runs.stopping import Deadline

ATTEMPTS = 4


def with_retries(
    executor: Executor, deadline: Deadline, task: Callable[..., Any], arguments: Callable[[int], list[tuple]]
) -> list[Any]:
    """Run `task` on each of `arguments(attempt)` side by side. The attempt's number should change their seeds."""
    attempt = 0
    while True:
        try:
            return deadline.results([executor.submit(task, *each) for each in arguments(attempt)])
        except SimulationError as error:
            allow_retry("The dynamics", error, attempt)
            attempt += 1


def allow_retry(what: str, cause: SimulationError, attempt: int) -> None:
    """Tell the user that `attempt`, counted from 0, has failed. If it was the last, stop with a diagnosis."""
    if attempt + 1 < ATTEMPTS:
        note(f"{what} blew up ({cause}). Going back to the last good state.")
        return
    raise SimulationError(
        f"{what} blew up {ATTEMPTS} times from the same state ({cause}); all before it is saved. The usual causes are "
        "a chain threaded through a ring or through itself in the start, and a faulty GPU. Try another start, or "
        "another --platform."
    ) from None
