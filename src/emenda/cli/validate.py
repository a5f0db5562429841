"""`emenda validate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from emenda.cli.output import Column, print_table
from emenda.workflows.validate.settings import ValidateSettings

_FIGURES = [
    Column("clashscore", "clashscore", 2),
    Column("ramachandran_favoured", "Rama favoured/%", 2),
    Column("ramachandran_outliers", "Rama outliers/%", 2),
    Column("rotamer_outliers", "rotamer outliers/%", 2),
    Column("map_correlation", "map correlation", 3),
    Column("q_score", "Q-score", 3),
]


def command(
    models: list[Path],
    /,
    *,
    settings: Annotated[ValidateSettings | None, Parameter(name="*")] = None,
    json: bool = False,
) -> None:
    """Judge models as they are: their clashes, backbones and rotamers, and their agreement with data or a map.

    Parameters
    ----------
    models
        Files, multi-model files, folders or archives.
    json
        Print JSON in place of a table.
    """
    from emenda.runs.atomic import to_json
    from emenda.workflows.validate.run import run_validation

    rows = [row.as_json() for row in run_validation(models, settings or ValidateSettings())]
    if json:
        print(to_json(rows))
        return
    columns = [column for column in _FIGURES if column.key in rows[0]]
    lines = ([row["model"], *(column.cell(row) for column in columns)] for row in rows)
    print_table(["model", *(column.heading for column in columns)], lines)
    if fits := [(row["model"], fit) for row in rows for fit in row["data"]]:
        print()
        print_table(
            ["model", "file", "kind", "count", "χ² each"],
            ([model, fit["file"], fit["kind"], str(fit["count"]), f"{fit['chi2']:.2f}"] for model, fit in fits),
        )
