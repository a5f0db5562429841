"""A report: one HTML file that opens offline. All text given to it is escaped."""

import base64
import hashlib
import re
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
from emenda.report.viewer import Viewer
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

    def alignments(self) -> list[str]:
        """For each column, "words" if over a third of it is those, and so is set to the left."""
        columns = ([str(row[at]) for row in self.rows] for at in range(len(self.header)))
        return ["words" if 3 * sum(map(_is_words, column)) > sum(map(bool, column)) else "" for column in columns]


def _is_words(cell: str) -> bool:
    return cell.replace(" ", "").lstrip("-")[:2].isalpha()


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
        scripts = [_rendered("page.js"), *([_viewer_library(), _rendered("viewer.js")] if has_viewer else [])]
        return _rendered("page.html", page=self, has_viewer=has_viewer, scripts=scripts, glossary=Glossary(self.terms))

    def write(self, path: Path) -> None:
        write_text(path, self.html())

    def figures(self) -> dict[str, Figure]:
        blocks = (block for section in self.sections for block in section.blocks)
        return {block.name: block.figure for block in blocks if isinstance(block, Plot)}

    def _repr_html_(self) -> str:
        """In a notebook, a frame keeps the page's styles and scripts apart from the notebook's."""
        return _rendered("notebook.html", document=self.html())


def _rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _vendored(name: str) -> str:
    return (files("emenda.report") / "vendor" / name).read_text("utf-8")


def _viewer_library() -> str:
    """3Dmol.js, given the ambient light that it lacks. Without it, a ribbon is far darker than its legend says."""
    return re.sub(r"max\( -?dotProduct, 0\.0 \)", r"0.5 + 0.5 * \g<0>", _vendored("3Dmol-min.js"))


def _script_hash(script: str) -> str:
    """By which the page's content security policy lets this script run, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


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
    kind=lambda block: type(block).__name__,
    vendored=_vendored,
)
_TEMPLATES.filters["script_hash"] = _script_hash
_TEMPLATES.tests["long"] = lambda cell: any(len(word) > 16 for word in str(cell).split())
