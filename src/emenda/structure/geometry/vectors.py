"""Distances, angles and superposition. Points lie along the last axis, and angles are in radians."""

from typing import Any

import numpy as np

from emenda.arrays import Floats, Ints


def measure(xyz: Floats, atoms: Ints) -> Floats:
    """The distance, angle or dihedral of each row of two, three or four `atoms`, for (..., N, 3) coordinates."""
    points = [xyz[..., column, :] for column in atoms.T]
    if len(points) == 2:
        return np.linalg.norm(points[0] - points[1], axis=-1)
    return angle(*points) if len(points) == 3 else dihedral(*points)


def angle(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.arctan2(np.linalg.norm(np.cross(a - b, c - b), axis=-1), np.vecdot(a - b, c - b))


def dihedral(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    x, y = dihedral_components(*(np.moveaxis(bond, -1, 0) for bond in (b - a, c - b, d - c)))
    return np.arctan2(y, x)


def dihedral_components(first: Any, second: Any, third: Any) -> tuple[Any, Any]:
    """A multiple of the cosine and the sine, from the x, y and z of three bonds. Numba compiles it too."""
    (ax, ay, az), (bx, by, bz), (cx, cy, cz) = first, second, third
    nx, ny, nz = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
    x = (ay * bz - az * by) * nx + (az * bx - ax * bz) * ny + (ax * by - ay * bx) * nz
    return x, (ax * nx + ay * ny + az * nz) * np.sqrt(bx * bx + by * by + bz * bz)


def wrapped(radians: Floats) -> Floats:
    """The same angles, from -π to π."""
    return (radians + np.pi) % (2 * np.pi) - np.pi


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def even_directions(count: int) -> Floats:
    """(count, 3) Unit vectors on Fibonacci's spiral."""
    z, angle = np.linspace(-1, 1, 2 * count + 1)[1::2], np.pi * (3 - 5**0.5) * np.arange(count)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])


def axes(origin: Floats, along: Floats, beside: Floats) -> Floats:
    """Orthonormal axes as rows, (..., 3, 3): x points to `along`, and y to the side of `beside`."""
    x = unit(along - origin)
    z = unit(np.cross(x, beside - origin))
    return np.stack(np.broadcast_arrays(x, np.cross(z, x), z), axis=-2)


def place(a: Floats, b: Floats, c: Floats, length: float, bend: float, twist: Floats | float) -> Floats:
    """The point d at `length` from c, with the angle b-c-d `bend` and the dihedral a-b-c-d `twist`."""
    local = np.broadcast_arrays(np.cos(bend), np.sin(bend) * np.cos(twist), -np.sin(bend) * np.sin(twist))
    return c + length * np.einsum("...i,...ij->...j", np.stack(local, axis=-1), axes(c, b, a))


def superposition(mobile: Floats, target: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The rotation and shift for which `mobile @ rotation + shift` best fits `target`.

    Both are (..., N, 3), and broadcast. Points that are NaN in either have no say.
    """
    present = ~np.isnan(mobile[..., :1] + target[..., :1])
    w = present * (1.0 if weights is None else weights[..., None])
    w = w / np.maximum(w.sum(axis=-2, keepdims=True), 1e-300)
    mobile, target = np.nan_to_num(mobile), np.nan_to_num(target)
    origin, goal = (w * mobile).sum(axis=-2, keepdims=True), (w * target).sum(axis=-2, keepdims=True)
    u, _, vt = np.linalg.svd((w * (mobile - origin)).mT @ (target - goal))
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    rotation = u @ vt
    return rotation, goal - origin @ rotation


def superposed(mobile: Floats, target: Floats, on: Ints | slice = slice(None), weights: Floats | None = None) -> Floats:
    """All of `mobile`, moved so that its atoms `on` fit those of `target`."""
    rotation, shift = superposition(mobile[..., on, :], target[..., on, :], weights)
    return mobile @ rotation + shift


def rmsd(mobile: Floats, target: Floats) -> Floats:
    """After superposition, over the points that both have."""
    return np.sqrt(np.nanmean(((superposed(mobile, target) - target) ** 2).sum(axis=-1), axis=-1))


def core_superposed(mobile: Floats, target: Floats, on: Ints | slice = slice(None)) -> Floats:
    """As `superposed`, but the atoms that fit well have most say, so that a loose tail does not tilt the rest."""
    points, goal = mobile[..., on, :], target[..., on, :]
    rotation, shift = superposition(points, goal)
    for _ in range(8):
        squares = np.nan_to_num(((points @ rotation + shift - goal) ** 2).sum(axis=-1))
        rotation, shift = superposition(points, goal, 1 / (1 + squares / 2.0**2) ** 2)
    return mobile @ rotation + shift
