"""`emenda batch`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from emenda.cli.output import Column, print_table
from emenda.errors import EmendaError, InputError
from emenda.workflows.refine.settings import RefineSettings

_FIGURES = [
    Column("goap", "score", 0),
    Column("rmsd_to_start", "moved/Å", 2),
    Column("mean_confidence", "confidence", 0),
    Column("gdt_ts_start", "GDT_TS start", 2),
    Column("gdt_ts_top1", "Top-1", 2),
]


def command(table: Path, *, settings: Annotated[RefineSettings, Parameter(name="*")]) -> None:
    """Refine many targets. The flags are those of refine, and stand for the table's empty cells.

    Parameters
    ----------
    table
        CSV with a row for each target, and the columns name, start, ensemble, native or any other flag of refine.
        Its paths are counted from its own folder.
    """
    from emenda.workflows.batch.ledger import RESULTS
    from emenda.workflows.batch.run import run_batch

    rows = run_batch(table, settings).targets
    columns = [column for column in _FIGURES if any(getattr(row, column.key) is not None for row in rows)]
    lines = ([row.name, row.status, *(column.cell(vars(row), missing="") for column in columns)] for row in rows)
    print_table(["target", "status", *(column.heading for column in columns)], lines)
    print(f"\nResults: {settings.out / RESULTS}")
    if faults := [row.status for row in rows if row.status != "done"]:
        error = EmendaError if "failed" in faults else InputError
        raise error(
            f"{len(faults)} of {len(rows)} targets gave no models, and {settings.out / RESULTS} says why. "
            "Put that right and repeat the command: finished targets are not refined again."
        )
