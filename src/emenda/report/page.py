"""A report: one HTML file that opens offline. All text given to it is escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from emenda import __version__
from emenda.report.figures import PALETTE, labels_of, to_narrow_svg, to_svg
from emenda.report.terms import Glossary
from emenda.runs.atomic import write_text


@dataclass(frozen=True)
class Verdict:
    """What changed, how far to trust it, and what to do next."""

    headline: str
    level: Literal["good", "caution", "poor"]
    findings: Sequence[str] = ()
    advice: Sequence[str] = ()
    key_figures: Sequence[tuple[str, str]] = ()
    """Pairs of a value and what it measures, shown large."""


@dataclass(frozen=True)
class Plot:
    figure: Figure
    name: str
    """The stem of the SVG file that the reader can save."""
    caption: str = ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    folded: bool = False
    """Show only the caption until it is clicked."""


@dataclass(frozen=True)
class Molecule:
    name: str
    pdb: str
    """The text of a PDB file. Every model in it is drawn."""
    shown: bool = True
    colour: str | None = None
    """As #rrggbb. By default, the palette's next."""


@dataclass(frozen=True)
class Colouring:
    """One entry of a viewer's menu of colours."""

    label: str
    by: Literal["molecule", "chain", "sequence", "bfactor", "occupancy"] = "molecule"
    limits: tuple[float, float] = (0, 100)
    """For a column of the PDB file: the values at the dark and the bright end of the scale."""


@dataclass(frozen=True)
class Viewer:
    """Structures in one 3D view, each with a tick box. The first colouring is used at the start."""

    molecules: Sequence[Molecule]
    colourings: Sequence[Colouring] = (Colouring("structure"), Colouring("chain", "chain"))
    caption: str = ""
    sticks: bool = False
    """Start with bonds drawn, in place of the cartoon."""


Block = str | Plot | Table | Viewer
"""A string is a paragraph. Narrow plots share a row."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    verdict: Verdict
    sections: Sequence[Section] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    """Terms and their meanings. Those that the page uses are explained where they appear, and listed at its foot."""

    def html(self) -> str:
        has_viewer = any(isinstance(block, Viewer) for section in self.sections for block in section.blocks)
        return _TEMPLATES.get_template("page.html").render(
            page=self, has_viewer=has_viewer, glossary=Glossary(self.terms)
        )

    def write(self, path: Path) -> None:
        write_text(path, self.html())

    def figures(self) -> dict[str, Figure]:
        blocks = (block for section in self.sections for block in section.blocks)
        return {block.name: block.figure for block in blocks if isinstance(block, Plot)}

    def _repr_html_(self) -> str:
        """In a notebook, a frame keeps the page's styles and scripts apart from the notebook's."""
        return _TEMPLATES.get_template("notebook.html").render(document=self.html())


_TEMPLATES = Environment(
    loader=PackageLoader("emenda.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    extensions=["jinja2.ext.do"],
)
_TEMPLATES.globals.update(
    version=__version__,
    palette=PALETTE,
    svg=to_svg,
    narrow_svg=to_narrow_svg,
    labels_of=labels_of,
    fields=vars,
    kind=lambda block: type(block).__name__,
    vendored=lambda name: (files("emenda.report") / "vendor" / name).read_text("utf-8"),
)
_TEMPLATES.tests["words"] = lambda cell: str(cell).replace(" ", "")[:2].isalpha()
_TEMPLATES.tests["long"] = lambda cell: any(len(word) > 16 for word in str(cell).split())
