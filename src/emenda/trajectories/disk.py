"""Per-frame numbers kept on disk, so that memory does not grow with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from emenda.arrays import Floats

_NUMBER = np.dtype("<f4")
_NUMBERS_PER_READ = 1_000_000


class _Part(NamedTuple):
    path: Path
    start: int
    stop: int


@dataclass(frozen=True)
class DiskArray:
    """Rows in one or more files, read by slices. A memory map would count against a job's memory as it is read."""

    parts: tuple[_Part, ...]
    width: int
    """Of the rows as they are stored."""
    shown: tuple[int, int]
    """The columns that slices give."""

    @classmethod
    def of(cls, path: Path, rows: int, width: int) -> "DiskArray":
        if path.stat().st_size != rows * width * _NUMBER.itemsize:
            raise ValueError(f"{path} does not hold {rows} rows of {width} numbers")
        return cls((_Part(path, 0, rows),), width, (0, width))

    @classmethod
    def joined(cls, arrays: Sequence["DiskArray"]) -> "DiskArray":
        return replace(arrays[0], parts=tuple(part for each in arrays for part in each.parts))

    @staticmethod
    def append(stream: IO[bytes], rows: Floats) -> None:
        stream.write(np.ascontiguousarray(rows, _NUMBER).ravel().data)

    def rows(self, start: int, stop: int) -> "DiskArray":
        parts, before = [], 0
        for path, first, last in self.parts:
            part = _Part(path, max(first, first + start - before), min(last, first + stop - before))
            if part.start < part.stop:
                parts.append(part)
            before += last - first
        return replace(self, parts=tuple(parts))

    def columns(self, start: int, stop: int) -> "DiskArray":
        """Counted among those that are stored, whichever are shown now."""
        return replace(self, shown=(start, stop))

    def __len__(self) -> int:
        return sum(part.stop - part.start for part in self.parts)

    def __getitem__(self, rows: slice) -> Floats:
        wanted = self.rows(*rows.indices(len(self))[:2])
        values, done = np.empty((len(wanted), self.shown[1] - self.shown[0]), _NUMBER), 0
        if not values.size:
            return values
        size = max(1, _NUMBERS_PER_READ // self.width)
        for path, first, last in wanted.parts:
            for start in range(first, last, size):
                count = min(size, last - start)
                stored = np.fromfile(path, _NUMBER, count * self.width, offset=start * self.width * _NUMBER.itemsize)
                values[done : done + count] = stored.reshape(count, -1)[:, slice(*self.shown)]
                done += count
        return values
