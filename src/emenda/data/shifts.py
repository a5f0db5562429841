"""What programs that predict chemical shifts write, as per-frame columns named like "14 CA"."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emenda.data.entries import site
from emenda.data.kinds import squashed
from emenda.data.text import delimiter_of, is_number, number, split
from emenda.errors import InputError
from emenda.observables.measurements import Dataset, entry

_RESIDUES = ("resid", "num", "resnum", "resseq", "seqid", "residue")
_ATOMS = ("atomname", "atom", "atomtype", "name")
_SHIFTS = ("shift", "chemicalshift")
_ATOM = r"(?P<atom>[HNC][A-Z]?\d?)"
_NUMBER = r"(?:[A-Z]{3}|[A-Z])?[-_. ]?(?P<number>\d+)"
_TITLES = [re.compile(rf"{_NUMBER}[-_.: ]?{_ATOM}"), re.compile(rf"(?:CS\.)?{_ATOM}[-_.: ](?:0-)?{_NUMBER}")]
_NO_PREDICTION = 999
"""In ppm. Programs write a number beyond this where they have no prediction."""


def shift_titled(title: str) -> str:
    """The column that a title of a wide table stands for, or else the title.

    >>> shift_titled("ALA14_CA"), shift_titled("HN.14"), shift_titled("cs.ha-0-14")
    ('14 CA', '14 H', '14 HA')
    """
    found = next(filter(None, (pattern.fullmatch(title.upper()) for pattern in _TITLES)), None)
    return _column(found["number"], found["atom"]) if found else title


def read_predicted_shifts(path: Path, lines: Sequence[tuple[int, str]], header: int) -> dict[str, np.ndarray]:
    """From a table with a row for each atom or residue, whose header `find_header` has found.

    SPARTA+, SHIFTX2 and UCBShift write one frame, and their files may be joined. MDTraj has a column for each frame.
    """
    delimiter, names = _names(lines[header][1])
    residue, atom, shift = (
        next((names.index(each) for each in group if each in names), None) for group in (_RESIDUES, _ATOMS, _SHIFTS)
    )
    by_atom = {place: name.removesuffix("ucbshift") for place, name in enumerate(names) if name.endswith("ucbshift")}
    frames = [place for place, name in enumerate(names) if name.isdigit()] if shift is None else [shift]
    found: dict[str, list[float]] = {}
    for line, text in lines[header + 1 :]:
        with entry(Dataset(str(path)), line):
            cells = split(text, delimiter)
            if text.startswith(("#", "FORMAT", "REMARK", "DATA", "VARS")) or text == lines[header][1]:
                continue
            if len(cells) > len(names) or (len(cells) < len(names) and delimiter is None):
                raise InputError(f"it has {len(cells)} cells, not {len(names)}.")
            cells += [""] * (len(names) - len(cells))
            for place in by_atom or frames:
                value = number(cells[place])
                if value is not None and abs(value) < _NO_PREDICTION:
                    name = by_atom[place] if by_atom else cells[atom or 0]
                    found.setdefault(_column(cells[residue or 0], name), []).append(value)
    return {name: np.array(values) for name, values in found.items()}


def find_header(lines: Sequence[tuple[int, str]]) -> int | None:
    """The index of a header that names residues, and atoms with their shifts. `lines` come with their numbers."""
    for index, (_, text) in enumerate(lines):
        names = _names(text)[1] if not is_number(text.split()[0]) else []
        is_by_atom = set(names) & set(_ATOMS) and (set(names) & set(_SHIFTS) or "0" in names)
        if set(names) & set(_RESIDUES) and (is_by_atom or any(name.endswith("ucbshift") for name in names)):
            return index
    return None


def _names(line: str) -> tuple[str | None, list[str]]:
    delimiter = delimiter_of(line := line.removeprefix("VARS").lstrip("# "))
    return delimiter, [squashed(title) for title in line.split(delimiter)]


def _column(residue: str, atom: str) -> str:
    if not re.fullmatch(r"[\w']+", atom, re.ASCII):
        raise InputError(f"'{atom[:40]}' is not an atom's name.")
    found = site(residue, atom=atom.upper())
    return f"{found.number} {found.atom}"
