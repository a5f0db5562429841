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
    for attempt in range(ATTEMPTS):
        try:
            return deadline.results([executor.submit(task, *each) for each in arguments(attempt)])
        except SimulationError as error:
            cause = error
            note(f"The dynamics blew up ({cause}). Going back to the last good state.")
    raise SimulationError(
        f"The dynamics blew up {ATTEMPTS} times from the same state ({cause}); all before it is saved. The usual "
        "causes are a chain threaded through a ring or through itself in the start, and a faulty GPU. "
        "Try another start, another --platform, or --protocol paper with its shorter step."
    )
