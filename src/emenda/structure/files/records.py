"""The atom records of PDB, CASP TS and mmCIF text, as they stand."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import gemmi
import numpy as np

from emenda.arrays import Flags, Floats
from emenda.errors import InputError
from emenda.structure.files.header import Header, mmcif_header, pdb_header
from emenda.structure.files.pdb_lines import LABELS, scan_model

MAX_ATOMS = 2_000_000
"""In one model, with its water and hydrogens."""
MAX_MMCIF_BYTES = 128 * 2**20
"""gemmi needs fifteen times a file's size in memory."""
SMALLEST_BOX = 15.0
"""In Å. Files with no box often give a dummy one."""

_MMCIF = re.compile(rb"[\r\n][ \t]*_atom_site\.")
_LINE = re.compile(rb"[^\r\n]{0,80}")
_CHARGE_LABELS = np.array([f"{abs(charge)}{'-' if charge < 0 else '+'}" for charge in range(-9, 10)], "S2")


class Records(NamedTuple):
    """One model's atoms."""

    labels: np.ndarray
    """With the fields of `LABELS`, though mmCIF's are wider."""
    xyz: Floats
    occupancy: Floats
    b_factor: Floats
    box: Floats | None
    """The vectors of a simulation's periodic box, as rows."""
    header: Header

    def subset(self, keep: Flags) -> "Records":
        return Records(
            self.labels[keep], self.xyz[keep], self.occupancy[keep], self.b_factor[keep], self.box, self.header
        )


class Fault(NamedTuple):
    """Why a model cannot be read, in words that follow its name."""

    message: str


def read_records(text: bytes, name: str) -> Iterator[Records | Fault]:
    """Each model in a file's content."""
    is_mmcif = b"_" in text and b"_atom_site." in text and _MMCIF.search(text)  # the quickest test first
    return _mmcif(text, name) if is_mmcif else _pdb(text, name)


def _pdb(text: bytes, name: str) -> Iterator[Records | Fault]:
    characters, at, box = np.frombuffer(text, np.uint8), 0, None
    lines_counted = counted_to = 0
    header = pdb_header(text[: max(text.find(b"ATOM  "), 0)])
    while at < len(text):
        labels, values, at, cell, bad = scan_model(characters, at, MAX_ATOMS + 1)
        _check_count(len(labels), name)
        if cell >= 0:
            box = _pdb_box(_line(text, cell))
        if bad >= 0:
            lines_counted += max(text.count(end, counted_to, bad) for end in (b"\n", b"\r"))
            counted_to = bad
            yield Fault(
                f", line {lines_counted + 1}: columns 31-54 should hold three coordinates, after ATOM or HETATM in "
                f"column 1, but the line is {_line(text, bad)[:54]!r}. Mend or delete it, or write the file again."
            )
        elif len(labels):
            yield Records(labels.view(LABELS)[:, 0], values[:, :3], values[:, 3], values[:, 4], box, header)


def _line(text: bytes, at: int) -> str:
    return next(_LINE.finditer(text, at))[0].decode("ascii", "replace")


def _pdb_box(line: str) -> Floats | None:
    try:
        cell = gemmi.UnitCell(*(float(field) for field in re.findall(r"\d+\.\d{0,3}", line[6:54])))
    except (TypeError, RuntimeError):
        return None
    return _box(cell, line[55:66])


def _box(cell: gemmi.UnitCell, space_group: str) -> Floats | None:
    """Simulations write the space group P 1, or none."""
    if space_group.replace(" ", "") not in ("", "P1") or not min(cell.a, cell.b, cell.c) > SMALLEST_BOX:
        return None
    return np.array(cell.orth.mat.tolist()).T if SMALLEST_BOX**3 / 2 < cell.volume < np.inf else None


def _mmcif(text: bytes, name: str) -> Iterator[Records | Fault]:
    if len(text) > MAX_MMCIF_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_MMCIF_BYTES // 2**20} MiB of mmCIF. Split it into smaller files."
        )
    try:
        block = gemmi.cif.read_string(text)[0]
        structure = gemmi.make_structure_from_block(block)
        header = mmcif_header(block, structure) if len(structure) else Header()
        chain_names, residue_names = _take_names(structure)
        flat = gemmi.FlatStructure(structure)
        box = _box(structure.cell, structure.spacegroup_hm)
    except (RuntimeError, ValueError, IndexError) as error:
        cause = re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error))
        raise InputError(f"{name} is not valid mmCIF: {cause}. Write the file again.") from None
    if not len(flat.pos):
        needed = "id, type_symbol, label_alt_id, label_asym_id and Cartn_x, y and z"
        raise InputError(f"{name} has no atoms, or its _atom_site table lacks one of {needed}. Write the file again.")
    flat.strings_as_numbers = False
    columns = {
        "atom": flat.atom_names,
        "altloc": flat.altlocs.view("S1"),
        "residue": residue_names,
        "chain": chain_names,
        # A ligand has no residue number in some predictors' files.
        "number": np.where(flat.resnums == np.iinfo(np.int32).min, 1, flat.resnums).astype("S"),
        "insertion": flat.icodes.view("S1"),
        "segment": np.zeros(len(flat.pos), "S1"),
        "element": flat.element_names,
        "charge": _CHARGE_LABELS[flat.charge.clip(-9, 9) + 9],
        "piece": np.zeros(len(flat.pos), np.int32),
    }
    labels = np.empty(len(flat.pos), [(field, np.asarray(column).dtype) for field, column in columns.items()])
    for field, column in columns.items():
        labels[field] = column
    for rows in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(flat.model_num)) + 1):
        _check_count(len(rows), name)
        if len(unknown := rows[~(np.abs(flat.pos[rows]) < 1e5).all(axis=1)]):
            yield Fault(f": atom {flat.serials[unknown[0]]} has no coordinates. Mend or delete it.")
        else:
            yield Records(labels[rows], flat.pos[rows], flat.occ[rows], flat.b_iso[rows].astype(float), box, header)


def _take_names(structure: gemmi.Structure) -> tuple[np.ndarray, np.ndarray]:
    """Each atom's chain and residue name. They leave `structure`, as a flat one has no room for long names."""
    chains, residues, counts = [], [], []
    for model in structure:
        for chain in model:
            name, chain.name = chain.name.encode(), ""
            for residue in chain:
                chains.append(name)
                residues.append(residue.name.encode())
                counts.append(len(residue))
                residue.name = residue.subchain = residue.entity_id = ""
    return np.repeat(np.array(chains, "S"), counts), np.repeat(np.array(residues, "S"), counts)


def _check_count(atoms: int, name: str) -> None:
    if atoms > MAX_ATOMS:
        raise InputError(f"{name} has more than {MAX_ATOMS:,} atoms in one model. Save the protein alone.")
