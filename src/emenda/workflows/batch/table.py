"""The table of a batch: a row for each target, and a column for each flag of `refine` that differs among them."""

import csv
import difflib
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_origin

from emenda.data import split_prefix
from emenda.data.text import MISSING, delimiter_of, split
from emenda.errors import InputError
from emenda.home import as_path
from emenda.runs.progress import note
from emenda.workflows.batch.cells import check_unit, is_summary, unit_in, units_of_row, value_of
from emenda.workflows.refine.settings import RefineSettings

MOST_TARGETS = 20_000
OF_THE_WHOLE_BATCH = {"out", "scheduler", "max_hours"}
FILE_FLAGS = {"start", "ensemble", "native", "potential", "map", "half_map"}
DATA_FLAGS = {"data", "validate_on"}
"""Their files may have a kind before them, as in 3j_hn_ha:couplings.dat."""

_MOST_BYTES = 32 * 2**20
_TYPES = {"start": Path, "name": str} | {name: each.annotation for name, each in RefineSettings.model_fields.items()}
_SYNONYMS = {"target": "name", "id": "name", "model": "start", "validate": "validate_on"}
_MEANING = {name.replace("_", ""): name for name in _TYPES} | _SYNONYMS
_LIKE_AN_ENSEMBLE = {"predictions", "members", "decoys", "othermodels"}


@dataclass(frozen=True)
class Target:
    name: str
    """It is safe as the name of a folder."""
    line: int
    flags: dict[str, Any]
    """The cells that are filled, under `start` or the name of a setting. Paths are absolute."""


def read_targets(table: Path) -> list[Target]:
    """A fault in the table's form is refused here. One in a cell's value fails that target alone, later."""
    rows = _rows(table)
    line, header = next(rows)
    columns, units = _columns(header, f"{table}, line {line}"), [unit_in(heading) for heading in header]
    _check_units(columns, units, f"{table}, line {line}")
    home = table.absolute().parent
    targets: dict[str, Target] = {}
    for line, cells in rows:
        if cells == header:
            continue
        if len(cells) > len(header):
            raise InputError(
                f"{table}, line {line}: it has {len(cells)} cells, but the header has {len(header)}. "
                "Quote cells that hold a delimiter."
            )
        if not targets and (below := units_of_row(cells)) is not None:
            units = [new or old for old, new in itertools.zip_longest(units, below, fillvalue="")]
            _check_units(columns, units, f"{table}, line {line}")
            continue
        target = _target(list(zip(columns, cells, units, strict=False)), line, home)
        if is_summary(cells) and not any(map(os.path.exists, _models_of(target))):
            note(f"{table}, line {line}: this row sums up the others, and is passed over.")
            continue
        if (other := targets.setdefault(target.name.casefold(), target)) is not target:
            raise InputError(
                f"{table}, lines {other.line} and {line}: both targets are called {target.name}. "
                "Tell them apart in a `name` column."
            )
        if len(targets) > MOST_TARGETS:
            raise InputError(f"{table} has more than {MOST_TARGETS:,} targets. Split it.")
    if not targets:
        raise InputError(f"{table} has a header but no targets. Add a row for each.")
    return list(targets.values())


def anchored(name: str, value: Any, home: Path) -> Any:
    """The value of the flag `name`, with any paths in it counted from `home`."""
    if isinstance(value, tuple):
        return tuple(anchored(name, each, home) for each in value)
    if value is None or name not in FILE_FLAGS | DATA_FLAGS:
        return value
    kind, file = split_prefix(value) if name in DATA_FLAGS else ("", Path(value))
    file = home / as_path(file)
    return f"{kind}:{file}" if kind else file


def _rows(table: Path) -> Iterator[tuple[int, list[str]]]:
    """The header and each filled row below it, with their line numbers."""
    lines = _lines(table)
    header = next((index for index, line in enumerate(lines[:200]) if _is_header(line)), None)
    if header is None:
        raise InputError(
            f"{table} has no header with a `start` or `ensemble` column. Begin it like: name,start,ensemble"
        )
    lines[header] = lines[header].lstrip("# ")
    # One column has no delimiter, and its cells may hold spaces.
    delimiter = delimiter_of(lines[header].rstrip("\r\n")) or (" " if len(lines[header].split()) > 1 else ",")
    body = [" ".join(line.split()) if delimiter == " " else line for line in lines[header:]]
    reader, width = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            width = width or len(cells)
            while len(cells) > width and not cells[-1]:
                cells.pop()
            if not any(cells) or re.match(r"#(?!N/A$)|```", cells[0]):
                continue
            if delimiter == " " and len(cells) < width:
                raise csv.Error(f"it has {len(cells)} cells, but the header has {width}; write - for an empty one")
            yield header + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{table}, line {header + reader.line_num}: {error}. Correct that row.") from None


def _lines(table: Path) -> list[str]:
    try:
        if table.stat().st_size > _MOST_BYTES:
            raise InputError(f"{table} is far larger than a table of targets. Is it the right file?")
        return list(io.StringIO(table.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{table} cannot be read: {error.strerror}. Give a table of targets.") from None
    except UnicodeError:
        raise InputError(f"{table} is not text in UTF-8. Save it as CSV UTF-8.") from None


def _is_header(line: str) -> bool:
    delimiter = delimiter_of(line := line.strip("#\r\n "))
    meanings = [_MEANING.get(_word(cell)) for cell in split(line[:10_000], delimiter)]
    is_prose = delimiter is None and meanings.count(None) > len(meanings) / 2
    return bool({"start", "ensemble"} & set(meanings)) and not is_prose


def _word(cell: str) -> str:
    """`Drop-ligands` is drop_ligands, and `Ensemble 2` is ensemble."""
    word = re.sub(r"\(.*\)|\[.*\]|[\s_-]", "", cell.lower())
    return re.sub(r"^(ensemble|data|validate|ligand|drop|halfmap)\.?\d+$", r"\1", word)


def _columns(header: list[str], place: str) -> list[str | None]:
    columns = [_MEANING.get(_word(cell)) for cell in header]
    for cell, name in zip(header, columns, strict=True):
        if name in OF_THE_WHOLE_BATCH:
            raise InputError(f"{place}: '{cell}' is for the whole batch. Give it on the command line.")
        if name and columns.count(name) > 1 and not _takes_many(name):
            raise InputError(f"{place}: two columns give the {name}. Rename or remove one.")
        if not name and (like := difflib.get_close_matches(_word(cell), _MEANING, 1, 0.8)):
            raise InputError(f"{place}: there is no column '{cell}'. Write {_MEANING[like[0]]}, or another name.")
        if "ensemble" not in columns and _word(cell) in _LIKE_AN_ENSEMBLE:
            raise InputError(f"{place}: there is no column '{cell}'. Write ensemble, or another name.")
    if ignored := [cell for cell, name in zip(header, columns, strict=True) if cell and not name]:
        note(f"{place}: these columns are no flags of refine, and are passed over: {', '.join(ignored)}.")
    return columns


def _check_units(columns: list[str | None], units: list[str], place: str) -> None:
    for name, unit in zip(columns, units, strict=True):
        check_unit(name or "", unit, place)


def _models_of(target: Target) -> list[Path]:
    return [path for path in (target.flags.get("start"), *target.flags.get("ensemble", ())) if path]


def _target(cells: list[tuple[str | None, str, str]], line: int, home: Path) -> Target:
    flags: dict[str, Any] = {}
    for name, cell, unit in cells:
        is_sodium = (name, cell) == ("drop", "NA")
        if not name or not cell or (name != "name" and cell.lower() in MISSING and not is_sodium):
            continue
        is_path = name in FILE_FLAGS | DATA_FLAGS
        value = anchored(name, cell.replace("\\", "/"), home) if is_path else value_of(name, cell, unit)
        flags[name] = (*flags.get(name, ()), value) if _takes_many(name) else value
    file = flags.get("start") or flags.get("ensemble", [Path(f"line_{line}")])[0]
    own = file.relative_to(home) if file.is_relative_to(home) else file
    name = flags.pop("name", None) or "_".join([*own.parent.parts[-1:], own.stem])
    name = unicodedata.normalize("NFC", name)
    return Target(re.sub(r"[^\w.+-]+", "_", name).lstrip(".-+")[:60] or f"line_{line}", line, flags)


def _takes_many(name: str) -> bool:
    return get_origin(_TYPES[name]) is tuple
