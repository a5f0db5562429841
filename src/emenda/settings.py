"""The base of every job's settings, which the command line, TOML files and Python share."""

import json
import os
from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from emenda.errors import InputError
from emenda.home import with_home
from emenda.units import parse_duration, parse_time


def _read_by(parse: Callable[[str], float]) -> AfterValidator:
    def checked(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(checked)


Time = Annotated[str, _read_by(parse_time)]
"""A simulated time with its unit, such as "5ns"; `parse_time` gives it in ps."""
Duration = Annotated[str, _read_by(parse_duration)]
"""A time on the clock, such as "30min"; `parse_duration` gives it in seconds."""


def _one_or_more(given: Any) -> Any:
    given = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in given or ()]


Files = Annotated[tuple[str, ...], BeforeValidator(_one_or_more), Parameter(show_default=False)]
"""Names or patterns, which may have a prefix. One may stand alone."""


class Settings(BaseModel):
    """Frozen, with unknown keys refused. A field's docstring is its flag's help."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**{name: with_home(value) for name, value in values.items()})
        except ValidationError as error:
            raise InputError(_reword(error)) from None

    def as_json(self) -> dict[str, Any]:
        """As a summary records them: lists for tuples, and text for paths."""
        return json.loads(json.dumps(self.model_dump(), default=str))


def _reword(error: ValidationError) -> str:
    fault = error.errors()[0]
    flag = "--" + str(fault["loc"][0]).replace("_", "-") if fault["loc"] else "settings"
    match fault["type"]:
        case "extra_forbidden":
            return f"{flag} is not a setting."
        case "missing":
            return f"{flag} is required."
        case "value_error":
            return f"{flag}: {fault['ctx']['error']}"
        case _:
            return f"{flag} {fault['input']}: {fault['msg'].replace('Input should', 'it should')}."
