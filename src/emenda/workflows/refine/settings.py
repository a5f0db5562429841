"""What can be said to `refine`. This module is light, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter
from pydantic import ConfigDict, Field, model_validator

from emenda.observables.settings import DataSettings
from emenda.settings import Duration, Files, Time
from emenda.structure.settings import LigandSettings

Platform = Literal["auto", "CUDA", "HIP", "OpenCL", "CPU", "Reference"]

# Headings in --help, after the main flags.
_SELECTION = Parameter(group=Group.create_ordered("Selection"))
_DATA = Parameter(group=Group.create_ordered("Measurements"))


class SelectionSettings(DataSettings):
    """Those that act after sampling. They may change when a run is taken up again."""

    # `validate` is a method of every pydantic model, so that setting has an alias.
    model_config = ConfigDict(populate_by_name=True)

    native: Annotated[Path | None, _SELECTION] = None
    """An experimental structure. It scores the result, and never steers it."""
    max_temperature: Annotated[float, Field(gt=0), _SELECTION] = 300
    """Models are made from the frames at or below this, in K."""
    clusters: Annotated[int, Field(ge=5, le=100), _SELECTION] = 10
    """The most clusters to divide those frames into."""
    hydrogens: Annotated[bool, _SELECTION] = False
    """Write the models with hydrogens, as at pH 7."""
    trim: Annotated[float | None, Field(gt=0, le=100), _SELECTION] = None
    """Also write each model without the residues whose confidence is under this, such as 70."""
    potential: Annotated[Path | None, _SELECTION] = None
    """A potential from `emenda train`, in place of the one that ships with Emenda."""
    data: Annotated[Files, _DATA] = ()
    """NMR data, SAXS curves, labels or cross-links. They choose among the members, and move the model."""
    validate_on: Annotated[Files, Field(alias="validate"), Parameter(name="--validate"), _DATA] = ()
    """Data that are predicted, but never fitted."""


class RefineSettings(SelectionSettings, LigandSettings):
    out: Path
    """The folder for the results. The same command on the same folder resumes."""
    ensemble: tuple[Path, ...] = ()
    """Other predictions of the protein: files, multi-model files, folders, or tar and zip archives."""
    protocol: Literal["quick", "explicit", "paper"] = "quick"
    """quick takes seconds. explicit goes on to tempering in water. paper is as published."""
    fix: str | None = None
    """Residues that must stay exactly as they are, such as 5-40,B:12-30,C:,ATP."""
    map: Path | None = None
    """A cryo-EM map (MRC or CCP4) in which the start is placed, and to which the models are fitted."""
    resolution: Annotated[float, Field(ge=1, le=50)] | None = None
    """The map's, in Å. By default it is estimated."""
    half_map: Annotated[Files, Field(max_length=2)] = ()
    """The map's two half maps, or one. They decide how closely the model may follow the map."""
    budget: Duration | None = None
    """How long to sample in water, by the clock, such as 30min. It implies explicit, with a copy on each core."""
    time: Time | None = None
    """Simulated time for each copy, such as 50ns. By default 100ns for explicit, and 1000ns for paper."""
    copies: Annotated[int, Field(ge=1, le=256)] = 2
    """Copies that walk side by side, each on one core or GPU."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds every random choice."""
    platform: Platform = "auto"
    """OpenMM's platform. By default, the fastest that works."""
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers share this file system. By default, local processes do the work."""
    max_hours: Annotated[float, Field(gt=0)] | None = None
    """Save and stop after this long, with exit status 75."""

    @model_validator(mode="before")
    @classmethod
    def _budget_implies_water(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"protocol": "explicit", **given} if given.get("budget") else given
