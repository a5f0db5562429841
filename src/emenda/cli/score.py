"""`emenda score`."""

from pathlib import Path

from emenda.cli.output import print_table


def command(models: list[Path], /, *, potential: Path | None = None, json: bool = False) -> None:
    """Score models with the statistical potential. Lower is better, among models of one protein.

    Parameters
    ----------
    models
        Files, multi-model files, folders or archives.
    potential
        A potential from `emenda train`, in place of the one that ships with Emenda.
    json
        Print JSON in place of a table.
    """
    from emenda.runs.atomic import to_json
    from emenda.workflows.scoring import score

    rows = score(models, potential)
    if json:
        print(to_json([row._asdict() for row in rows]))
    else:
        lines = ([name, *(f"{energy:.1f}" for energy in energies)] for name, *energies in rows)
        print_table(["model", "GOAP", "distance", "angular"], lines)
