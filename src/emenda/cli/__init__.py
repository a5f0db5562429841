"""The `emenda` command."""

import atexit
import gc
import io
import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, TextIO, cast

from cyclopts import App, CycloptsError, Parameter

from emenda import __version__
from emenda.cli.config import read_config
from emenda.errors import EmendaError, InputError, Stopped
from emenda.home import with_home
from emenda.runs.terminal import SPELL_OUT, PlainStream, printable

_AFTER_SIGINT, _AFTER_SIGPIPE = 130, 141  # the exit statuses that shells give

app = App(
    name="emenda",
    help="Correct molecular simulation with outside evidence.",
    version=__version__,
    default_parameter=Parameter(negative=(), consume_multiple=True),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.meta.suppress_keyboard_interrupt = False

# Named, not imported, so that each command loads only what it needs.
_COMMANDS = {
    "refine": "Refine a predicted protein structure.",
    "augment": "Build a Markov model that agrees with data.",
    "reweight": "Reweight conformers so that they agree with data.",
    "select": "Select models again from a finished or running refinement.",
    "simulate": "Run unbiased molecular dynamics, for augment to read.",
    "batch": "Refine many targets from a table.",
    "report": "Make a run's report again.",
    "validate": "Judge models by their stereochemistry, and against data or a map.",
    "compare": "Compare models with a reference structure.",
    "score": "Score models with the statistical potential.",
    "restraints": "Show the restraint that a refinement would use.",
    "train": "Derive a statistical potential from your own structures.",
    "example": "Write small example inputs and run a job on them.",
}
for _order, (_name, _help) in enumerate(_COMMANDS.items()):
    app.command(f"emenda.cli.{_name}:command", name=_name, help=_help, sort_key=_order)


@app.meta.default
def _launch(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    config: Annotated[Path | None, Parameter(help="A TOML file of flags. The command line wins.")] = None,
) -> None:
    app.config = read_config(with_home(config), _COMMANDS) if config else None
    try:
        with redirect_stdout(cast(TextIO, PlainStream(sys.stdout))):
            app([with_home(token) for token in tokens])
    finally:
        app.config = None


def main(arguments: list[str] | None = None) -> None:
    # Imports make many objects that last. Searching them for garbage, then and at exit, would slow every command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # for the help, which is written around `PlainStream`
        sys.stdout.reconfigure(errors=SPELL_OUT)
    try:
        app.meta(arguments)
        sys.stdout.flush()
    except CycloptsError as error:
        _fail(_explain(error), InputError.exit_status)
    except Stopped as stop:
        _leave(str(stop), stop.exit_status)
    except KeyboardInterrupt:
        _leave("Stopped. Repeat the same command to go on.", _AFTER_SIGINT)
    except MemoryError:
        _fail("this machine's memory ran out. Give it more, or a smaller input, and repeat the command to go on.", 1)
    except BrokenPipeError:  # whatever reads the results, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again as it exits
        sys.exit(_AFTER_SIGPIPE)
    except OSError as error:
        cause = error.strerror or error
        _fail(f"{error.filename or 'a file'}: {cause}. Put that right, and repeat the command to go on.", 1)
    except EmendaError as error:
        _fail(str(error), error.exit_status)


def _explain(error: CycloptsError) -> str:
    # Settings word their own faults, which pydantic and then cyclopts wrap.
    faults: list[dict] = getattr(error.__cause__, "errors", list)()
    message = str(faults[0].get("ctx", {}).get("error", error) if faults else error)
    return re.sub(r'"\[\w+\]\[(.*?)\]"', r'"\1"', message)  # a TOML key, without the command that it was filed under


def _fail(message: str, status: int) -> None:
    _leave(f"error: {message}", status)


def _leave(message: str, status: int) -> None:
    print(printable(message, sys.stderr.encoding), file=sys.stderr)
    sys.exit(status)
