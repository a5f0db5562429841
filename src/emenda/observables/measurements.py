"""Measurements as files state them, before they meet a molecule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError

if TYPE_CHECKING:
    from emenda.observables.kind import Kind


@dataclass(frozen=True)
class Site:
    """A residue, or atoms in it. Whatever the file does not say is empty."""

    number: int
    residue: str = ""
    atom: str = ""
    """May stand for several, as HB# or QB does, or for either of two, as HBx does."""
    chain: str = ""

    @property
    def is_either_of_two(self) -> bool:
        return self.atom.endswith("x")


@dataclass(frozen=True)
class Measurement:
    kind: Kind
    value: float
    error: float | None = None
    assignments: tuple[tuple[Site, ...], ...] = ()
    """The sites involved. Only an ambiguous distance has more than one assignment."""
    label: str = ""
    """With no sites, the column of a per-frame table that predicts it."""
    medium: str = ""
    listing: str = ""
    """Which of its file's lists it is in."""
    weight: float = 1
    """The factor on its χ², where a file gives one."""
    point: float | None = None
    """Its place on a curve: q in 1/Å, a time in µs or a distance in Å."""
    has_unit: bool = True
    """False if the file leaves open whether its lengths are in Å or nm. The molecule's size then tells."""
    field: float | None = None
    """Of a dispersion point: the spin-lock strength or the CPMG frequency, in Hz."""
    frequency: float | None = None
    """The nucleus's Larmor frequency, in MHz."""
    r2: float | None = None
    """Of a PRE ratio: the proton's diamagnetic relaxation rate, in 1/s."""
    delay: float | None = None
    """Of a PRE ratio: how long the proton relaxes in the INEPT transfers, in ms."""
    r0: float | None = None
    """Of a FRET efficiency: the Förster radius, in Å."""
    karplus: tuple[float, float, float, float] | None = None
    """Of a J coupling: its file's own A, B and C in Hz, and how many degrees its phase lies past the usual one."""
    file: str = ""
    line: int = 0

    @property
    def sites(self) -> tuple[Site, ...]:
        return self.assignments[0] if self.assignments else ()

    def times(self, factor: float) -> Measurement:
        """With its value and error multiplied."""
        return replace(self, value=self.value * factor, error=self.error and self.error * factor)


@dataclass
class Dataset:
    """What one file holds."""

    file: str
    measurements: list[Measurement] = field(default_factory=list)
    skipped: dict[str, list[int]] = field(default_factory=dict)
    """The lines of the entries that were left out, for each reason."""
    notes: list[str] = field(default_factory=list)
    """What else the user should know of how it was read."""
    author_numbers: dict[tuple[str, int], int] = field(default_factory=dict)
    """Where the file numbers its residues twice: the author's number for each chain and number."""

    @property
    def is_numbered_twice(self) -> bool:
        """Whether the author's numbers differ from the file's own."""
        return any(number != authors for (_, number), authors in self.author_numbers.items())

    def emptied(self) -> Dataset:
        """A copy, with no measurements yet."""
        skipped = {reason: lines.copy() for reason, lines in self.skipped.items()}
        return replace(self, measurements=[], skipped=skipped, notes=self.notes.copy())

    def leave_out(self, line: int, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(line)

    def left_out(self) -> str:
        """As in "2 that have no value (lines 4, 9); 1 that ...", or empty."""
        return "; ".join(f"{len(lines)} that {why} ({named_lines(lines)})" for why, lines in self.skipped.items())


class UnusableError(Exception):
    """An entry that cannot be predicted. It is left out, and the user is told this reason and its line."""


@contextmanager
def entry(dataset: Dataset, line: int) -> Iterator[None]:
    """Around the handling of one entry: count it if it is unusable, and give its place to any fault in it."""
    try:
        yield
    except UnusableError as reason:
        dataset.leave_out(line, str(reason))
    except InputError as fault:
        raise InputError(f"{dataset.file}, line {line}: {fault}") from None


def named_lines(lines: Sequence[int]) -> str:
    """
    >>> named_lines([4]), named_lines(range(1, 9))
    ('line 4', 'lines 1, 2, 3, 4, 5, ...')
    """
    distinct = [str(line) for line in dict.fromkeys(lines)]
    shown = distinct if len(distinct) <= 5 else [*distinct[:5], "..."]
    return f"{'line' if len(shown) == 1 else 'lines'} {', '.join(shown)}"


def stated_values(measurements: Sequence[Measurement]) -> tuple[Floats, Floats, Floats]:
    """Values, errors, and +1 or -1 for upper or lower bounds."""
    rows = [(each.value, each.error, each.kind.bound) for each in measurements]
    values, errors, bounds = np.array(rows, float).reshape(-1, 3).T.copy()
    return values, errors, bounds


def grouped(measurements: Sequence[Measurement], *attributes: str) -> list[Ints]:
    """The places of the measurements, grouped by equal attributes."""
    groups: dict[tuple, list[int]] = {}
    for index, measurement in enumerate(measurements):
        groups.setdefault(tuple(getattr(measurement, name) for name in attributes), []).append(index)
    return [np.array(indices) for indices in groups.values()]


def curves(measurements: Sequence[Measurement]) -> list[Ints]:
    """The places of the points of each curve."""
    on_axis = np.flatnonzero([bool(each.kind.axis) for each in measurements])
    points = [measurements[row] for row in on_axis.tolist()]
    return [on_axis[rows] for rows in grouped(points, "file", "kind", "medium", "assignments")]
