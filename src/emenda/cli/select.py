"""`emenda select`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from emenda.cli.refine import print_refinement
from emenda.workflows.refine.settings import SelectionSettings


def command(run: Path, *, out: Path, settings: Annotated[SelectionSettings | None, Parameter(name="*")] = None) -> None:
    """Select models again from a finished or running refinement, with no new dynamics.

    The data, the potential, --max-temperature and --clusters are the run's, unless you give others.

    Parameters
    ----------
    run
        The refinement's folder, which is only read.
    out
        The folder for the new models.
    """
    from emenda.workflows.refine.run import reselect

    given = settings.model_dump(exclude_unset=True) if settings else {}
    print_refinement(reselect(run, out, **given))
