"""The inner loops that dynamics have no use for: soft contacts, and hydrogens that ride on heavy atoms."""

import math

import numpy as np
from numba import njit
from scipy import sparse

from emenda.arrays import Floats, Ints
from emenda.structure.geometry.triples import add, between, cross, dot

_compiled = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})
_TINY = 1e-9


@_compiled
def contact_energy(xyz: Floats, pairs: Ints, limits: Floats, stiffness: Floats, gradient: Floats) -> float:
    """Of springs that act only on pairs closer than their limits. It adds to the (N, 3) `gradient`."""
    energy = 0.0
    for term in range(len(pairs)):
        a, b = pairs[term, 0], pairs[term, 1]
        spoke = between(xyz, a, b)
        square = dot(spoke, spoke) + _TINY
        if square < limits[term] ** 2:
            length = math.sqrt(square)
            pull = stiffness[term] * (length - limits[term])
            energy += pull * (length - limits[term]) / 2
            add(gradient, b, spoke, pull / length)
            add(gradient, a, spoke, -pull / length)
    return energy


@_compiled
def place_riders(xyz: Floats, atoms: Ints, weights: Floats) -> None:
    """Each row of `atoms` is a hydrogen, its parent and two more. With u and v the spokes to those, the hydrogen's is
    the sum of u, v and u × v by its row of `weights`."""
    for term in range(len(atoms)):
        rider, parent = atoms[term, 0], atoms[term, 1]
        u, v = between(xyz, parent, atoms[term, 2]), between(xyz, parent, atoms[term, 3])
        for axis in range(3):
            xyz[rider, axis] = xyz[parent, axis]
        add(xyz, rider, u, weights[term, 0])
        add(xyz, rider, v, weights[term, 1])
        add(xyz, rider, cross(u, v), weights[term, 2])


@_compiled
def pass_on_gradient(xyz: Floats, atoms: Ints, weights: Floats, gradient: Floats) -> None:
    """From the hydrogens of `place_riders` to the atoms that they ride on."""
    for term in range(len(atoms)):
        rider, parent, first, second = atoms[term, 0], atoms[term, 1], atoms[term, 2], atoms[term, 3]
        own = (gradient[rider, 0], gradient[rider, 1], gradient[rider, 2])
        on_first, on_second = cross(between(xyz, parent, second), own), cross(own, between(xyz, parent, first))
        add(gradient, parent, own, 1 - weights[term, 0] - weights[term, 1])
        for atom, weight, turning in ((first, weights[term, 0], on_first), (second, weights[term, 1], on_second)):
            add(gradient, atom, own, weight)
            add(gradient, atom, turning, weights[term, 2])
            add(gradient, parent, turning, -weights[term, 2])


def near_pairs(xyz: Floats, atoms: Ints, reach: Floats, bonded: sparse.csr_array) -> Ints:
    """(P, 2) The pairs among `atoms` that are within the sum of their (N,) `reach`, and are not `bonded`."""
    arguments = (xyz, atoms[np.argsort(xyz[atoms, 0])], reach, bonded.indptr.astype(int), bonded.indices.astype(int))
    pairs = np.empty((30 * len(atoms), 2), int)
    if (count := _near_pairs(*arguments, pairs)) > len(pairs):
        _near_pairs(*arguments, pairs := np.empty((count, 2), int))
    return pairs[:count]


@_compiled
def _near_pairs(xyz: Floats, order: Ints, reach: Floats, row_starts: Ints, bonded: Ints, pairs: Ints) -> int:
    """Count the pairs that are within the sum of their `reach`, and put as many as fit in `pairs`.

    `order` sorts the atoms along x. `row_starts` and `bonded` are the sparse rows of the pairs to leave out.
    """
    count, furthest = 0, 0.0
    for atom in order:
        furthest = max(furthest, reach[atom])
    bonded_to = np.full(len(xyz), -1)
    for place in range(len(order)):
        atom = order[place]
        for entry in range(row_starts[atom], row_starts[atom + 1]):
            bonded_to[bonded[entry]] = atom
        for other in order[place + 1 :]:
            spoke = between(xyz, atom, other)
            if spoke[0] > reach[atom] + furthest:
                break
            if dot(spoke, spoke) < (reach[atom] + reach[other]) ** 2 and bonded_to[other] != atom:
                if count < len(pairs):
                    pairs[count, 0], pairs[count, 1] = atom, other
                count += 1
    return count
