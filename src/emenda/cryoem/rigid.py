"""Rigid bodies in a map: how well one lies there, and the nearest pose in which it lies better."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.maps import DensityMap

_SHARPEST_USED = 7.0  # Å. All lengths here grow in proportion in a map that is blurrier.
_SPACING = 1.4
_COARSE, _FINE = (1.9, 4.5), (0.8, 3.0)  # Å: the widths of the two Gaussians whose difference is a contrast
_NEIGHBOURHOOD = 6.0
_FAINTEST = 0.4  # of the contrast within molecules. What is fainter is not scaled up further, as it is noise.
_STEPS = 30
_OCCUPIED_CONTRAST = -1.0


class Poses(NamedTuple):
    """Each moves (N, 3) points to `xyz @ rotation + shift`. One that is a reflection places their mirror image."""

    rotations: Floats
    """(P, 3, 3)"""
    shifts: Floats
    """(P, 3)"""

    @classmethod
    def unmoved(cls) -> "Poses":
        return cls(np.eye(3)[None], np.zeros((1, 3)))

    @classmethod
    def about(cls, pivot: Floats, rotations: Floats, to: Floats | None = None) -> "Poses":
        """Those that turn about the point `pivot`, and then take it `to` some places."""
        return cls(rotations, (pivot if to is None else to) - pivot @ rotations)

    @property
    def is_mirrored(self) -> Flags:
        return np.linalg.det(self.rotations) < 0

    def of(self, xyz: Floats) -> Floats:
        """(P, N, 3)"""
        return xyz @ self.rotations + self.shifts[:, None]

    def moves(self, xyz: Floats) -> Floats:
        """(P,) How far each takes the points, as RMSD."""
        return np.sqrt(((self.of(xyz) - xyz) ** 2).sum(axis=-1).mean(axis=-1))

    def where(self, chosen: Flags | Ints | slice | list[int]) -> "Poses":
        return Poses(self.rotations[chosen], self.shifts[chosen])

    def joined(self, *others: "Poses") -> "Poses":
        return Poses(*(np.concatenate(parts) for parts in zip(self, *others, strict=True)))


class Body(NamedTuple):
    xyz: Floats
    """(N, 3)"""
    weights: Floats
    """(N,) How far each atom is trusted to be where it should, within the body."""

    @property
    def centre(self) -> Floats:
        return np.average(self.xyz, axis=0, weights=self.weights)

    def where(self, chosen: Flags | Ints) -> "Body":
        return Body(self.xyz[chosen], self.weights[chosen])

    def thinned(self, count: int) -> "Body":
        """At most `count` of its atoms, evenly along the chain."""
        return self.where(np.unique(np.linspace(0, len(self.xyz) - 1, count).astype(int)))


@dataclass(frozen=True, eq=False)
class Contrast:
    """A map less its own blur, in units of its local variation.

    The mean contrast at a body's atoms is its score. That of a neighbour's or a micelle's density is about 0, however
    strong the density, unless the body matches its detail.
    """

    coarse: DensityMap
    """Shows helices and sheets, and draws a body from several Å away."""
    fine: DensityMap
    """Shows strands and the path of the chain, and tells a right pose from a near miss."""
    is_inside: Flags
    """At each node, whether it is within a molecule."""

    @classmethod
    def of(cls, density: DensityMap) -> "Contrast":
        """`density` has about the spacing that `search_spacing` gives."""
        scale = search_scale(density.resolution)
        is_inside = molecules_in(density)
        coarse, fine = (_contrast(density, widths, scale, is_inside) for widths in (_COARSE, _FINE))
        return cls(coarse, fine, is_inside)

    @property
    def scale(self) -> float:
        return search_scale(self.fine.resolution)

    def scores(self, body: Body, poses: Poses) -> Floats:
        """(P,)"""
        return climb(self.fine, body, poses, steps=0)[1]

    def cropped(self, xyz: Floats, margin: float) -> "Contrast":
        coarse, fine = self.coarse.cropped(xyz, margin), self.fine.cropped(xyz, margin)
        return Contrast(coarse, fine, self.is_inside[self.fine.box(xyz, margin)])

    def without(self, xyz: Floats) -> "Contrast":
        """With the room that (N, 3) atoms take up made repellent."""
        if not len(xyz):
            return self
        atoms_per_node = 0.055 * self.fine.spacing**3  # within a protein
        taken = np.minimum(self.fine.spread(xyz).smoothed(1.2 * self.scale).values / atoms_per_node, 1)
        coarse, fine = (
            grid.holding(grid.values + taken * (_OCCUPIED_CONTRAST - grid.values)) for grid in (self.coarse, self.fine)
        )
        return Contrast(coarse, fine, self.is_inside & (taken < 0.8))

    def nearest(self, body: Body, poses: Poses) -> tuple[Poses, Floats]:
        """For each pose, the best that lies near it, and (P,) their scores."""
        # The coarse map can lead a body that is already right astray, so the fine one gets its own try.
        both, scores = climb(self.fine, body, poses.joined(climb(self.coarse, body, poses)[0]), 2 * _STEPS)
        count = len(poses.shifts)
        best = np.arange(count) + count * scores.reshape(2, count).argmax(axis=0)
        return both.where(best), scores[best]


def search_scale(resolution: float) -> float:
    """1 for a sharp map, and more for a blurred one."""
    return max(resolution / _SHARPEST_USED, 1)


def search_spacing(resolution: float) -> float:
    """Of the grid on which rigid bodies are placed, in Å."""
    return _SPACING * search_scale(resolution)


def molecules_in(density: DensityMap) -> Flags:
    """At each node, whether the blurred map has at least half of the level that is usual within its molecules."""
    envelope = density.smoothed(_COARSE[1] * search_scale(density.resolution)).values
    levels = np.maximum(envelope.ravel()[:: envelope.size // 10**5 + 1], 0).astype(float) + 1e-12
    return envelope > 0.5 * np.quantile(levels, 0.5, weights=levels**2, method="inverted_cdf")


@cache
def even_rotations(count: int) -> Floats:
    """(count, 3, 3) Spread evenly over all orientations, on Alexa's super-Fibonacci spiral."""
    place = np.arange(count) + 0.5
    inner, outer = np.sqrt(place / count), np.sqrt(1 - place / count)
    alpha, beta = 2 * np.pi * place / np.sqrt(2), 2 * np.pi * place / 1.533751168755204
    quaternions = [inner * np.sin(alpha), inner * np.cos(alpha), outer * np.sin(beta), outer * np.cos(beta)]
    return Rotation.from_quat(np.column_stack(quaternions)).as_matrix()


def climb(grid: DensityMap, body: Body, poses: Poses, steps: int = _STEPS) -> tuple[Poses, Floats]:
    """Each pose after so many steps up the mean value of `grid` at the body's atoms, and (P,) those means."""
    centre = body.centre
    arms = np.ascontiguousarray((body.xyz - centre) / grid.spacing, np.float32)
    rotations = np.array(poses.rotations, float, order="C")
    places = (centre @ rotations + poses.shifts - grid.origin) / grid.spacing
    weights = (body.weights / body.weights.sum()).astype(np.float32)
    means = _climb(np.ascontiguousarray(grid.values, np.float32), arms, weights, rotations, places, steps)
    return Poses.about(centre, rotations, grid.origin + places * grid.spacing), means


def _contrast(density: DensityMap, widths: tuple[float, float], scale: float, is_inside: Flags) -> DensityMap:
    narrow, wide = (density.smoothed(scale * width).values for width in widths)
    detail = narrow - wide
    variance = density.holding(detail**2).smoothed(_NEIGHBOURHOOD * scale).values
    floor = _FAINTEST**2 * variance[is_inside].mean() if is_inside.any() else 0
    return density.holding(detail / np.sqrt(variance + np.float32(floor + 1e-30)))


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _climb(grid: Floats, arms: Floats, weights: Floats, rotations: Floats, places: Floats, steps: int) -> Floats:
    """Steepest ascent, in units of the grid, with a step that grows while it succeeds. The poses change in place."""
    means, inertia = np.zeros(len(places)), 1e-6
    for atom in range(len(arms)):
        inertia += 2 / 3 * weights[atom] * (arms[atom, 0] ** 2 + arms[atom, 1] ** 2 + arms[atom, 2] ** 2)
    slope, next_slope, next_rotation, next_place = np.zeros(6), np.zeros(6), np.zeros((3, 3)), np.zeros(3)
    for pose in range(len(places)):
        rotation, place, length = rotations[pose], places[pose], 0.7
        means[pose] = _mean_at(grid, arms, weights, rotation, place, slope)
        for _ in range(steps):
            force = slope[0] ** 2 + slope[1] ** 2 + slope[2] ** 2
            rate = length / np.sqrt(force + (slope[3] ** 2 + slope[4] ** 2 + slope[5] ** 2) / inertia + 1e-20)
            _turn(
                rotation, rate * slope[3] / inertia, rate * slope[4] / inertia, rate * slope[5] / inertia, next_rotation
            )
            for axis in range(3):
                next_place[axis] = place[axis] + rate * slope[axis]
            mean = _mean_at(grid, arms, weights, next_rotation, next_place, next_slope)
            if mean > means[pose]:
                means[pose], length = mean, min(1.3 * length, 1.5)
                slope, next_slope = next_slope, slope
                for axis in range(3):
                    place[axis] = next_place[axis]
                    for row in range(3):
                        rotation[row, axis] = next_rotation[row, axis]
            elif (length := 0.4 * length) < 0.02:
                break
    return means


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _turn(rotation: Floats, x: float, y: float, z: float, out: Floats) -> None:
    """Its rows, turned about the small vector (x, y, z) by Cayley's formula, which keeps them orthonormal."""
    factor = 1 / (1 + (x * x + y * y + z * z) / 4)
    for row in range(3):
        a, b, c = rotation[row, 0], rotation[row, 1], rotation[row, 2]
        u, v, w = y * c - z * b, z * a - x * c, x * b - y * a
        out[row, 0] = a + factor * (u + (y * w - z * v) / 2)
        out[row, 1] = b + factor * (v + (z * u - x * w) / 2)
        out[row, 2] = c + factor * (w + (x * v - y * u) / 2)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _mean_at(grid: Floats, arms: Floats, weights: Floats, turn: Floats, place: Floats, slope: Floats) -> float:
    """By trilinear interpolation, with 0 outside the grid. `slope` gets the force and the torque."""
    mean = fx = fy = fz = tx = ty = tz = 0.0
    for atom in range(len(arms)):
        a, b, c, weight = arms[atom, 0], arms[atom, 1], arms[atom, 2], weights[atom]
        ax = a * turn[0, 0] + b * turn[1, 0] + c * turn[2, 0]
        ay = a * turn[0, 1] + b * turn[1, 1] + c * turn[2, 1]
        az = a * turn[0, 2] + b * turn[1, 2] + c * turn[2, 2]
        x, y, z = ax + place[0], ay + place[1], az + place[2]
        if not (0 <= x < grid.shape[0] - 1 and 0 <= y < grid.shape[1] - 1 and 0 <= z < grid.shape[2] - 1):
            continue
        i, j, k = np.uint32(x), np.uint32(y), np.uint32(z)
        x, y, z = x - i, y - j, z - k
        d00, d01 = grid[i, j, k + 1] - grid[i, j, k], grid[i, j + 1, k + 1] - grid[i, j + 1, k]
        d10, d11 = grid[i + 1, j, k + 1] - grid[i + 1, j, k], grid[i + 1, j + 1, k + 1] - grid[i + 1, j + 1, k]
        v00, v01 = grid[i, j, k] + z * d00, grid[i, j + 1, k] + z * d01
        v10, v11 = grid[i + 1, j, k] + z * d10, grid[i + 1, j + 1, k] + z * d11
        v0, v1 = v00 + y * (v01 - v00), v10 + y * (v11 - v10)
        gx, gy = weight * (v1 - v0), weight * ((1 - x) * (v01 - v00) + x * (v11 - v10))
        gz = weight * ((1 - x) * (d00 + y * (d01 - d00)) + x * (d10 + y * (d11 - d10)))
        mean += weight * (v0 + x * (v1 - v0))
        fx, fy, fz = fx + gx, fy + gy, fz + gz
        tx, ty, tz = tx + ay * gz - az * gy, ty + az * gx - ax * gz, tz + ax * gy - ay * gx
    slope[0], slope[1], slope[2], slope[3], slope[4], slope[5] = fx, fy, fz, tx, ty, tz
    return mean
