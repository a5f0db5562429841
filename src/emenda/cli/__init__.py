"""The `emenda` command."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter
from cyclopts.config import Toml

from emenda import __version__
from emenda.errors import EmendaError, InputError, Stopped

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
    "augment": "Build a Markov model that agrees with NMR data.",
    "select": "Select models again from a finished or running refinement.",
    "simulate": "Run unbiased molecular dynamics, for augment to read.",
    "batch": "Refine many targets from a table.",
    "report": "Make a run's report again.",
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
    if config is not None:
        if not config.is_file():
            raise InputError(f"--config {config}: no such file.")
        app.config = Toml(config, use_commands_as_keys=False)
    try:
        app(tokens)
    finally:
        app.config = None


def main(arguments: list[str] | None = None) -> None:
    try:
        app.meta(arguments)
    except CycloptsError as error:
        _fail(_explain(error), InputError.exit_status)
    except Stopped as stop:
        print(stop, file=sys.stderr)
        sys.exit(stop.exit_status)
    except KeyboardInterrupt:
        print("Stopped. Repeat the same command to go on.", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        _fail(f"{error.filename or 'a file'}: {error.strerror}. Put that right, and repeat the command to go on.", 1)
    except EmendaError as error:
        _fail(str(error), error.exit_status)


def _explain(error: CycloptsError) -> str:
    # Settings word their own faults, which pydantic and then cyclopts wrap.
    faults: list[dict] = getattr(error.__cause__, "errors", list)()
    return str(faults[0].get("ctx", {}).get("error", error) if faults else error)


def _fail(message: str, status: int) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
