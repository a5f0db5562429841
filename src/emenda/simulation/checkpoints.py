"""The states of runs on disk. No file holds a pickle, or anything tied to one engine.

Random numbers need no state: each segment's follow from the seed and the segment's place in its run.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.runs.atomic import read_arrays, write_arrays, write_from
from emenda.simulation.engine import Snapshot
from emenda.tempering.ensemble import Energy

SYSTEM, CHECKPOINT, FRAMES = "system.xml.gz", "checkpoint.npz", "frames.bin"
HELD_SYSTEM, PREPARATION = "held_system.xml.gz", "preparation.npz"
"""These are there only until the walk begins."""
STATE = "state"
_SOLUTE_TERMS = Energy._fields[1:]


def frame_type(atom_count: int, tempers_solute: bool) -> np.dtype:
    """A frame of a tempered run. Its `Energy` is all that reweighting needs, and has `linear` under `energy`."""
    scalars = [("time", "<f8"), ("temperature", "<f8"), ("energy", "<f8"), ("copy", "<i4"), ("window", "<i4")]
    terms = [(name, "<f8") for name in _SOLUTE_TERMS if tempers_solute]
    return np.dtype([*scalars, *terms, ("xyz", "<f4", (atom_count, 3))])


def new_frame(kind: np.dtype, time: float, temperature: float, energy: Energy, xyz: Floats) -> np.ndarray:
    """(1,) With the copy and the window left at zero."""
    frame = np.zeros(1, kind)
    frame["time"], frame["temperature"], frame["xyz"] = time, temperature, xyz
    for name, value in zip(_energy_fields(kind), energy, strict=False):
        frame[name] = value
    return frame


def energies_of(frames: np.ndarray, chosen: Ints) -> Energy:
    """Those of the `chosen` frames, as arrays."""
    return Energy(*(frames[name][chosen] for name in _energy_fields(frames.dtype)))


def _energy_fields(kind: np.dtype) -> list[str]:
    return [name for name in kind.names or () if name in ("energy", *_SOLUTE_TERMS)]


@dataclass(eq=False)
class Preparation:
    """The state of a tempered run before its walk."""

    snapshot: Snapshot
    solute: Ints
    """The particles that are held in place, and later saved."""
    equilibration: float
    scan: float
    """Their whole lengths, in ps."""
    sums: Floats
    """Those of `EnergySamples`."""
    equilibrated: float = 0.0
    """The ps that are done."""
    scanned: int = 0
    """The temperatures that are done."""
    seconds: float = 0.0

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_arrays(folder / PREPARATION)
        return cls(Snapshot(*map(stored.pop, Snapshot._fields)), **stored)

    def save(self, folder: Path) -> None:
        stored = {name: value for name, value in vars(self).items() if name != "snapshot"}
        write_arrays(folder / PREPARATION, **self.snapshot._asdict(), **stored)


@dataclass(eq=False)
class Checkpoint:
    """The state of a tempered run."""

    snapshots: list[Snapshot]
    temperatures: Floats
    """Where each copy is on its walk."""
    windows: list[int]
    """The one that each copy holds."""
    sums: Floats
    """Those of `EnergySamples`."""
    saved_particles: Ints
    last_ends: Floats
    """The end of the temperature range at which each copy last was."""
    tempers_solute: bool = False
    """Whether the run heats the solute alone. Those of format 1 never do."""
    crossings: int = 0
    moves: int = 0
    frame_count: int = 0
    """The frames on disk that belong to this state. Any beyond them are left from a run that was killed."""
    exchanges_tried: int = 0
    exchanges_made: int = 0
    seconds: float = 0.0
    """Those that the walk has taken, by the clock on the wall."""
    preparation_seconds: float = 0.0
    unsaved_frames: list[np.ndarray] = field(default_factory=list)

    @property
    def spent(self) -> float:
        """The seconds that all its dynamics have taken."""
        return self.preparation_seconds + self.seconds

    @property
    def frame_type(self) -> np.dtype:
        return frame_type(len(self.saved_particles), self.tempers_solute)

    def save(self, folder: Path) -> None:
        kind = self.frame_type
        frames = np.concatenate([np.empty(0, kind), *self.unsaved_frames])
        stored = {name: value for name, value in vars(self).items() if name not in ("snapshots", "unsaved_frames")}
        stored |= dict(zip(Snapshot._fields, zip(*self.snapshots, strict=True), strict=True))
        stored["frame_count"] += len(frames)
        _write(folder / FRAMES, self.frame_count * kind.itemsize, frames.tobytes(), folder / CHECKPOINT, stored)
        self.frame_count += len(frames)
        self.unsaved_frames.clear()

    def frames(self, folder: Path) -> np.ndarray:
        """The saved frames, mapped and not read, with the fields of `frame_type`."""
        kind = self.frame_type
        return np.memmap(folder / FRAMES, kind, "r", shape=self.frame_count) if self.frame_count else np.empty(0, kind)


def has_begun(folder: Path) -> bool:
    """Whether `folder` has a tempered run to go on with."""
    return (folder / CHECKPOINT).exists() or (folder / PREPARATION).exists()


def load_checkpoint(folder: Path) -> Checkpoint | None:
    """That of the tempered run in `folder`, if it has one."""
    if not (folder / CHECKPOINT).exists():
        return None
    stored = read_arrays(folder / CHECKPOINT)
    stored.setdefault("temperatures", stored["temperature"])  # format 1 has only the thermostats'
    snapshots = [Snapshot(*row) for row in zip(*(stored.pop(name) for name in Snapshot._fields), strict=True)]
    checkpoint = Checkpoint(snapshots, windows=stored.pop("windows").tolist(), **stored)
    try:
        checkpoint.frames(folder)
    except (OSError, ValueError):
        raise InputError(f"{folder / FRAMES} is missing or cut short. Restore it, or choose another --out.") from None
    return checkpoint


@dataclass(eq=False)
class Trajectory:
    """The state of an unbiased trajectory, whose frames are an XTC file."""

    folder: Path
    number: int
    snapshot: Snapshot
    origin: str
    """The model or the frame that it started from."""
    equilibrated: bool = False
    steps: int = 0
    size: int = 0
    """The bytes of `path` that belong to this state. Any beyond them are left from a run that was killed."""
    unsaved_frames: bytes = b""

    @classmethod
    def load(cls, folder: Path, number: int) -> Self:
        stored = read_arrays(_trajectory_checkpoint(folder, number))
        return cls(folder, number, Snapshot(*map(stored.pop, Snapshot._fields)), **stored)

    @property
    def path(self) -> Path:
        return self.folder / f"trajectory_{self.number:04}.xtc"

    def save(self) -> None:
        size = self.size + len(self.unsaved_frames)
        stored = {"origin": self.origin, "equilibrated": self.equilibrated, "steps": self.steps, "size": size}
        checkpoint = _trajectory_checkpoint(self.folder, self.number)
        _write(self.path, self.size, self.unsaved_frames, checkpoint, self.snapshot._asdict() | stored)
        self.size, self.unsaved_frames = size, b""

    def trim(self) -> None:
        """Cut off what a killed run left beyond the checkpoint: half a frame makes the whole file unreadable."""
        if self.size or self.path.exists():
            write_from(self.path, self.size, b"")


def _trajectory_checkpoint(folder: Path, number: int) -> Path:
    return folder / STATE / f"trajectory_{number:04}.npz"


def _write(frames_file: Path, saved_size: int, frames: bytes, checkpoint_file: Path, state: dict[str, Any]) -> None:
    """Frames go first, so that the checkpoint on disk never counts one that is not there."""
    if frames:
        write_from(frames_file, saved_size, frames)
    write_arrays(checkpoint_file, **state)
