"""What can be said to `refine`. This module is light, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from emenda.settings import Settings, Time

Platform = Literal["auto", "CUDA", "HIP", "OpenCL", "CPU", "Reference"]


class SelectionSettings(Settings):
    """Those that act after sampling. They may change when a run is taken up again."""

    native: Path | None = None
    """An experimental structure. It scores the result, and never steers it."""
    max_temperature: Annotated[float, Field(gt=0)] = 300
    """Models are made from the frames at or below this, in K."""
    clusters: Annotated[int, Field(ge=5, le=100)] = 10
    """The most clusters to divide those frames into."""
    potential: Path | None = None
    """A potential from `emenda train`, in place of the one that ships with Emenda."""


class RefineSettings(SelectionSettings):
    out: Path
    """The folder for the results. The same command on the same folder resumes."""
    ensemble: tuple[Path, ...] = ()
    """Other predictions of the protein: files, multi-model files, folders, or tar and zip archives."""
    protocol: Literal["quick", "explicit", "paper"] = "quick"
    """quick takes seconds. explicit goes on to tempering in water, and wants a GPU. paper is as published."""
    time: Time | None = None
    """Simulated time for each copy, such as 50ns. By default 100ns for explicit, and 1000ns for paper."""
    copies: Annotated[int, Field(ge=1, le=256)] = 2
    """Copies that walk side by side, each on one core or GPU."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds every random choice."""
    drop_ligands: bool = False
    """Keep only the amino acids of the start."""
    platform: Platform = "auto"
    """OpenMM's platform. By default, the fastest that works."""
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers share this file system. By default, local processes do the work."""
    max_hours: Annotated[float, Field(gt=0)] | None = None
    """Save and stop after this long, with exit status 75."""
