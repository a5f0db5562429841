"""The state of a tempered run on disk. No file holds a pickle, or anything tied to one platform."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.runs.atomic import read_arrays, write_arrays, write_from
from emenda.simulation.engine import Snapshot
from emenda.simulation.segments import frame_type

SYSTEM, CHECKPOINT, FRAMES = "system.xml.gz", "checkpoint.npz", "frames.bin"


@dataclass(eq=False)
class Checkpoint:
    """Random numbers need no state here: each segment's follow from the seed, the copy and `moves`."""

    snapshots: list[Snapshot]
    windows: list[int]
    """The one that each copy holds."""
    sums: Floats
    saved_particles: Ints
    last_ends: Floats
    """The end of the temperature range at which each copy last was."""
    crossings: int = 0
    moves: int = 0
    frame_count: int = 0
    """The frames on disk that belong to this state. Any beyond them are left from a run that was killed."""
    exchanges_tried: int = 0
    exchanges_made: int = 0
    seconds: float = 0.0
    unsaved_frames: list[np.ndarray] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        """Frames go first, so that the checkpoint on disk never counts one that is not there."""
        kind = frame_type(len(self.saved_particles))
        frames = np.concatenate([np.empty(0, kind), *self.unsaved_frames])
        write_from(folder / FRAMES, self.frame_count * kind.itemsize, frames.tobytes())
        stored = {name: value for name, value in vars(self).items() if name not in ("snapshots", "unsaved_frames")}
        stored |= dict(zip(Snapshot._fields, zip(*self.snapshots, strict=True), strict=True))
        write_arrays(folder / CHECKPOINT, **stored | {"frame_count": self.frame_count + len(frames)})
        self.frame_count += len(frames)
        self.unsaved_frames.clear()

    def frames(self, folder: Path) -> np.ndarray:
        """The saved frames, mapped and not read, with the fields of `frame_type`."""
        kind = frame_type(len(self.saved_particles))
        return np.memmap(folder / FRAMES, kind, "r", shape=self.frame_count) if self.frame_count else np.empty(0, kind)


def load_checkpoint(folder: Path) -> Checkpoint | None:
    if not (folder / CHECKPOINT).exists():
        return None
    stored = read_arrays(folder / CHECKPOINT)
    snapshots = [Snapshot(*row) for row in zip(*(stored.pop(name) for name in Snapshot._fields), strict=True)]
    checkpoint = Checkpoint(snapshots, stored.pop("windows").tolist(), **stored)
    try:
        checkpoint.frames(folder)
    except (OSError, ValueError):
        raise InputError(f"{folder / FRAMES} is missing or cut short. Restore it, or choose another --out.") from None
    return checkpoint
