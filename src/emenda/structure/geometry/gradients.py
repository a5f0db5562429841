"""The chain rule from simple measures of one conformation, (atoms, 3), to its coordinates.

Each function takes the `slopes` of some number by its measures, and adds to the (atoms, 3) `gradient` of that number.
"""

import math

from numba import njit

from emenda.arrays import Floats, Ints
from emenda.structure.geometry.triples import add, between, combined, cross, dot, row

_compiled = njit(cache=True, error_model="numpy")


@_compiled
def add_vector_gradient(pairs: Ints, slopes: Floats, gradient: Floats) -> None:
    """Of the vector from the first atom of each pair to the second. The slopes are (pairs, 3)."""
    for term in range(len(pairs)):
        add(gradient, pairs[term, 0], row(slopes, term), -1.0)
        add(gradient, pairs[term, 1], row(slopes, term), 1.0)


@_compiled
def add_inverse_sixth_gradient(xyz: Floats, pairs: Ints, slopes: Floats, gradient: Floats) -> None:
    """Of each pair's r⁻⁶."""
    for term in range(len(pairs)):
        if slopes[term] != 0:
            spoke = between(xyz, pairs[term, 0], pairs[term, 1])
            scale = -6 * slopes[term] / dot(spoke, spoke) ** 4
            add(gradient, pairs[term, 0], spoke, -scale)
            add(gradient, pairs[term, 1], spoke, scale)


@_compiled
def add_dihedral_gradient(xyz: Floats, quartets: Ints, slopes: Floats, gradient: Floats) -> None:
    """Of each dihedral in radians (Blondel and Karplus 1996)."""
    for term in range(len(quartets)):
        a, b, c, d = quartets[term, 0], quartets[term, 1], quartets[term, 2], quartets[term, 3]
        first, axis, last = between(xyz, b, a), between(xyz, b, c), between(xyz, d, c)
        m, n, square = cross(first, axis), cross(axis, last), dot(axis, axis)
        on_a, on_d = slopes[term] * math.sqrt(square) / dot(m, m), -slopes[term] * math.sqrt(square) / dot(n, n)
        shared = combined(on_a * dot(first, axis) / square, m, -on_d * dot(last, axis) / square, n)
        add(gradient, a, m, on_a)
        add(gradient, b, combined(1.0, shared, -on_a, m), 1.0)
        add(gradient, c, combined(-1.0, shared, -on_d, n), 1.0)
        add(gradient, d, n, on_d)
