"""`emenda example`."""

import shlex
from importlib import import_module
from pathlib import Path
from typing import Literal

from emenda.cli import app
from emenda.runs.folder import claim
from emenda.runs.progress import note


def command(job: Literal["refine", "augment"], *, out: Path | None = None) -> None:
    """Write small example inputs, print the real command, and run it.

    Parameters
    ----------
    job
        The job to show.
    out
        The folder for the inputs and results. By default, emenda-example-JOB.
    """
    folder = out or Path(f"emenda-example-{job}")
    with claim(folder, f"example {job}", {}):
        example = import_module(f"emenda.examples.{job}")
        arguments = [job, *map(str, example.prepare(folder))]
        note(f"\n$ emenda {shlex.join(arguments)}\n")
        app(arguments)
        if job == "refine":
            example.mark_as_synthetic(folder)
