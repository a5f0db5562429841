"""`emenda augment`."""

from typing import Annotated

from cyclopts import Parameter

from emenda.workflows.augmentation.settings import AugmentSettings


def command(*trajectories: str, settings: Annotated[AugmentSettings, Parameter(name="*")]) -> None:
    """Build a Markov model of MD trajectories, and correct it with NMR data.

    Parameters
    ----------
    trajectories
        Files in any format that MDTraj reads, or discrete trajectories (.npy, .txt).
        To compare simulations, name them: amber='amber/run?.xtc' charmm='charmm/run?.xtc'.
    """
    from emenda.report.augment_text import as_text
    from emenda.workflows.augment import augment

    print(as_text(augment(trajectories, settings).summary, settings.out))
