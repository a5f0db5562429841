"""Frames as the bytes of an XTC file. Each frame stands alone there, so files can be joined and cut between them."""

import errno
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from mdtraj.formats import XTCTrajectoryFile

from emenda.arrays import Floats, Ints
from emenda.units import ANGSTROM_PER_NM


def xtc_bytes(xyz: Floats, boxes: Floats | None, numbers: Ints, spacing: float) -> bytes:
    """Frames (F, N, 3) and their boxes (F, 3, 3), in Å. Each is stamped with its number times `spacing`."""
    if not len(xyz):
        return b""
    in_nm = [None if each is None else (each / ANGSTROM_PER_NM).astype(np.float32) for each in (xyz, boxes)]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "frames.xtc"))
        # The writer does not notice a full disk, so its work is read back.
        with suppress(RuntimeError, OSError):
            with XTCTrajectoryFile(path, "w") as file:
                file.write(in_nm[0], (numbers * spacing).astype(np.float32), numbers.astype(np.int32), in_nm[1])
            with XTCTrajectoryFile(path) as file:
                if len(file.read()[0]) == len(xyz):
                    return Path(path).read_bytes()
    raise OSError(errno.ENOSPC, "no room for temporary files", tempfile.gettempdir())
