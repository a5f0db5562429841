"""One unbiased trajectory on disk: its XTC file, and the checkpoint that says how much of that file counts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from emenda.runs.atomic import read_arrays, write_arrays, write_from
from emenda.simulation.engine import Snapshot

STATE = "state"


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Random numbers need no state here: each segment's follow from the seed, `number` and `steps`."""

    folder: Path
    number: int
    snapshot: Snapshot
    origin: str
    """The model or the frame that it started from."""
    equilibrated: bool = False
    steps: int = 0
    size: int = 0
    """The bytes of `path` that belong to this state. Any beyond them are left from a run that was killed."""

    @classmethod
    def load(cls, folder: Path, number: int) -> Self:
        stored = read_arrays(_checkpoint(folder, number))
        return cls(folder, number, Snapshot(*map(stored.pop, Snapshot._fields)), **stored)

    @property
    def path(self) -> Path:
        return self.folder / f"trajectory_{self.number:04}.xtc"

    def save(self) -> None:
        counts = {name: getattr(self, name) for name in ("origin", "equilibrated", "steps", "size")}
        write_arrays(_checkpoint(self.folder, self.number), **self.snapshot._asdict(), **counts)

    def trim(self) -> None:
        """Cut off what a killed run left beyond the checkpoint: half a frame makes the whole file unreadable."""
        if self.size or self.path.exists():
            write_from(self.path, self.size, b"")

    def extended(self, end: Snapshot, steps: int, frames: bytes) -> Self:
        """Save a segment. Its frames go first, so that the checkpoint on disk never counts one that is not there."""
        if frames:
            write_from(self.path, self.size, frames)
        longer = replace(self, snapshot=end, equilibrated=True, steps=steps, size=self.size + len(frames))
        longer.save()
        return longer


def _checkpoint(folder: Path, number: int) -> Path:
    return folder / STATE / f"trajectory_{number:04}.npz"
