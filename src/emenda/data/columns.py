"""Tables with a header: the plain table in CSV or white space, and PALES and DC files."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from emenda.data.header import Column, column_named, paired
from emenda.data.prefix import Prefix
from emenda.data.quantities import is_unit, with_errors_joined
from emenda.data.rows import Row, add_row, without_totals
from emenda.data.text import MISSING, delimiter_of, is_number, split, uncommented
from emenda.errors import InputError
from emenda.observables.measurements import Dataset, entry

_MOST_TITLE_LINES, _MOST_COLUMNS = 200, 200
_PALES_NOTES = ("DATA", "FORMAT", "REMARK")
_NUMERIC = ("value", "error", "lower", "upper", "point")


class Header(NamedTuple):
    place: int
    """Among the file's lines."""
    titles: list[str]
    delimiter: str | None


def find_header(lines: Sequence[str], kind: str) -> Header | None:
    """The line, among the first, that names most columns and could head the rows below it."""
    best, most = None, 0
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        below = lines[index + 1 : index + 20]
        header = _header(index, line, below)
        if not 0 < len(header.titles) <= _MOST_COLUMNS or any(map(is_number, header.titles)):
            continue
        known = [each for title in header.titles if (each := column_named(title, kind).meaning)]
        row = _first_row(below, header.delimiter)
        if len(known) > most and _could_head(line, header, known, row):
            best, most = header, len(known)
    return best


def read_columns(dataset: Dataset, lines: Sequence[str], header: Header, prefix: Prefix) -> None:
    """Add the rows below `header` to the data set. Rules, and repeats of the header, are passed over."""
    is_pales = lines[header.place].split()[0] == "VARS"
    rows: list[tuple[int, list[str]]] = []
    for line, text in enumerate(lines[header.place + 1 :], header.place + 2):
        is_note = (is_pales and text.lstrip().startswith(_PALES_NOTES)) or not text.strip(" \t-=_|:+")
        if not is_note and text != lines[header.place]:
            with entry(dataset, line):
                if (cells := _cells(text, header)) and cells != header.titles:
                    rows.append((line, cells))
    with entry(dataset, header.place + 1):
        columns = _columns(dataset, header, rows, prefix.kind)
    kind = "rdc" if is_pales and not prefix.kind.startswith("1d") else prefix.kind
    if any(each.meaning == "point" for each in columns):
        kind = kind or ("saxs" if any(each.title.lower().startswith("q") for each in columns) else "")
        while rows and not is_number(rows[-1][1][0]) and columns[0].meaning == "point":
            rows.pop()  # a curve's footer
    marks: set[str] = set()
    for line, cells in without_totals(dataset, rows):
        with entry(dataset, line):
            _check_row(cells, columns, header.delimiter, marks)
        # PALES's weights multiply the deviations, not their squares.
        add_row(dataset, line, Row(columns, cells, prefix.given), kind, weight_power=2 if is_pales else 1)


def _could_head(line: str, header: Header, known: list[str], row: list[str]) -> bool:
    """`known` are the meanings of its titles. A title or a comment may have such words too, but seldom only those."""
    is_aligned = len(row) == len(header.titles) and any(map(is_number, row)) and not line[:1].isdigit()
    if line.lstrip().startswith("#"):
        return is_aligned and len(known) >= max(2, len(row) / 2)
    if "value" in known and len(known) >= max(2, 0.6 * len(header.titles)):
        return True
    return is_aligned and (header.delimiter is not None or known not in (["value"], ["note"]))


def _header(index: int, line: str, below: Sequence[str]) -> Header:
    """A line as if it were the header. With no delimiter, the row `below` tells whether its titles have spaces."""
    line = re.sub(r"^\s*(VARS\s|#+ *(?=[^\s,;#]))", "", line[:20_000])
    # What stands in brackets, as in 3J(HN,HA), is not to be split.
    line = re.sub(r"[(\[][^()\[\]]{0,20}[)\]]", lambda found: re.sub("[,; ]", "-", found[0]), line)
    line = re.sub(r"(?<=\w) *(±|\+/-) *\w+|\s(#|!|//) .*", "", line)  # J ± error is one column
    delimiter = delimiter_of(line)
    try:
        if delimiter:
            return Header(index, split(line, delimiter), delimiter)
        titles, wide = split(re.sub(r"(?<=\S)\s+(?=[(\[])", "", line), None), re.split(r"\s{2,}", line.strip())
    except InputError:
        return Header(index, [], None)
    return Header(index, wide if len(wide) == len(_first_row(below, None)) else titles, None)


def _first_row(lines: Sequence[str], delimiter: str | None) -> list[str]:
    text = next((each for each in map(uncommented, lines) if each.strip(" \t,;-=_|:+")), "")
    try:
        return split(with_errors_joined(text[:20_000]), delimiter)
    except InputError:
        return []


def _cells(text: str, header: Header) -> list[str]:
    text, expected = uncommented(text), len(header.titles)
    cells = split(with_errors_joined(text), header.delimiter)
    if header.delimiter == "\t" and len(cells) != expected == len(text.split()):  # aligned by hand
        return text.split()
    if header.delimiter is None and len(cells) < expected:  # a value ± its error, under two names
        return [part for cell in cells for part in cell.split("±")]
    return cells


def _check_row(cells: list[str], columns: list[Column], delimiter: str | None, marks: set[str]) -> None:
    """`marks` gathers the table's decimal marks."""
    count = f"it has {len(cells)} cells, but the header has {len(columns)}."
    # Where white space parts the cells, a last column of notes may have any number of words, or none.
    ends_in_words = delimiter is None and columns[-1].meaning == "note"
    if len(cells) > len(columns) and not ends_in_words:
        raise InputError(f"{count} Quote cells that hold a delimiter, and put # before a comment.")
    fewest = len(columns) - 1 if ends_in_words else len(columns)
    if delimiter is None and len(cells) < fewest:
        raise InputError(f"{count} Write NaN for a missing value.")
    for column, cell in zip(columns, cells, strict=False):
        if column.meaning in _NUMERIC and is_number(cell):
            marks.update({",", "."} & set(cell))
        elif not column.title and not column.meaning and cell.lower() not in MISSING:
            raise InputError(f"'{cell[:40]}' is in a column with no name. Name it, or remove it.")
    if len(marks) > 1:
        raise InputError("numbers here have both points and commas. Use one decimal mark, and no other.")


def _columns(dataset: Dataset, header: Header, rows: list[tuple[int, list[str]]], kind: str) -> list[Column]:
    """Every column that holds anything is understood, or refused. A first row of units is taken out of `rows`."""
    columns = [column_named(title, kind) for title in header.titles]
    if rows and all(is_unit(cell.strip("()[]")) and cell != "1" for cell in rows[0][1] if cell.lower() not in MISSING):
        units = [cell.strip("()[]-") for cell in rows.pop(0)[1]]
        if len(units) > len(columns) or (header.delimiter is None and len(units) < len(columns)):
            raise InputError("the units below it cannot be matched to its names. Write them like: J(Hz)")
        columns[: len(units)] = [
            each._replace(unit=unit or each.unit) for each, unit in zip(columns, units, strict=False)
        ]
    meanings = {each.meaning for each in columns}
    for index, column in enumerate(columns):
        cells = [row[index] for _, row in rows if index < len(row) and row[index].lower() not in MISSING]
        if column.title.upper() == "D" and "D_OBS" in header.titles:  # in PALES's output, the calculated coupling
            columns[index] = column._replace(meaning="note")
        elif column.title.lower() == "index" and kind == "saxs" and "point" not in meanings:  # as X-EISD has it
            columns[index] = column._replace(meaning="point")
        elif (not column.meaning and not cells) or (not column.title and index == 0 and all(map(str.isdigit, cells))):
            columns[index] = Column("", "note")
    unknown = [each for each in columns if each.title and not each.meaning]
    if len(unknown) == 1 and kind and not meanings & {"value", "lower", "upper"}:  # only it can hold the values
        columns[columns.index(unknown[0])] = unknown[0]._replace(meaning="value")
    elif unknown:
        names = ", ".join(f"'{each.title[:40]}'" for each in unknown[:8])
        raise InputError(
            f"no column is known as {names}. Use names such as residue, value, error and medium, or put # before "
            "the name of a column that is to be passed over."
        )
    if unused := [each.title for each in columns if each.meaning == "note" and each.title[:1] not in ("", "#")]:
        dataset.notes.append(f"these columns are not used: {', '.join(unused)}.")
    return paired(columns)
