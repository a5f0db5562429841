"""`emenda report`."""

from pathlib import Path


def command(run: Path, /) -> None:
    """Make a run's report again. For a refinement that is still sampling, it shows the last checkpoint.

    Parameters
    ----------
    run
        The folder of a run of refine, select, augment or reweight.
    """
    from emenda.workflows.report import report

    print(report(run))
