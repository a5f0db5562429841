"""What the time stamps of files say: how far apart frames are, and where one trajectory ends and another begins."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.trajectories.scanning import Scan
from emenda.units import format_time

_TOLERANCE = 0.01
_MOST_GAPS = 0.01
"""The share of frames that may follow a gap. More gaps than that are a changing spacing."""
_MOST_SHARED = 0.1
"""The share of a trajectory's frames that another may have too."""


class Timing(NamedTuple):
    spacing: float | None
    """In ps. None if the stamps are missing or uneven, or only count the frames."""
    breaks: Ints
    """The frames that do not follow from the one before: the clock restarts, repeats itself or skips ahead."""
    uneven: str = ""
    """Where the spacing changes, in words."""


def timing_of(times: Floats) -> Timing:
    """From one file's time stamps, in ps.

    >>> timing_of(np.array([2.0, 4, 6, 2, 4]))
    Timing(spacing=2.0, breaks=array([3]), uneven='')
    """
    steps, no_breaks = np.diff(times), np.empty(0, int)
    rounding = 2 * np.spacing(np.abs(times[1:]).astype(np.float32))  # stamps have single precision
    if not np.any(steps > 0):
        return Timing(None, no_breaks)
    usual = np.quantile(steps[steps > 0], 0.5, method="lower")
    is_even = np.abs(steps - usual) <= np.maximum(_TOLERANCE * usual, rounding)
    breaks, gaps = 1 + np.flatnonzero(~is_even), np.flatnonzero(~is_even & (steps > 0))
    if len(breaks) > len(times) / 2 or len(gaps) > max(1, _MOST_GAPS * len(times)) or np.any(np.diff(gaps) == 1):
        at = np.argmax(np.abs(steps - steps[0]) > np.maximum(_TOLERANCE * abs(steps[0]), rounding))
        change = f"{format_time(steps[0])} apart at first, but frame {at + 2} comes {format_time(steps[at])} later"
        restarts = 1 + np.flatnonzero(steps < 0)
        return Timing(None, restarts, change)
    # MDTraj, and programs built on it, number the frames 0, 1, 2 where they have no times.
    return Timing(None if usual == 1 else float(f"{steps[is_even].mean():.4g}"), breaks)


def common_spacing(spacings: Mapping[Path, float | None], given: float | None, notes: list[str]) -> float:
    """The ps between frames: as `given`, or else as all the files agree."""
    known = {step: path for path, step in spacings.items() if step}
    if len(known) > 1 and max(known) > (1 + _TOLERANCE) * min(known):
        both = " and ".join(f"{format_time(step)} apart in {known[step]}" for step in (min(known), max(known)))
        raise InputError(f"Frames are {both}. Write all trajectories with the same spacing.")
    if given is None:
        if unknown := [path for path, step in spacings.items() if step is None]:
            raise InputError(
                f"{unknown[0]} does not tell the time between its frames: its time stamps are missing, "
                "or only count 0, 1, 2. Pass --timestep, such as --timestep 200ps."
            )
        return min(known)
    if known and abs(min(known) / given - 1) > _TOLERANCE:
        notes.append(
            f"Time stamps put frames {format_time(min(known))} apart. --timestep {format_time(given)} is used."
        )
    return given


def unbroken_lengths(
    paths: Sequence[Path], scans: Sequence[Scan], is_spacing_given: bool, notes: list[str]
) -> tuple[Ints, list[float | None]]:
    """The lengths of the trajectories in the files, and each file's spacing. Uneven or repeated ones are refused."""
    names, fingerprints, spacings = [], [], []
    for path, scan in zip(paths, scans, strict=True):
        spacing, breaks, uneven = timing_of(scan.times)
        if uneven and not is_spacing_given:
            raise InputError(
                f"{path}: frames are {uneven}. Write it again with even spacing or, if the stamps are wrong, "
                "pass --timestep."
            )
        if uneven:
            notes.append(f"{path}: by the time stamps, frames are {uneven}. --timestep is used for all.")
        if len(breaks):
            notes.append(
                f"{path} is taken as {len(breaks) + 1} trajectories, since its clock restarts, repeats or skips, "
                f"first at frame {breaks[0] + 1}."
            )
        names += [f"{path} from frame {start + 1}" if len(breaks) else str(path) for start in (0, *breaks)]
        fingerprints += np.split(scan.fingerprints, breaks)
        spacings.append(spacing)
    if any(each.any() for each in fingerprints):  # discrete trajectories have none
        _refuse_repeats(names, fingerprints)
    return np.array([len(each) for each in fingerprints]), spacings


def _refuse_repeats(names: Sequence[str], fingerprints: Sequence[Ints]) -> None:
    """The same frames in two trajectories would count twice."""
    owners = np.repeat(np.arange(len(names)), [len(each) for each in fingerprints])
    _, first, place = np.unique(np.concatenate(fingerprints), return_index=True, return_inverse=True)
    earliest = owners[first[place]]
    repeated = np.bincount(owners[earliest != owners], minlength=len(names))
    for index, count in enumerate(repeated):
        if count > max(2, _MOST_SHARED * len(fingerprints[index])):
            other = names[earliest[(owners == index) & (earliest != index)][0]]
            raise InputError(
                f"{names[index]} repeats {count} frames of {other}, which would count twice. Leave one out."
            )
