"""Lines, cells and numbers, as people and spreadsheets write them."""

import csv
import gzip
import math
import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

from emenda.errors import InputError

MISSING = {"", "nan", "na", "n/a", "#n/a", "none", "null", "nd", "n.d.", "-", "--", ".", "?"}
MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # a spreadsheet's failed formulas
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_LONGEST_LINE = 1 << 22
_DASHES = str.maketrans(dict.fromkeys("−–—", "-"))
_END_OF_FILE = "\x1a"  # as DOS programs wrote it
_COMMENT = re.compile(r'("[^"]*")|(?:^|(?<=[\s,;|]))(?:#(?!N/A|[A-Z/0]{3,5}[!?])|!|//).*')


def read_lines(path: Path, most_characters: float = math.inf) -> Iterator[str]:
    """The lines of a text file, which may be gzipped."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", errors="replace"
        ) as stream:
            size = 0
            while line := stream.readline(_LONGEST_LINE):
                size += len(line)
                if "\0" in line:
                    raise InputError(f"{path} is not plain text. Unpack it, or save it as CSV in UTF-8.")
                if size > most_characters or len(line) == _LONGEST_LINE:
                    raise InputError(f"{path} is far larger than a table of measurements. Is it the right file?")
                line = "" if line.startswith("```") else line.rstrip("\n" + _END_OF_FILE)
                yield line if line.isascii() else unicodedata.normalize("NFKC", line).translate(_DASHES)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def uncommented(line: str) -> str:
    """Less any comment, which begins with #, ! or // at the start of a cell."""
    return _COMMENT.sub(lambda found: found[1] or "", line) if "#" in line or "!" in line or "//" in line else line


def delimiter_of(line: str) -> str | None:
    """What parts the cells of a table that has this line. None stands for white space."""
    bare = re.sub(r'"[^"]*"', "x", line.strip(" "))
    for delimiter in ";|\t":
        if delimiter in bare:
            return delimiter
    only_decimal_commas = " " in bare and not re.search(r"(?<!\d),|,(?!\d)|,\d+[.,]|\.\d+,", bare)
    return "," if "," in bare and not only_decimal_commas else None


def split(line: str, delimiter: str | None) -> list[str]:
    """The cells of a line, less any empty ones at its end."""
    if delimiter is None and '"' not in line:
        return line.split()
    try:
        text = line if delimiter else " ".join(line.split())
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"its cells cannot be told apart: {error}.") from None
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split_unheaded(line: str) -> list[str]:
    """The cells of a line with no header to give its delimiter. Tabs count as white space, unless a cell is empty."""
    delimiter = delimiter_of(line)
    is_spaced = delimiter == "\t" and "\t\t" not in line.strip()
    return split(line, None if is_spaced else delimiter)


def is_number(cell: str) -> bool:
    return len(cell) < 64 and bool(_NUMBER.fullmatch(cell))


def number(cell: str) -> float | None:
    """A finite number, with a decimal point or comma; None for a missing value."""
    if cell.lower() in MISSING:
        return None
    if not is_number(cell) or abs(value := float(cell.replace(",", "."))) > 1e30:
        remedy = "Save the file as UTF-8" if "\ufffd" in cell else "Correct it, or write NaN for a missing value"
        raise InputError(f"'{cell[:40]}' is not a number. {remedy}.")
    return value
