"""The 3D view of a page, as templates/viewer.js draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal


@dataclass(frozen=True)
class Molecule:
    name: str
    pdb: str
    """The text of a PDB file. Every model in it is drawn."""
    shown: bool = True
    colour: str | None = None
    """As #rrggbb. By default, the palette's next."""
    role: Literal["subject", "reference", "background"] = "subject"
    """Only a subject follows the menu of colours. A background is drawn as a thin line."""
    values: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    """By the label of a `Scale`, a value for each of the viewer's `residues`."""


@dataclass(frozen=True)
class Colouring:
    """One entry of a viewer's menu of colours."""

    label: str
    by: Literal["molecule", "chain", "sequence"] = "molecule"


@dataclass(frozen=True)
class Scale:
    """An entry of that menu which colours residues by their values, in bands."""

    label: str
    edges: Sequence[float]
    """Between the bands, rising. A value on an edge belongs to the band above."""
    colours: Sequence[str]
    digits: int
    unit: str = ""

    @property
    def bands(self) -> list[str]:
        """In words.

        >>> Scale("movement", [0.5, 1], [], 1, " Å").bands
        ['under 0.5 Å', '0.5 to 1 Å', '1 Å or more']
        """
        between = [f"{low:g} to {high:g}{self.unit}" for low, high in pairwise(self.edges)]
        return [f"under {self.edges[0]:g}{self.unit}", *between, f"{self.edges[-1]:g}{self.unit} or more"]


@dataclass(frozen=True)
class Density:
    """A map, small enough for a page."""

    levels: str
    """A byte for each voxel, with z running fastest, compressed by zlib and written in base 64."""
    shape: Sequence[int]
    origin: Sequence[float]
    spacing: float
    contour: int
    """The level that is drawn at first."""
    highest: int


@dataclass(frozen=True)
class Viewer:
    """Structures in one 3D view, each with a tick box. The first colouring is used at the start."""

    molecules: Sequence[Molecule]
    colourings: Sequence[Colouring | Scale] = (Colouring("structure"), Colouring("chain", "chain"))
    caption: str = ""
    sticks: bool = False
    """Start with bonds drawn, in place of the cartoon."""
    residues: Sequence[str] = ()
    """Labels that link the view to the page's plots along the chain: see `figures.link_to_viewer`.

    With these, each B factor is the place of the atom's residue in this list, in hundredths, or negative for none.
    """
    ligands: Sequence[int] = ()
    """The places of the residues that are labelled, and that a menu offers to go to."""
    density: Density | None = None

    def for_script(self) -> dict[str, object]:
        return {
            "molecules": [vars(each) for each in self.molecules],
            "colourings": [
                vars(each) | ({"by": "value", "bands": each.bands} if isinstance(each, Scale) else {})
                for each in self.colourings
            ],
            "residues": self.residues,
            "ligands": list(self.ligands),
            "density": self.density and vars(self.density),
        }
