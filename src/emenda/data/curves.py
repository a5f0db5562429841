"""Curves with no header: SAXS as SASBDB and ATSAS write it, and DEER's traces and distributions."""

from collections.abc import Sequence

import numpy as np

from emenda.data.header import Column
from emenda.data.prefix import Prefix
from emenda.data.rows import Row, add_row
from emenda.data.text import MISSING, delimiter_of, is_number, number, split_unheaded, uncommented
from emenda.errors import InputError
from emenda.observables.measurements import Dataset, entry

CURVES = ("saxs", "deer", "deer_distribution")
_MOST_COLUMNS = 4

_NumberedRows = list[tuple[int, list[str]]]
"""Each line's number and cells."""


def is_curve(lines: Sequence[str]) -> bool:
    """Whether a file's rows begin with numbers, and not with labels."""
    return any(_is_numeric(_cells(line)) for line in lines[:500])


def read_curve(dataset: Dataset, lines: Sequence[str], prefix: Prefix) -> None:
    """A place, a value and perhaps an error, in columns or in long rows. Any text may stand above and below them."""
    rows = _rows(dataset, lines)
    if len(rows) <= _MOST_COLUMNS < len(rows[0][1]):  # long rows become columns
        rows = [(rows[0][0], list(cells)) for cells in zip(*(cells for _, cells in rows), strict=True)]
    if len(rows[0][1]) > _MOST_COLUMNS:
        raise InputError(f"{dataset.file} has {len(rows[0][1])} columns. Give q, I and the error, or add a header.")
    for index, (line, cells) in enumerate(rows):
        if index and (number(cells[0]) or 0) < (number(rows[index - 1][1][0]) or 0):
            raise InputError(f"{dataset.file}, line {line}: another curve seems to begin. Give each its own file.")
    columns = [Column("", "point"), Column("", "value"), Column("", "error"), Column("", "note")]
    if _third_is_like_second(rows):
        columns[2] = Column("", "note")
    if unused := [str(place + 1) for place in range(len(rows[0][1])) if columns[place].meaning == "note"]:
        dataset.notes.append(f"these columns are taken for a fit or a range, and are not used: {', '.join(unused)}.")
    for line, cells in rows:
        if len(cells) == _MOST_COLUMNS and prefix.kind == "saxs" and not (number(cells[1]) or number(cells[2])):
            dataset.leave_out(line, "have no value")  # CRYSOL's fits begin at q = 0
        else:
            add_row(dataset, line, Row(columns, cells, prefix.given), prefix.kind)


def _rows(dataset: Dataset, lines: Sequence[str]) -> _NumberedRows:
    """From the first line of numbers to the last. Nothing else may lie between."""
    filled = [(line, cells) for line, text in enumerate(lines, 1) if (cells := _cells(text))]
    numeric = [index for index, (_, cells) in enumerate(filled) if _is_numeric(cells)]
    first, last = numeric[0], numeric[-1]
    # An outermost row with a typing error must not pass for text.
    while first and _is_damaged(filled[first - 1][1]):
        first -= 1
    while last + 1 < len(filled) and _is_damaged(filled[last + 1][1]):
        last += 1
    rows = filled[first : last + 1]
    width = max(len(cells) for _, cells in rows if _is_numeric(cells))
    for line, cells in rows:
        with entry(dataset, line):
            for cell in cells:
                number(cell)
            if len(cells) != width and delimiter_of(lines[line - 1]) is None:
                raise InputError(f"it has {len(cells)} numbers, but other lines have {width}.")
            cells += [""] * (width - len(cells))
    return rows


def _cells(line: str) -> list[str]:
    line = uncommented(line)
    try:
        return split_unheaded(line)
    except InputError:
        return [line]


def _is_numeric(cells: list[str]) -> bool:
    return len(cells) > 1 and is_number(cells[0]) and all(is_number(each) or each.lower() in MISSING for each in cells)


def _is_damaged(cells: list[str]) -> bool:
    """Whether a line is like a row of numbers, but for one cell."""
    if len(cells) == 2:
        return is_number(cells[1]) and (cells[0].lower() in {*MISSING, "inf"} or any(map(str.isdigit, cells[0][-1:])))
    return 2 < len(cells) <= _MOST_COLUMNS and sum(map(is_number, cells)) >= len(cells) - 1


def _third_is_like_second(rows: _NumberedRows) -> bool:
    """Where the values are largest, errors are a small part of them. A fit is not."""
    if len(rows[0][1]) < 3:
        return False
    values, thirds = np.array([[number(cell) or 0 for cell in cells[1:3]] for _, cells in rows]).T
    largest = np.argsort(-values)[: len(values) // 10 + 1]
    is_as_large = np.median(thirds[largest]) > 0.5 * np.median(values[largest])
    return bool(is_as_large and values.std() and thirds.std() and np.corrcoef(values, thirds)[0, 1] > 0.9)
