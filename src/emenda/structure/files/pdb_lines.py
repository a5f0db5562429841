"""PDB text, cut by column.

gemmi is not used for this: it stops at the first END, reads ******** as 0, and merges residues that share a number.
Indices are cast to `np.uintp`, which spares Numba its check for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from emenda.arrays import Floats, Ints
from emenda.structure.kernels import kernel, kernel_part

Text = NDArray[np.uint8]

_WIDTHS = {"atom": 4, "altloc": 1, "residue": 4, "chain": 1, "number": 4, "insertion": 1, "blank": 1}
_WIDTHS |= {"segment": 4, "element": 2, "charge": 2}
LABELS = np.dtype([*((name, f"S{width}") for name, width in _WIDTHS.items()), ("piece", "i4")])
"""Columns 13-28 and 73-80 of an atom's line, and the number of TER lines before it in its model.

Every byte has a field, or copies of equal labels would differ in their bytes.
"""

_ATOM, _HETATM, _MODEL, _CRYST1, _END, _TER = (
    int.from_bytes(word, "little") for word in (b"ATOM", b"HETA", b"MODE", b"CRYS", b"END", b"TER")
)
_THREE_LETTERS = 0xFFFFFF  # the mask for the first three of such a word
_SPACE, _NEWLINE, _RETURN, _ZERO, _NINE, _POINT, _MINUS, _PLUS, _HASH, _LOWER_A, _LOWER_Z = b" \n\r09.-+#az"
_LAST_COORDINATE_COLUMN = 54
_NUMBER_COLUMNS = np.array([30, 38, 46, 54, 60, 66])  # the edges of x, y, z, occupancy and B factor
_STRIDE = 64  # most lines have no end within so many bytes


def scan_model(text: Text, at: int, most: int) -> tuple[Text, Floats, int, int, int]:
    """The model that begins at byte `at`, or its first `most` atoms.

    Returns their `LABELS` as bytes; (n, 5) coordinates, occupancies and B factors; and the places of the next model,
    of the last CRYST1 line, and of the first atom with no coordinates. The last two are -1 if there is none.
    """
    room = min(most, (len(text) - at) // _LAST_COORDINATE_COLUMN)
    labels, values, places = np.empty((room, LABELS.itemsize), np.uint8), np.empty((room, 5)), np.array([at, -1, -1])
    count = _scan(text, most, labels, values, places)
    at, cell, bad = places.tolist()
    return labels[:count], values[:count], at, cell, bad


@kernel(fastmath=False)
def _scan(text: Text, most: int, labels: Text, values: Floats, places: Ints) -> int:
    """Reads on from `places[0]`, fills the three `places` that `scan_model` returns, and gives the number of atoms."""
    at, count, piece = places[0], 0, 0
    while at < len(text) and count < most:
        end = _end_of_line(text, at)
        word = _word(text, at, end)
        is_prose = word == _ATOM and end - at > 4 and _is_letter(text[at + 4])  # ATOMIC, in a method's description
        is_atom = word in (_ATOM, _HETATM) and not is_prose
        if is_atom or _is_displaced_atom(text, at, end):
            is_whole = is_atom and end - at >= _LAST_COORDINATE_COLUMN
            if places[2] < 0 and not (is_whole and _read_atom(text, at, end, piece, labels[count], values[count])):
                places[2] = at
            count += 1
        elif count and (word == _MODEL or word & _THREE_LETTERS == _END):
            break
        elif count and word & _THREE_LETTERS == _TER:
            piece += 1
        elif word == _CRYST1:
            places[1] = at
        at = end + 1
    places[0] = at
    return count


@kernel_part
def _end_of_line(text: Text, at: int) -> int:
    if at + _STRIDE <= len(text):
        has_control = False
        for offset in range(_STRIDE):
            has_control |= text[np.uintp(at + offset)] <= np.uint8(_RETURN)
        at += 0 if has_control else _STRIDE
    while at < len(text) and text[np.uintp(at)] != _NEWLINE and text[np.uintp(at)] != _RETURN:
        at += 1
    return at


@kernel_part
def _read_atom(text: Text, at: int, end: int, piece: int, label: Text, values: Floats) -> bool:
    """Fills `label`, as `LABELS` lays it out, and the five `values`. Tells whether the line has three coordinates."""
    for column in range(16):
        label[column] = text[np.uintp(at + 12 + column)] if column < 15 else _SPACE
    for column in range(8):
        label[16 + column] = text[np.uintp(at + 72 + column)] if at + 72 + column < end else _SPACE
    for byte in range(4):
        label[24 + byte] = piece >> 8 * byte & 0xFF
    for field in range(5):
        values[field] = _number(text, at + _NUMBER_COLUMNS[field], min(at + _NUMBER_COLUMNS[field + 1], end))
    return abs(values[0]) < 1e5 and abs(values[1]) < 1e5 and abs(values[2]) < 1e5


@kernel_part
def _word(text: Text, at: int, end: int) -> int:
    """Up to four characters as a number."""
    word = np.int64(0)
    for column in range(4):
        word |= np.int64(text[np.uintp(at + column)] if at + column < end else 0) << 8 * column
    return int(word)


@kernel_part
def _is_letter(character: int) -> bool:
    return _LOWER_A <= character | _SPACE <= _LOWER_Z  # that bit turns a capital into a small letter


@kernel_part
def _is_displaced_atom(text: Text, at: int, end: int) -> bool:
    """An atom's line with something before it, which must not be passed over as a comment would be."""
    found = False
    if end - at > _LAST_COORDINATE_COLUMN and not _is_letter(text[at]) and text[at] != _HASH:
        for shifted in range(at + 1, at + 16):
            found |= _word(text, shifted, end) in (_ATOM, _HETATM)
    return found


@kernel_part
def _number(text: Text, at: int, end: int) -> float:
    """A decimal number between blanks, or NaN."""
    while at < end and text[np.uintp(at)] == _SPACE:
        at += 1
    while at < end and text[np.uintp(end - 1)] == _SPACE:
        end -= 1
    if at >= end:
        return np.nan
    sign = -1 if text[np.uintp(at)] == _MINUS else 1
    at += 1 if text[np.uintp(at)] in (_MINUS, _PLUS) else 0
    digits, whole, scale = 0, np.int64(0), 0
    for place in range(at, end):
        character = np.int64(text[np.uintp(place)])
        if _ZERO <= character <= _NINE:
            digits, whole, scale = digits + 1, 10 * whole + character - _ZERO, 10 * scale
        elif character == _POINT and not scale:
            scale = 1
        else:
            return np.nan
    return sign * whole / max(scale, 1) if digits else np.nan
