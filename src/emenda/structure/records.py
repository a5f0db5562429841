"""The atom records of PDB, CASP TS and mmCIF text, as they stand."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

from emenda.arrays import Floats, Ints
from emenda.errors import InputError

Bytes = NDArray[np.bytes_]


class Records(NamedTuple):
    """One model's atoms."""

    atom: Bytes
    altloc: Bytes
    residue: Bytes
    chain: Bytes
    number: Bytes
    insertion: Bytes
    segment: Bytes
    piece: Ints
    """How many TER lines came before."""
    xyz: Floats
    occupancy: Bytes
    b_factor: Bytes


# PDB is read by column here, since gemmi stops at the first END, reads ******** as 0 and merges repeated numbers.
_COLUMNS = {
    "record": ("S4", 0),
    "atom": ("S4", 12),
    "altloc": ("S1", 16),
    "residue": ("S4", 17),
    "chain": ("S1", 21),
    "number": ("S4", 22),
    "insertion": ("S1", 26),
    "xyz": ("3S8", 30),
    "occupancy": ("S6", 54),
    "b_factor": ("S6", 60),
    "segment": ("S4", 72),
}
_LINE = np.dtype(_COLUMNS)  # type: ignore[call-overload]
_LAST_COORDINATE_COLUMN = 54
_MMCIF = re.compile(rb"\n\s*_atom_site\.")


def read_records(text: bytes, name: str) -> Iterator[Records]:
    """Each model in a file's content."""
    return _mmcif(text, name) if b"_atom_site." in text and _MMCIF.search(text) else _pdb(text, name)


def _pdb(text: bytes, name: str) -> Iterator[Records]:
    lines = np.array(text.splitlines(), dtype=f"S{_LINE.itemsize}")
    table = lines.view(_LINE)
    record = np.ascontiguousarray(table["record"])
    rows = np.flatnonzero((record == b"ATOM") | (record == b"HETA"))
    starts = record.astype("S3")
    model_of = np.cumsum((starts == b"END") | (record == b"MODE"))[rows]
    piece_of = np.cumsum(starts == b"TER")
    for model in np.split(rows, np.flatnonzero(np.diff(model_of)) + 1) if len(rows) else []:
        atoms = lines[model].view(_LINE)
        xyz = _coordinates(lines[model], model, name)
        columns = {column: atoms[column] for column in Records._fields if column not in ("xyz", "piece")}
        yield Records(piece=piece_of[model], xyz=xyz, **columns)


def _coordinates(lines: Bytes, rows: Ints, name: str) -> Floats:
    def parse(some: Bytes) -> Floats | None:
        try:
            xyz = some.view(_LINE)["xyz"].astype(float)
        except ValueError:
            return None
        whole = np.strings.str_len(some).min() >= _LAST_COORDINATE_COLUMN
        return xyz if whole and (np.abs(xyz) < 1e5).all() else None

    if (xyz := parse(lines)) is not None:
        return xyz
    bad = next(index for index in range(len(lines)) if parse(lines[index : index + 1]) is None)
    raise InputError(
        f"{name}, line {rows[bad] + 1}: columns 31-54 should hold three coordinates, not "
        f"{lines[bad][30:54].decode('ascii', 'replace')!r}. Mend or delete the line, or write the file again."
    )


def _mmcif(text: bytes, name: str) -> Iterator[Records]:
    try:
        structure = gemmi.read_structure_string(text, merge_chain_parts=False, format=gemmi.CoorFormat.Mmcif)
        flat = gemmi.FlatStructure(structure)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(f"{name} is not valid mmCIF: {error}. Write the file again.") from None
    flat.strings_as_numbers = False
    unknown = np.flatnonzero(~(np.abs(flat.pos) < 1e5).all(axis=1))
    if len(unknown):
        raise InputError(f"{name}: atom {flat.serials[unknown[0]]} has no coordinates. Mend or delete it.")
    # A ligand has no residue number in some predictors' files.
    numbers = np.where(flat.resnums == np.iinfo(np.int32).min, 1, flat.resnums)
    records = Records(
        atom=np.asarray(flat.atom_names),
        altloc=flat.altlocs.view("S1"),
        residue=np.asarray(flat.residue_names),
        chain=np.asarray(flat.chain_ids),
        number=numbers.astype("S"),
        insertion=flat.icodes.view("S1"),
        segment=np.zeros(len(numbers), "S1"),
        piece=np.zeros(len(numbers), int),
        xyz=flat.pos,
        occupancy=flat.occ.astype("S"),
        b_factor=flat.b_iso.astype("S"),
    )
    for model in dict.fromkeys(flat.model_num.tolist()):
        yield Records._make(column[flat.model_num == model] for column in records)
