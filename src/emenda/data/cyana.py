"""Pairs of atoms with no header, as CYANA, DYANA and Rosetta list them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from emenda.data.entries import RESIDUE, add, lenient_entry, site
from emenda.data.kinds import BONDS, is_within
from emenda.data.text import is_number, number, uncommented
from emenda.errors import InputError
from emenda.nmr.scalar import COUPLINGS
from emenda.observables.measurements import Dataset, Site, UnusableError, entry

_SUFFIXES = {".upl": "noe_upper", ".lol": "noe_lower", ".cco": "j", ".rdc": "rdc"}
_NAME, _NUMBER = r"[A-Za-z]\S*", r"-?\d+"
_CYANA = re.compile(rf"\s*({_NUMBER}\s+{_NAME}\s+)?\d?{_NAME}\s+{_NUMBER}\s+{_NAME}\s+\d?{_NAME}\s+[-+.\d]")
_ROSETTA = re.compile(rf"\s*{_NUMBER}\s+{_NAME}\s+{_NUMBER}\s+{_NAME}\s+[-+.\d]\S*(\s+[.\d]+)?\s*$")


@dataclass
class _Entry:
    line: int
    medium: str
    cells: list[str]
    """Number, name and atom, twice, and then its numbers."""
    others: list[list[str]]
    """The cells of an ambiguous distance's further assignments."""


def has_atom_pairs(lines: Sequence[str]) -> bool:
    return any(_CYANA.match(line) or _ROSETTA.match(line) for line in lines[:200])


def read_atom_pairs(dataset: Dataset, lines: Sequence[str], kind: str) -> None:
    """The file's ending tells the kind, unless the prefix names another."""
    by_name = _SUFFIXES.get(Path(dataset.file.removesuffix(".gz")).suffix.lower(), "")
    kind = by_name if by_name and (not kind or is_within(by_name, kind)) else kind
    if not kind:
        choices = ", ".join(f"{each}:{dataset.file}" for each in ("noe_upper", "noe", "rdc"))
        raise InputError(f"{dataset.file} does not say what its values are. Write one of {choices}")
    # The atoms tell which coupling an entry is.
    if kind in COUPLINGS:
        kind = "j"
    elif kind in BONDS:
        kind = "rdc"
    for each in _entries(dataset, lines, kind):
        with lenient_entry(dataset, each.line):
            _add_entry(dataset, each, kind)


def _entries(dataset: Dataset, lines: Sequence[str], kind: str) -> Iterator[_Entry]:
    medium, residue, last, is_distance = "", ["", ""], None, kind not in ("j", "rdc")
    for line, text in enumerate(map(uncommented, lines), 1):
        cells = text.split()
        if cells[:4] == ["Entry", "H", "atom", "name"]:  # the wwPDB's appendix
            break
        if len(cells) > 1 and cells[0].lower() == "medium":
            medium = cells[1]
            continue
        if len(cells) == 2 and cells[0].isdigit() and cells[1].isalpha():  # DYANA names a residue once
            residue = cells
            continue
        if _ROSETTA.match(text):
            cells = [cells[0], "", cells[1], cells[2], "", *cells[3:]]
        elif (found := _CYANA.match(text)) and not found[1]:
            cells = residue + cells
        residues = [cells[0], cells[3]] if len(cells) > 6 else cells[:1]
        is_entry = any(map(RESIDUE.fullmatch, residues))
        if not is_entry or (kind == "rdc" and all(map(is_number, cells))):
            continue  # titles, and CYANA's list of tensors
        with entry(dataset, line):
            if cells[-1] == "&" or (is_distance and len(cells) > 8):
                raise InputError(
                    f"this is not a {kind} entry such as '2 GLN H 3 TYR H 3.56'. If several CYANA files, or copies of "
                    "the molecule, were joined here, give each list of one copy as a file of its own."
                )
        residue = cells[:2]
        # A limit of zero marks one more assignment of the distance before.
        if last and is_distance and len(cells) > 6 and is_number(cells[6]) and float(cells[6].replace(",", ".")) == 0:
            last.others.append(cells)
            continue
        if last:
            yield last
        last = _Entry(line, medium, cells, [])
    if last:
        yield last


def _add_entry(dataset: Dataset, found: _Entry, kind: str) -> None:
    if len(found.cells) < 7:
        raise InputError("it is not like '2 GLN H 3 TYR H 3.56'.")
    assignments = [_sites(cells) for cells in (found.cells, *found.others)]
    value, *more = map(number, found.cells[6:12])
    if kind not in ("j", "rdc"):
        if value == 0:
            raise UnusableError("have a limit of zero")
        add(dataset, found.line, kind, value, None, assignments, *more)
        return
    (error, weight), rest = [*more, None, None][:2], more[2:]
    medium = found.cells[9] if kind == "rdc" and rest else found.medium
    # CYANA's curve is A + B·cos θ + C·cos²θ, for the dihedral θ between the two atoms.
    karplus = (rest[2], rest[1], rest[0], 0) if kind == "j" and len(rest) == 3 and None not in rest else None
    add(dataset, found.line, kind, value, error, assignments, weight, medium=medium, karplus=karplus)


def _sites(cells: list[str]) -> tuple[Site, Site]:
    return site(*cells[:3]), site(*cells[3:6])
