"""The one pass over the trajectories. What later stages need of each frame goes to disk, file by file."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.errors import InputError
from emenda.observables.forward import ForwardModel
from emenda.runs.atomic import read_arrays
from emenda.runs.executors import core_count, executor_for
from emenda.runs.progress import progress
from emenda.trajectories.disk import DiskArray
from emenda.trajectories.features import featuriser
from emenda.trajectories.files import Chunk, stored_length
from emenda.trajectories.reading import TrajectoryReader

_ROWS_PER_CHUNK = 5000
_WORTH_PROCESSES = 500e6  # bytes; fewer are read in the time that processes take to start
_WORTH_COUNTING = 30e6
_FINGERPRINT_ATOMS = 12


class Source(NamedTuple):
    """One file, and what is wanted of its frames."""

    path: Path
    reader: TrajectoryReader | None
    """None if it has no coordinates."""
    models: Sequence[ForwardModel]
    features: str | None
    frames: int | None = None
    """How many it must have. Without coordinates, this tells."""
    may_be_broken: bool = False
    """Whether frames with broken bonds are flagged, where otherwise they are refused."""


@dataclass(frozen=True)
class Scan:
    """What is kept of one file's frames."""

    features: DiskArray
    quantities: DiskArray
    """Those of the forward models, side by side."""
    times: Floats
    fingerprints: Ints
    """Equal for frames that have the same coordinates."""
    intact: Flags
    notes: list[str]


def scan_all(
    sources: Sequence[Source], columns: Mapping[str, Floats], scratch: Path, identity: str, scheduler: str | None = None
) -> list[Scan]:
    """Scans that a run with the same `identity` finished in `scratch` are used again.

    `columns` are the per-frame tables, over the frames of all the files in turn.
    """
    scratch.mkdir(exist_ok=True)
    names = (hashlib.sha256(f"{identity} {index}".encode()).hexdigest()[:20] for index in range(len(sources)))
    jobs = [(source, scratch.absolute() / name) for source, name in zip(sources, names, strict=True)]
    unread = [(source, stem) for source, stem in jobs if not _finished_scan(stem)]
    size = sum(source.path.stat().st_size for source, _ in unread)
    scans, start = [], 0
    with progress("Reading trajectories", size) as bar:
        # A file's rows of the per-frame tables are known only once all files before it have been read.
        if not columns and (scheduler or (size > _WORTH_PROCESSES and min(len(unread), core_count()) > 1)):
            with executor_for(len(unread), scheduler=scheduler) as executor:
                running = {
                    executor.submit(_write_scan, source._replace(path=source.path.absolute()), stem, {}): source
                    for source, stem in unread
                }
                for future in as_completed(running):
                    future.result()
                    bar.advance(running[future].path.stat().st_size)
        for source, stem in jobs:
            rows = {label: column[start:] for label, column in columns.items()}
            scans.append(_finished_scan(stem) or _write_scan(source, stem, rows, bar.advance))
            count = len(scans[-1].times)
            start += count
            if source.frames not in (None, count):
                raise InputError(f"{source.path} has {count} frames, but its --assignments has {source.frames}.")
    for label, column in columns.items():
        if len(column) != start:
            raise _wrong_length(label, f"{len(column)} rows, but the trajectories have {start} frames")
    return scans


def _finished_scan(stem: Path) -> Scan | None:
    """The scan, if all of it reached the disk."""
    try:
        stored = read_arrays(stem.with_suffix(".npz"))
        features, quantities = (
            DiskArray.of(stem.with_suffix(f".{name}"), len(stored["times"]), stored[name])
            for name in ("features", "quantities")
        )
    except (OSError, ValueError):
        return None
    return Scan(
        features, quantities, stored["times"], stored["fingerprints"], stored["intact"], stored["notes"].tolist()
    )


def _write_scan(
    source: Source, stem: Path, columns: Mapping[str, Floats], advance: Callable[[float], None] = lambda _: None
) -> Scan:
    path, reader, done = source.path, source.reader, 0
    notes: list[str] = []
    times, fingerprints, flags = [], [], []
    featurise = featuriser(reader.structure, source.features) if reader and source.features else None
    size = path.stat().st_size
    expected = stored_length(path) if reader and size > _WORTH_COUNTING else None
    chunks = reader.stream(path, notes) if reader else _no_coordinates(source.frames or 0)
    with (
        stem.with_suffix(".features").open("wb") as features_file,
        stem.with_suffix(".quantities").open("wb") as quantities_file,
    ):
        for xyz, _, stamps in chunks:
            rows = {label: column[done : done + len(xyz)] for label, column in columns.items()}
            if short := [label for label, column in rows.items() if len(column) < len(xyz)]:
                raise _wrong_length(short[0], "fewer rows than the trajectories have frames")
            intact = reader.are_intact(xyz) if reader else np.ones(len(xyz), bool)
            if reader:
                xyz[~intact] = reader.structure.xyz
            features = featurise(xyz) if featurise else np.empty((len(xyz), 0), np.float32)
            quantities = np.hstack([model.quantities(xyz, rows) for model in source.models])
            intact &= np.isfinite(features.sum(axis=1) + quantities.sum(axis=1))
            if not (source.may_be_broken or intact.all()):
                raise broken_frame(path, done + int(np.argmin(intact)), "Cut the file before that frame.")
            features[~intact] = quantities[~intact] = 0
            DiskArray.append(features_file, features)
            DiskArray.append(quantities_file, quantities)
            times.append(stamps)
            fingerprints.append(_fingerprints(xyz))
            flags.append(intact)
            done += len(xyz)
            advance(size * len(xyz) / expected if expected else 0)
    advance(0 if expected else size)
    np.savez(
        stem.with_suffix(".npz"),
        features=features.shape[1],
        quantities=quantities.shape[1],
        times=np.concatenate(times),
        fingerprints=np.concatenate(fingerprints),
        intact=np.concatenate(flags),
        notes=np.array(notes, str),
    )
    scan = _finished_scan(stem)
    assert scan
    return scan


def broken_frame(path: Path, index: int, remedy: str) -> InputError:
    return InputError(
        f"{path}, frame {index + 1}: bonds are broken, or atoms coincide or have no position. The simulation has "
        f"exploded there, or the file lacks the box that cuts its molecules. {remedy}"
    )


def _fingerprints(xyz: Floats) -> Ints:
    """From a few atoms, rounded as XTC rounds them, so that a copy in another format is known too."""
    some = xyz[:, :: max(1, xyz.shape[1] // _FINGERPRINT_ATOMS)].reshape(len(xyz), -1 if xyz.size else 0)
    return np.rint(100 * some).astype(np.int64) @ np.random.default_rng(0).integers(1 << 40, size=some.shape[1])


def _no_coordinates(frames: int) -> Iterator[Chunk]:
    for start in range(0, frames, _ROWS_PER_CHUNK):
        count = min(_ROWS_PER_CHUNK, frames - start)
        yield Chunk(np.empty((count, 0, 3), np.float32), None, np.full(count, np.nan))


def _wrong_length(label: str, how: str) -> InputError:
    return InputError(f"--per-frame: the column '{label}' has {how}. It needs one row for each frame, in their order.")
