"""Frames as the bytes of an XTC file. Each frame stands alone there, so files can be joined and cut between them."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from mdtraj.formats import XTCTrajectoryFile

from emenda.arrays import Floats, Ints
from emenda.trajectories.files import ascii_name
from emenda.units import ANGSTROM_PER_NM


def xtc_bytes(xyz: Floats, boxes: Floats | None, numbers: Ints, spacing: float) -> bytes:
    """Frames (F, N, 3) and their boxes (F, 3, 3), in Å. Each is stamped with its number times `spacing`."""
    if not len(xyz):
        return b""
    xyz_in_nm = (xyz / ANGSTROM_PER_NM).astype(np.float32)
    boxes_in_nm = None if boxes is None else (boxes / ANGSTROM_PER_NM).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "frames.xtc"))
        # The writer does not notice a full disk, so its work is read back.
        with suppress(RuntimeError, OSError):
            with XTCTrajectoryFile(path, "w") as file:
                file.write(xyz_in_nm, (numbers * spacing).astype(np.float32), numbers.astype(np.int32), boxes_in_nm)
            with XTCTrajectoryFile(path) as file:
                if len(file.read()[0]) == len(xyz):
                    return Path(path).read_bytes()
    raise OSError(errno.ENOSPC, "no room for temporary files", tempfile.gettempdir())


def sample_of_frames(path: Path, most: int) -> Iterator[tuple[Floats, Floats]]:
    """The (N, 3) coordinates and the (3, 3) box, in Å, of at most so many frames from all along a file."""
    with ascii_name(path) as name, XTCTrajectoryFile(name) as file:
        for index in np.linspace(0, len(file) - 1, min(len(file), most)).round():
            file.seek(int(index))
            [xyz], _, _, [box] = file.read(1)
            yield ANGSTROM_PER_NM * xyz, ANGSTROM_PER_NM * box
