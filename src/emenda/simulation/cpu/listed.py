"""Terms that list their atoms: the force field's bonded terms, the restraint, tethers and maps.

Each kernel takes (xyz, forces, atoms, parameters, scale), adds `scale` times the terms' forces to `forces`, and gives
`scale` times their energy. A row of `parameters` holds the values that the kernel's docstring names, in that order.
"""

import math
from typing import Any

import numba
import numpy as np

from emenda.arrays import Floats, Ints
from emenda.simulation.cpu.simd import add_at, cross, dot, inlined, kernel, point, point_at

HARMONIC, SCALED_PAIR, CONTACT, WELL, REPULSION, SCREENED = range(6)
FOURIER, STIFF = range(2)


@kernel
def distance_terms(form: int, xyz: Floats, forces: Floats, atoms: Ints, parameters: Floats, scale: float) -> float:
    """Terms of one `form`, whose parameters `_of_distance` names."""
    energy = 0.0
    for term in range(len(atoms)):
        apart = point_at(xyz, atoms[term, 0]) - point_at(xyz, atoms[term, 1])
        r = math.sqrt(dot(apart, apart))
        value, slope = _of_distance(form, r, parameters[term])
        energy += value
        add_at(forces, atoms[term, 0], -scale * slope / r * apart)
        add_at(forces, atoms[term, 1], scale * slope / r * apart)
    return scale * energy


@inlined
def _of_distance(form: int, r: float, parameters: Floats) -> tuple[float, float]:
    """The energy and its derivative."""
    if form == HARMONIC:
        length, k = parameters[0], parameters[1]
        return k * (r - length) ** 2 / 2, k * (r - length)
    if form == SCALED_PAIR:
        coulomb, s6, depth = parameters[0] / r, (parameters[1] / r) ** 6, 4 * parameters[2]
        return coulomb + depth * s6 * (s6 - 1), -(coulomb + depth * s6 * (12 * s6 - 6)) / r
    if form == CONTACT:
        s6, k = (parameters[0] / r) ** 6, parameters[1]
        return k * s6 * (s6 - 2), -12 * k * s6 * (s6 - 1) / r
    if form == WELL:
        centre, k, width = parameters[0], parameters[1], parameters[2]
        value = -k * math.exp(-(((r - centre) / width) ** 2) / 2)
        return value, -value * (r - centre) / width**2
    if form == REPULSION:
        c12, cutoff = parameters[0], parameters[1]
        value = c12 / r**12 if r <= cutoff else 0.0
        return value, -12 * value / r
    product, alpha = parameters[0], parameters[1]  # SCREENED takes back what reciprocal space gave an excluded pair
    value = -product * math.erf(alpha * r) / r
    return value, -(value + product * 2 * alpha / math.sqrt(math.pi) * math.exp(-((alpha * r) ** 2))) / r


@kernel
def angle_terms(xyz: Floats, forces: Floats, atoms: Ints, parameters: Floats, scale: float) -> float:
    """k (θ - θ₀)² / 2, from θ₀ and k."""
    energy = 0.0
    for term in range(len(atoms)):
        middle = point_at(xyz, atoms[term, 1])
        u, v = point_at(xyz, atoms[term, 0]) - middle, point_at(xyz, atoms[term, 2]) - middle
        inverse_uu, inverse_vv = 1 / dot(u, u), 1 / dot(v, v)
        inverse_uv = math.sqrt(inverse_uu * inverse_vv)
        cosine = min(max(dot(u, v) * inverse_uv, -1.0), 1.0)
        off, k = math.acos(cosine) - parameters[term, 0], parameters[term, 1]
        energy += k * off * off / 2
        pull = scale * k * off / math.sqrt(max(1 - cosine * cosine, 1e-12))
        on_first = pull * (inverse_uv * v - cosine * inverse_uu * u)
        on_last = pull * (inverse_uv * u - cosine * inverse_vv * v)
        add_at(forces, atoms[term, 0], on_first)
        add_at(forces, atoms[term, 1], -1 * (on_first + on_last))
        add_at(forces, atoms[term, 2], on_last)
    return scale * energy


@kernel
def dihedral_terms(form: int, xyz: Floats, forces: Floats, atoms: Ints, parameters: Floats, scale: float) -> float:
    """Terms of one `form`, whose parameters `_of_dihedral` names."""
    energy = 0.0
    for term in range(len(atoms)):
        cosine, sine, gradients = dihedral_at(xyz, atoms[term, 0], atoms[term, 1], atoms[term, 2], atoms[term, 3])
        value, slope = _of_dihedral(form, cosine, sine, parameters[term])
        energy += value
        for place in range(4):
            add_at(forces, atoms[term, place], -scale * slope * gradients[place])
    return scale * energy


@inlined
def dihedral_at(xyz: Floats, a: int, b: int, c: int, d: int) -> tuple[float, float, Any]:
    """The cosine and sine of four atoms' dihedral, and its gradient at each (Blondel and Karplus 1996)."""
    second, third = point_at(xyz, b), point_at(xyz, c)
    first_bond, axis, last_bond = point_at(xyz, a) - second, third - second, third - point_at(xyz, d)
    m, n = cross(first_bond, axis), cross(axis, last_bond)
    mm, nn, length = max(dot(m, m), 1e-12), max(dot(n, n), 1e-12), math.sqrt(dot(axis, axis))
    inverse_mn = 1 / math.sqrt(mm * nn)
    factor = length * inverse_mn * inverse_mn
    first, last = factor * nn * m, -factor * mm * n
    shared = (dot(first_bond, axis) * first - dot(last_bond, axis) * last) * (1 / dot(axis, axis))
    gradients = first, shared - first, -1 * (shared + last), last
    return dot(m, n) * inverse_mn, dot(first_bond, n) * length * inverse_mn, gradients


@inlined
def _of_dihedral(form: int, cosine: float, sine: float, parameters: Floats) -> tuple[float, float]:
    """STIFF is k (φ - φ₀)² / 2, from φ₀ and k. FOURIER is a₀ + Σ aₙ cos nφ + bₙ sin nφ, from a₀, 0, a₁, b₁, ..."""
    if form == STIFF:
        off = math.atan2(sine, cosine) - parameters[0]
        off -= 2 * math.pi * np.rint(off / (2 * math.pi))
        return parameters[1] * off * off / 2, parameters[1] * off
    value, slope, cos_n, sin_n = parameters[0], 0.0, cosine, sine
    for n in range(1, len(parameters) // 2):
        a, b = parameters[2 * n], parameters[2 * n + 1]
        value, slope = value + a * cos_n + b * sin_n, slope + n * (b * cos_n - a * sin_n)
        cos_n, sin_n = cos_n * cosine - sin_n * sine, sin_n * cosine + cos_n * sine
    return value, slope


@kernel
def tether_terms(xyz: Floats, forces: Floats, atoms: Ints, parameters: Floats, scale: float) -> float:
    """k √(1 + d²), with d the distance to a place, from its x, y and z, and k."""
    energy = 0.0
    for term in range(len(atoms)):
        apart = point_at(xyz, atoms[term, 0]) - point(parameters[term, 0], parameters[term, 1], parameters[term, 2])
        root, k = math.sqrt(1 + dot(apart, apart)), parameters[term, 3]
        energy += k * root
        add_at(forces, atoms[term, 0], -scale * k / root * apart)
    return scale * energy


@numba.njit(cache=True)
def orientation_term(k: float, xyz: Floats, forces: Floats, atoms: Ints, parameters: Floats, scale: float) -> float:
    """2k sin²(θ/2), with θ the turn that best lays the atoms on places about the origin, from their x, y and z."""
    covariance = xyz[atoms[:, 0]].T @ parameters
    if not np.isfinite(covariance).all():
        return math.nan
    left, singular, right = np.linalg.svd(covariance)
    if np.linalg.det(covariance) < 0:
        left[:, 2], singular[2] = -left[:, 2], -singular[2]
    turn = right @ left
    by_covariance = left @ ((turn - turn.T) / (singular.reshape(3, 1) + singular + 1e-9)) @ right
    pulls = -scale * k / 2 * parameters @ by_covariance.T
    for index in range(len(atoms)):
        add_at(forces, atoms[index, 0], point_at(pulls, index))
    return scale * k * (3 - np.trace(turn)) / 2


@kernel
def map_terms(grid: Floats, xyz: Floats, forces: Floats, atoms: Ints, parameters: Floats, scale: float) -> float:
    """Energies read from `grid`, linearly between its points, from the x, y and z of its origin, and its spacing."""
    energy = 0.0
    for term in range(len(atoms)):
        origin, spacing = point(parameters[term, 0], parameters[term, 1], parameters[term, 2]), parameters[term, 3]
        place = (point_at(xyz, atoms[term, 0]) - origin) / spacing
        x, within_x, inside_x = _on_grid(place.x, grid.shape[0])
        y, within_y, inside_y = _on_grid(place.y, grid.shape[1])
        z, within_z, inside_z = _on_grid(place.z, grid.shape[2])
        for corner in range(8):
            i, j, k = corner >> 2, corner >> 1 & 1, corner & 1
            u, v, w = abs(1 - i - within_x), abs(1 - j - within_y), abs(1 - k - within_z)
            value = grid[x + i, y + j, z + k]
            energy += value * u * v * w
            slope = point(
                inside_x * (2 * i - 1) * v * w, inside_y * (2 * j - 1) * u * w, inside_z * (2 * k - 1) * u * v
            )
            add_at(forces, atoms[term, 0], -scale * value / spacing * slope)
    return scale * energy


@inlined
def _on_grid(place: float, size: int) -> tuple[int, float, Any]:
    """The cell, the place within it, and whether that is where the atom is. Beyond the grid, it is the nearest face."""
    held = min(place, size - 1.001) if place > 0 else 0.0
    return int(held), held - int(held), held == place
