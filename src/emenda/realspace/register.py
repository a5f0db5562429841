"""The register of a sequence along a trace: by dynamic programming on how well each side chain fits at each place."""

import numpy as np
from scipy import ndimage

from emenda.arrays import Flags, Floats, Ints

_MOST_SHIFT = 12
# In standard deviations of the costs.
_OPENING, _EXTENDING, _OVERHANG, _NOISE = (1.0, 3.0), 0.3, 0.5, 0.2
_SEAM = 2  # residues on either side of a tear


def likely_shifts(costs: Floats, misfits: Floats, free_ends: tuple[bool, bool], rng: np.random.Generator) -> Ints:
    """(n,) One good threading, drawn at random: for each residue, how many places further along the trace it belongs.

    `costs` is (n, n), for each residue at each place. A tear is cheap where the (n,) `misfits` are large.
    """
    costs = costs - costs.mean(axis=0)
    costs = costs - costs.mean(axis=1, keepdims=True)
    costs = costs / (costs.std() + 1e-9) + rng.normal(0, _NOISE, costs.shape)
    return thread(costs, rng.uniform(*_OPENING) * np.median(misfits) / misfits, free_ends)


def thread(costs: Floats, opening: Floats, free_ends: tuple[bool, bool]) -> Ints:
    """(n,) The shifts of least cost, where a tear at each place costs `opening`. An end that is not free stays."""
    count, shifts = len(costs), np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    places = np.arange(count)[:, None] + shifts
    inside, places = (places >= 0) & (places < count), places.clip(0, count - 1)
    own = np.where(inside, np.take_along_axis(costs, places, axis=1), _OVERHANG)
    jumps, held = np.abs(shifts[:, None] - shifts), np.where(shifts, np.inf, 0)
    best, sources = own[0] + (_EXTENDING * np.maximum(shifts, 0) if free_ends[0] else held), []
    for residue in range(1, count):
        options = best + (jumps > 0) * opening[places[residue], None] + _EXTENDING * jumps
        sources.append(options.argmin(axis=1))
        best = options.min(axis=1) + own[residue]
    path = [np.argmin(best + (_EXTENDING * np.maximum(-shifts, 0) if free_ends[1] else held))]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return shifts[path[::-1]]


def seams(shifts: Ints) -> list[Ints]:
    """The stretches that must be built again after these shifts: about each tear, and beyond the trace."""
    places = np.arange(len(shifts)) + shifts
    is_torn = (shifts != 0) & ((places < _SEAM) | (places >= len(shifts) - _SEAM))
    for at, jump in enumerate(np.diff(shifts, prepend=shifts[0])):
        if jump:
            # A gap in the trace must be bridged, and residues that lie on each other need more room still.
            extra = jump // 2 if jump > 0 else 2 * (-jump // 2)
            width = _SEAM + 1 + extra
            is_torn[max(at - width, 0) : at + width] = True
    return stretches(is_torn)


def stretches(flags: Flags) -> list[Ints]:
    """The places of each unbroken row of flags."""
    return [np.arange(found.start, found.stop) for (found,) in ndimage.find_objects(ndimage.label(flags)[0])]
