"""The scattering of a molecule, its displaced water and its hydration layer, averaged over orientations.

The amplitude along one direction of q is the Fourier transform of the density's projection on that direction. So
the cost grows with the number of atoms, where Debye's sum grows with its square.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.saxs.form_factors import Group, displaced, in_vacuum

PAIRS = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)]
"""The six terms of an intensity, as products of the amplitudes of 0: the atoms, 1: displaced water and 2: the layer."""
_LAYER = (2.5, 3.3, 4.6, 5.6)
"""In Å from the nearest heavy atom: where the layer's density begins to rise, is full, begins to fall, and is gone."""
_CELL = 2.5  # Å
_BIN = 0.6  # over the largest q
_FEWEST_DIRECTIONS, _MOST_DIRECTIONS = 128, 600


class Scatterer:
    """For conformations of atoms of these `groups`, whose radius of gyration is about `size` Å, at each `q` in 1/Å."""

    def __init__(self, groups: Sequence[Group], q: Floats, size: float) -> None:
        distinct = sorted(set(groups))
        places = {group: place for place, group in enumerate(distinct)}
        self._types, self._q, self._bin = np.array([places[group] for group in groups]), q, _BIN / q.max()
        self._directions = _hemisphere(int(np.clip(2 * (q.max() * size) ** 2, _FEWEST_DIRECTIONS, _MOST_DIRECTIONS)))
        # A few smooth functions of q span all the groups' form factors, so few transforms serve them all.
        factors = np.hstack([in_vacuum(distinct, q), displaced(distinct, q)])
        mixing = np.linalg.svd(factors, full_matrices=False)[0][:, :5].T
        self._mixing = np.zeros((len(mixing) + 1, len(distinct) + 1), np.float32)
        self._mixing[:-1, :-1], self._mixing[-1, -1] = mixing, 1
        self._factors = np.zeros((3, len(self._mixing), len(q)), np.float32)
        self._factors[:2, :-1] = np.hsplit(mixing @ factors, 2)
        self._factors[2, -1] = _CELL**3
        self._waves = np.empty((0, 2 * len(q)), np.float32)

    def terms(self, xyz: Floats) -> Floats:
        """(frames, 6, q) for frames (frames, atoms, 3): see `PAIRS`. The layer has one electron per Å³."""
        terms = np.empty((len(xyz), 6, len(self._q)), np.float32)
        for row, frame in enumerate(xyz):
            atoms = _upright(frame)[0]
            terms[row] = _mean_products(self._transforms(*self._points(atoms, *_hydration_layer(atoms))), self._factors)
        return terms

    def differentiable(self, near: Floats) -> Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]:
        """For one frame like `near`: its `terms`, and a function from the slopes by those to its (atoms, 3) gradient.

        Each cell of the hydration layer moves with the atom that is nearest to it in `near`.
        """
        upright, axes = _upright(near)
        cells, densities = _hydration_layer(upright)
        owners = KDTree(upright).query(cells)[1]
        offsets, owner_of_point = cells - upright[owners], np.append(np.arange(len(near)), owners)

        def scatter(xyz: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
            atoms = ((xyz - xyz.mean(axis=0)) @ axes).astype(np.float32)
            points = self._points(atoms, atoms[owners] + offsets, densities)
            transforms = self._transforms(*points)

            def backward(slopes: Floats) -> Floats:
                by_projection = self._projection_slopes(transforms, slopes, _bin_count(points[0]))
                by_point = _point_slopes(*points, self._directions, by_projection) / self._bin
                return np.column_stack([np.bincount(owner_of_point, along) for along in by_point]) @ axes.T

            return _mean_products(transforms, self._factors), backward

        return scatter

    def _points(self, atoms: Floats, cells: Floats, densities: Floats) -> tuple[Floats, Ints, Floats]:
        """The atoms and then the layer's cells: their places (3, points) in units of a bin, types and weights."""
        points = np.ascontiguousarray(np.hstack([atoms.T, cells.T]) / np.float32(self._bin))
        types = np.concatenate([self._types, np.full(len(cells), self._mixing.shape[1] - 1)])
        return points, types, np.concatenate([np.ones(len(atoms), np.float32), densities])

    def _transforms(self, points: Floats, types: Ints, weights: Floats) -> Floats:
        """(channels, 2·directions, q)"""
        bins = _bin_count(points)
        projections = _projections(points, types, weights, self._directions, self._mixing.shape[1], bins)
        mixed = (self._mixing @ projections.reshape(len(projections), -1)).reshape(-1, bins)
        return (mixed @ self._waves_for(bins)).reshape(len(self._mixing), -1, len(self._q))

    def _projection_slopes(self, transforms: Floats, slopes: Floats, bins: int) -> Floats:
        """(types, directions, bins) The chain rule from the (6, q) terms back through `_transforms`."""
        by_parts = np.zeros((3, 3, len(self._q)), np.float32)
        for (a, b), slope in zip(PAIRS, slopes / len(self._directions), strict=True):
            by_parts[a, b] += slope
            by_parts[b, a] += slope
        by_channels = np.einsum("acq,abq,bdq->qcd", self._factors, by_parts, self._factors)
        by_transform = (by_channels @ np.ascontiguousarray(transforms.transpose(2, 0, 1))).transpose(1, 2, 0)
        by_mixed = by_transform.reshape(-1, 2 * len(self._q)) @ self._waves_for(bins).T
        return (self._mixing.T @ by_mixed.reshape(len(self._mixing), -1)).reshape(-1, len(self._directions), bins)

    def _waves_for(self, bins: int) -> Floats:
        """(bins, 2·q) Cosines and sines, which also undo the blur of sharing each point between two bins."""
        if bins > len(self._waves):
            phases = np.outer(np.arange(2 * bins), self._q * self._bin)
            blur = np.sinc(self._q * self._bin / (2 * np.pi)) ** 2
            self._waves = np.hstack([np.cos(phases) / blur, np.sin(phases) / blur]).astype(np.float32)
        return self._waves[:bins]


def _hemisphere(count: int) -> Floats:
    """Evenly spread directions. The opposite ones scatter alike."""
    heights, turns = (np.arange(count) + 0.5) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights]).astype(np.float32)


def _upright(xyz: Floats) -> tuple[Floats, Floats]:
    """On its principal axes, which are given too, so that how a frame happens to lie makes no difference."""
    centred = xyz - xyz.mean(axis=0, dtype=float)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    turned = centred @ axes
    signs = np.where(np.einsum("ij,ij,ij->j", turned, turned, turned) < 0, -1, 1)
    return (turned * signs).astype(np.float32), axes * signs


def _bin_count(points: Floats) -> int:
    """Enough for the projections of points (3, points) on any direction. The origin lies at bin count/2 - 1."""
    return 2 * int(np.sqrt(np.einsum("ip,ip->p", points, points).max())) + 4


@njit(cache=True, fastmath=True)
def _hydration_layer(atoms: Floats) -> tuple[Floats, Floats]:
    """The centres (cells, 3) of the grid's cells that lie in the layer, and how full each is."""
    rise, full, fall, gone = _LAYER
    span = int(2 * gone / _CELL) + 1
    half = [int((np.abs(atoms[:, axis]).max() + gone) / _CELL) + 2 for axis in range(3)]
    nearest = np.full((2 * half[0] + 1, 2 * half[1] + 1, 2 * half[2] + 1), gone**2, np.float32)
    first, squares = np.empty(3, np.uintp), np.empty((3, span), np.float32)
    for atom in range(len(atoms)):
        for axis in range(3):
            start = int(np.ceil((atoms[atom, axis] - gone) / _CELL))
            first[axis] = start + half[axis]
            for step in range(span):
                squares[axis, step] = ((start + step) * _CELL - atoms[atom, axis]) ** 2
        for i in range(span):
            for j in range(span):
                across = squares[0, i] + squares[1, j]
                x, y = first[0] + np.uintp(i), first[1] + np.uintp(j)
                for k in range(span):
                    z = first[2] + np.uintp(k)
                    nearest[x, y, z] = min(nearest[x, y, z], across + squares[2, k])
    cells, densities, count = np.empty((nearest.size, 3), np.float32), np.empty(nearest.size, np.float32), 0
    for (i, j, k), square in np.ndenumerate(nearest):
        if rise**2 < square < np.float32(gone**2):
            distance = np.sqrt(square)
            cells[count] = (i - half[0]) * _CELL, (j - half[1]) * _CELL, (k - half[2]) * _CELL
            densities[count] = min((distance - rise) / (full - rise), 1, (gone - distance) / (gone - fall))
            count += 1
    return cells[:count], densities[:count]


@njit(cache=True, fastmath=True)
def _projections(
    points: Floats, types: Ints, weights: Floats, directions: Floats, type_count: int, bins: int
) -> Floats:
    """(types, directions, bins) for points (3, points) in units of a bin. Each is shared between the two nearest."""
    x, y, z = points[0], points[1], points[2]
    middle = np.float32(bins // 2 - 1)
    result, starts = np.empty((type_count, len(directions), bins), np.float32), (types * bins).astype(np.int32)
    places, shares = np.empty(len(x), np.uint32), np.empty(len(x), np.float32)
    # A complex number holds a bin's weight and the part of it that goes to the next, so that one addition does both.
    sums, parts = np.empty(type_count * bins, np.complex64), np.empty(len(x), np.complex64)
    for d in range(len(directions)):
        u, v, w = directions[d]
        for p in range(len(x)):  # this loop runs on vectors
            along = u * x[p] + v * y[p] + w * z[p] + middle
            below = np.int32(along)
            places[p], shares[p] = starts[p] + below, along - np.float32(below)
            parts[p] = complex(weights[p], weights[p] * shares[p])
        sums[:] = 0
        for p in range(len(x)):
            sums[places[p]] += parts[p]
        for t in range(type_count):
            own, row = sums[t * bins : (t + 1) * bins], result[t, d]
            row[0] = own[0].real - own[0].imag
            for b in range(1, bins):
                row[b] = own[b].real - own[b].imag + own[b - 1].imag
    return result


@njit(cache=True, fastmath=True)
def _point_slopes(points: Floats, types: Ints, weights: Floats, directions: Floats, slopes: Floats) -> Floats:
    """(3, points) The chain rule back through `_projections`, from the `slopes` by its result."""
    result, middle = np.zeros_like(points), np.float32(slopes.shape[2] // 2 - 1)
    for d in range(len(directions)):
        u, v, w = directions[d]
        for p in range(points.shape[1]):
            along = u * points[0, p] + v * points[1, p] + w * points[2, p] + middle
            below, kind = np.uint32(along), np.uint32(types[p])
            rise = weights[p] * (slopes[kind, d, below + np.uint32(1)] - slopes[kind, d, below])
            result[0, p] += rise * u
            result[1, p] += rise * v
            result[2, p] += rise * w
    return result


@njit(cache=True, fastmath=True)
def _mean_products(transforms: Floats, factors: Floats) -> Floats:
    """(6, q) from transforms (channels, 2·directions, q), real and imaginary in turn, and factors (3, channels, q)."""
    channels, rows, count = transforms.shape
    result, amplitudes = np.zeros((6, count)), np.empty((3, count), np.float32)
    for row in range(rows):
        amplitudes[:] = 0
        for part in range(3):
            for channel in range(channels):
                for q in range(count):
                    amplitudes[part, q] += factors[part, channel, q] * transforms[channel, row, q]
        for term, (a, b) in enumerate(((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))):
            for q in range(count):
                result[term, q] += np.float64(amplitudes[a, q]) * amplitudes[b, q]
    return result / (rows / 2)
