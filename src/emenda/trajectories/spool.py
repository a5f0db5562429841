"""Per-frame numbers kept on disk, so that memory does not grow with them."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

_NUMBER = np.dtype("<f4")


@dataclass(frozen=True)
class Spool:
    """Rows of `width` numbers, read by slices. A memory map would count against a job's memory as it is read."""

    path: Path
    width: int

    @staticmethod
    def append(stream: IO[bytes], rows: np.ndarray) -> None:
        stream.write(np.ascontiguousarray(rows, _NUMBER).data)

    def __len__(self) -> int:
        return self.path.stat().st_size // (self.width * _NUMBER.itemsize)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        offset = start * self.width * _NUMBER.itemsize
        return np.fromfile(self.path, _NUMBER, (stop - start) * self.width, offset=offset).reshape(-1, self.width)
