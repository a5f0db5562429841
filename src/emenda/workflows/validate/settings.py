"""What can be said to `validate`. This module is light, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from emenda.observables.settings import DataSettings
from emenda.settings import Files


class ValidateSettings(DataSettings):
    data: Files = ()
    """Measurements, as for augment, to compare with each model by itself."""
    map: Path | None = None
    """A cryo-EM map (MRC or CCP4) in which the models lie. They are not moved."""
    resolution: Annotated[float, Field(ge=1, le=50)] | None = None
    """The map's, in Å. By default it is estimated."""
