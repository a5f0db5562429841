"""The frames of a trajectory file as they are stored, in Å and ps, and what each format needs to be read rightly."""

import ctypes
import os
import struct
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import mdtraj
import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.errors import InputError
from emenda.structure.files.records import SMALLEST_BOX, Fault, read_records
from emenda.structure.files.sources import read_file
from emenda.units import ANGSTROM_PER_NM

MODEL_ENDINGS = (".pdb", ".cif", ".mmcif", ".pdbx", ".pdb.gz", ".cif.gz")
SEEKABLE = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf", ".h5")
_WITH_TIMES = (".xtc", ".trr", ".nc", ".ncdf", ".netcdf", ".h5", ".hdf5", ".gro", ".dtr", ".stk")
_FS_PER_AKMA = 48.88821
_TRR_POSITIONS_SIZE = 52
"""Where in a frame's header its positions' size stands."""


class Chunk(NamedTuple):
    xyz: Floats
    """(frames, atoms, 3), in single precision."""
    boxes: Floats | None
    """(frames, 3, 3), lower triangular."""
    times: Floats
    """NaN where the format has none."""


def has_models(path: Path) -> bool:
    """Whether it is a PDB or mmCIF file."""
    return path.name.lower().endswith(MODEL_ENDINGS)


def holds_topology(path: Path) -> bool:
    """Whether its format names the atoms, as well as placing them."""
    return has_models(path) or path.suffix.lower() in (".gro", ".h5")


def stored_chunks(
    path: Path, topology: mdtraj.Topology, atoms: Ints | None, size: int, skip: int = 0
) -> Iterator[Chunk]:
    """Up to `size` frames at a time, of some atoms or all, from any file but PDB and mmCIF."""
    has_positions = _frames_with_positions(path)
    done = skip if has_positions is None else int(np.searchsorted(np.cumsum(has_positions), skip + 1))
    with ascii_name(path) as name:
        chunks = mdtraj.iterload(name, size, top=topology, atom_indices=atoms, skip=done)
        while True:
            with reading(path):
                chunk = next(chunks, None)
            if chunk is None:
                return
            done += len(chunk)
            if has_positions is not None:
                chunk = chunk.slice(np.flatnonzero(has_positions[done - len(chunk) : done]), copy=False)
            if len(chunk):
                yield _converted(chunk, path)


def model_chunks(path: Path, reference: np.ndarray | None, size: int) -> Iterator[Chunk]:
    """All atoms of the models of a PDB or mmCIF file, in the order of the `atom_keys` of a `reference`."""
    frames: list[tuple[Floats, Floats | None]] = []
    for number, (keys, xyz, box) in enumerate(_models(path), 1):
        if reference is None:
            reference = keys
        if not np.array_equal(keys, reference):
            if not np.array_equal(np.sort(keys), np.sort(reference)):
                raise MismatchError(f"has other atoms in its model {number} than")
            xyz = xyz[np.argsort(keys)][np.argsort(np.argsort(reference))]
        frames.append((xyz, box))
        if len(frames) == size:
            yield _stacked(frames)
            frames = []
    if frames:
        yield _stacked(frames)


def atom_keys(path: Path) -> np.ndarray:
    """What tells apart the atoms of the first model of a PDB or mmCIF file."""
    return next(_models(path))[0]


def stored_length(path: Path) -> int | None:
    """The number of frames, if the format tells."""
    try:
        with ascii_name(path) as name, reading(path), mdtraj.open(name) as file:
            return len(file)
    except InputError:
        return None


def dcd_spacing(path: Path) -> float | None:
    """The ps between frames, if the header's step is a round number of fs.

    CHARMM, NAMD and OpenMM give the step in AKMA units. VMD, MDTraj and cpptraj write a placeholder there, and LAMMPS
    its own unit: none of those comes to a round number.
    """
    with path.open("rb") as stream:
        header = stream.read(88)
    if len(header) < 88 or header[4:8] != b"CORD":
        return None
    order = "<" if header[0] == 84 else ">"  # the file begins with the length of this record
    interval, step, version = struct.unpack_from(f"{order}16xi24xf36xi", header)
    if not version:  # X-PLOR's step has double precision
        [step] = struct.unpack_from(f"{order}d", header, 44)
    fs = float(f"{step * _FS_PER_AKMA:.3g}")
    is_placeholder = interval == 1 and fs == 1000
    is_round = fs > 0 and abs(step * _FS_PER_AKMA / fs - 1) < 2e-5
    return interval * fs / 1000 if is_round and interval > 0 and not is_placeholder else None


class MismatchError(InputError):
    """A trajectory is not of its topology. The message says how, between their names."""


@contextmanager
def reading(
    path: Path, what: str = "a trajectory. Check that it is whole, and that its ending names its format"
) -> Iterator[None]:
    """Around each call to MDTraj."""
    if not path.is_file() or not path.stat().st_size:
        raise InputError(f"{path} is empty. Leave it out." if path.is_file() else f"{path}: no such file.")
    try:
        with warnings.catch_warnings(action="ignore"), _stdout_closed() if path.suffix == ".dcd" else nullcontext():
            yield
    except Exception as error:  # MDTraj's many readers raise every type
        raise InputError(f"{path} cannot be read as {what}. ({str(error).strip()[:200]})") from None


@contextmanager
def ascii_name(path: Path) -> Iterator[str]:
    """MDTraj's compiled readers take no other."""
    if str(path).isascii():
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, path.name.encode("ascii", "replace").decode())
        link.symlink_to(path.resolve())
        yield str(link)


@contextmanager
def _stdout_closed() -> Iterator[None]:
    """The DCD plugin prints from C, among our results."""
    flush = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush
    flush(None)
    original = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        flush(None)
        os.dup2(original, 1)
        os.close(original)


def _frames_with_positions(path: Path) -> Flags | None:
    """A TRR file also has frames of velocities or forces alone, for which MDTraj gives whatever was in memory."""
    if path.suffix != ".trr":
        return None
    with ascii_name(path) as name, reading(path), mdtraj.open(name) as file:
        offsets = np.asarray(file.offsets)
    places = offsets[offsets < path.stat().st_size - _TRR_POSITIONS_SIZE - 4, None] + _TRR_POSITIONS_SIZE
    return np.asarray(np.memmap(path, np.uint8, "r")[places + np.arange(4)].any(axis=1))


def _converted(chunk: Any, path: Path) -> Chunk:
    xyz, sides = np.ascontiguousarray(chunk.xyz, np.float32), chunk.unitcell_lengths
    xyz *= ANGSTROM_PER_NM
    times = np.asarray(chunk.time, float) if path.suffix in _WITH_TIMES else np.full(len(xyz), np.nan)
    if sides is None or not np.any(sides * ANGSTROM_PER_NM > SMALLEST_BOX):
        return Chunk(xyz, None, times)
    return Chunk(xyz, _box_vectors(sides * ANGSTROM_PER_NM, chunk.unitcell_angles), times)


def _box_vectors(sides: Floats, angles: Floats) -> Floats:
    """MDTraj's own conversion takes four times as long as reading the frames. A frame with no box gets a vast one."""
    (a, b, c), (cos_a, cos_b, cos_c) = sides.T, np.cos(np.radians(angles.T, dtype=float))
    boxes = np.zeros((len(sides), 3, 3), np.float32)
    with np.errstate(all="ignore"):
        sin_c = np.sqrt(1 - cos_c**2)
        tilt = (cos_a - cos_b * cos_c) / sin_c
        boxes[:, 0, 0], boxes[:, 1, 0], boxes[:, 1, 1] = a, b * cos_c, b * sin_c
        boxes[:, 2] = (c * np.array([cos_b, tilt, np.sqrt(1 - cos_b**2 - tilt**2)])).T
    boxes[~(np.isfinite(boxes).all(axis=(1, 2)) & (sides.min(axis=1) > SMALLEST_BOX))] = 1e6 * np.eye(3)
    return boxes


def _models(path: Path) -> Iterator[tuple[np.ndarray, Floats, Floats | None]]:
    """Each model's keys, coordinates and box. An atom with several locations keeps its first."""
    labels, keys, rows = None, np.empty(0, "S"), np.empty(0, int)
    for records in read_records(read_file(path), str(path)):
        if isinstance(records, Fault):
            raise InputError(f"{path}{records.message}")
        if labels is None or not np.array_equal(records.labels, labels):
            labels = records.labels
            residue = labels[["chain", "number", "insertion", "segment", "piece"]]
            places = np.r_[0, np.cumsum(residue[1:] != residue[:-1])].astype("S")
            keys = np.strings.add(np.strings.add(places, b" "), np.strings.strip(labels["atom"]))
            is_first = np.isin(np.arange(len(keys)), np.unique(keys, return_index=True)[1])
            rows = np.flatnonzero(is_first | (np.strings.strip(labels["altloc"]) == b""))
        yield keys[rows], records.xyz[rows], records.box
    if labels is None:
        raise InputError(f"{path} has no atoms. Leave it out.")


def _stacked(frames: list[tuple[Floats, Floats | None]]) -> Chunk:
    boxes = [box for _, box in frames if box is not None]
    xyz = np.array([xyz for xyz, _ in frames], np.float32)
    return Chunk(xyz, np.array(boxes) if len(boxes) == len(frames) else None, np.full(len(frames), np.nan))
