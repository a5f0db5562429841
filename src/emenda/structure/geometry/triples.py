"""Vectors as tuples of three numbers, for compiled loops: unlike small arrays, they cost no allocation."""

import math

from numba import njit

from emenda.arrays import Floats

Vector = tuple[float, float, float]

_small = njit(error_model="numpy")


@_small
def row(rows: Floats, index: int) -> Vector:
    return rows[index, 0], rows[index, 1], rows[index, 2]


@_small
def between(xyz: Floats, start: int, end: int) -> Vector:
    return xyz[end, 0] - xyz[start, 0], xyz[end, 1] - xyz[start, 1], xyz[end, 2] - xyz[start, 2]


@_small
def dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@_small
def cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@_small
def combined(a: float, u: Vector, b: float, v: Vector) -> Vector:
    """a·u + b·v"""
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


@_small
def normalised(u: Vector) -> tuple[Vector, float]:
    """The unit vector, and the length that `u` had."""
    length = max(math.sqrt(dot(u, u)), 1e-12)
    return (u[0] / length, u[1] / length, u[2] / length), length


@_small
def add(rows: Floats, atom: int, vector: Vector, scale: float) -> None:
    rows[atom, 0] += scale * vector[0]
    rows[atom, 1] += scale * vector[1]
    rows[atom, 2] += scale * vector[2]
