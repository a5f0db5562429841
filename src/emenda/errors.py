"""The errors that Emenda raises on purpose. The command prints them without a traceback."""


class EmendaError(Exception):
    """The root of all of them."""

    exit_status = 1


class InputError(EmendaError, ValueError):
    """A file or a setting cannot be used. The message names it, the place and the remedy."""

    exit_status = 2


class ConvergenceError(EmendaError):
    """An estimator found no answer."""


class SimulationError(EmendaError):
    """The dynamics failed."""


class Stopped(EmendaError):
    """A run ended early on request, with its work saved."""

    def __init__(self, message: str, exit_status: int = 75) -> None:  # 75 is EX_TEMPFAIL: try again
        super().__init__(message)
        self.exit_status = exit_status
