"""Results on stdout."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from emenda.runs.terminal import on_one_line


class Column(NamedTuple):
    """One of numbers, in a table."""

    key: str
    heading: str
    decimals: int

    def cell(self, row: Mapping[str, Any], missing: str = "-") -> str:
        return missing if row[self.key] is None else f"{row[self.key]:.{self.decimals}f}"


_SCORES = [
    Column("gdt_ts", "GDT_TS", 2),
    Column("gdt_ha", "GDT_HA", 2),
    Column("rmsd", "RMSD/Å", 2),
    Column("lddt", "lDDT", 3),
    Column("tm_score", "TM-score", 3),
    Column("dockq", "DockQ", 3),
    Column("ligand_rmsd", "ligand RMSD/Å", 2),
]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain columns that are never wrapped or cut: the first to the left, and the rest to the right."""
    lines = [[on_one_line(cell, sys.stdout.encoding) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = ("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for first, *rest in lines)
    print("\n".join(map(str.rstrip, aligned)))


def print_comparisons(title: str, rows: Sequence[tuple[str, Mapping[str, float | None]]]) -> None:
    """Each row is a name and its scores. A score that applies to no row has no column."""
    columns = [column for column in _SCORES if any(scores[column.key] is not None for _, scores in rows)]
    lines = ([name, *(column.cell(scores) for column in columns)] for name, scores in rows)
    print_table([title, *(column.heading for column in columns)], lines)
