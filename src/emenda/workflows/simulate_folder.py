"""A run's folder as `augment` sees it. This module needs no engine."""

from pathlib import Path
from typing import NamedTuple

from emenda.errors import InputError
from emenda.runs.atomic import read_json
from emenda.runs.folder import job_of, read_manifest

SETUP, TOPOLOGY = "setup.json", "topology.pdb"


class RunFiles(NamedTuple):
    trajectories: list[Path]
    topology: Path
    spacing: float
    """Between frames, in ps."""


def run_files(path: Path) -> RunFiles | None:
    """What a finished or running `simulate` has written in the folder `path`. None if that is no run's folder."""
    _refuse_tempered(path, path if path.is_dir() else path.parent)
    if (job := job_of(path)) is None:
        return None
    if job != "simulate":
        raise InputError(f"{path} is a run of `emenda {job}`, with no trajectories. Make some with `emenda simulate`.")
    trajectories = [file for file in sorted(path.glob("trajectory_*.xtc")) if file.stat().st_size]
    if not trajectories:
        raise InputError(f"{path} has no frames yet. Let `emenda simulate` go on.")
    return RunFiles(trajectories, path / TOPOLOGY, read_json(path / SETUP)["spacing_ps"])


def _refuse_tempered(path: Path, folder: Path) -> None:
    if job_of(folder) == "refine" and read_manifest(folder)["identity"]["--protocol"] != "quick":
        raise InputError(
            f"{path} comes from a tempered run. Its temperature keeps changing and a restraint acts on it, so its "
            f"kinetics mean nothing. Run unbiased dynamics from its models: emenda simulate {folder} --out FOLDER"
        )
