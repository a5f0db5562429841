"""How data are matched to a molecule and predicted: the settings that all jobs with data share. Light to import."""

import re
from typing import Annotated, Literal

from cyclopts import Group, Parameter
from pydantic import AfterValidator

from emenda.settings import Settings, Time

KarplusName = Literal["auto", "vogeli2007", "mdtraj-bax2007", "hu-bax1997", "amm-tutorial"]
DATA_GROUP = Parameter(group=Group.create_ordered("Predicting the data"))


def parse_residues(text: str) -> set[int]:
    """
    >>> sorted(parse_residues("2-4, 9"))
    [2, 3, 4, 9]
    """
    numbers: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"\s*(-?\d{1,5})(?:\s*-\s*(-?\d{1,5}))?\s*", part)
        if not found:
            raise ValueError(f"'{text}' is not a list of residue numbers. Write it like 2-27,30-55.")
        first, last = int(found[1]), int(found[2] or found[1])
        if last < first:
            raise ValueError(f"'{part.strip()}' runs backwards. Put the lower number first.")
        numbers.update(range(first, last + 1))
    return numbers


def _checked_residues(text: str) -> str:
    parse_residues(text)
    return text


Residues = Annotated[str, AfterValidator(_checked_residues)]


class DataSettings(Settings):
    errors: Annotated[Literal["auto", "stated"], DATA_GROUP] = "auto"
    """With auto, a stated error that is smaller than the forward model's own is raised to it."""
    karplus: Annotated[KarplusName, DATA_GROUP] = "auto"
    """The coefficients for J couplings on φ. With auto, a file's own, or else vogeli2007."""
    alignment: Annotated[Literal["auto", "tensor", "local"], DATA_GROUP] = "auto"
    """For RDCs: one tensor for each medium, or local alignment, which auto picks for a disordered chain."""
    tumbling_time: Annotated[Time | None, DATA_GROUP] = None
    """The rotational correlation time. By default, PREs estimate it from the size, and cross-correlations fit it."""
    residue_offset: Annotated[int, DATA_GROUP] = 0
    """Added to the data's residue numbers, to give the molecule's."""
    residues: Annotated[Residues | None, DATA_GROUP] = None
    """Use only data within these residues of the molecule, such as 2-27,30-55."""

    @property
    def chosen_residues(self) -> set[int] | None:
        """The numbers that `residues` lists, or None for all."""
        return parse_residues(self.residues) if self.residues else None
