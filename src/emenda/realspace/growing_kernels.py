"""The inner loops of growing a chain in density. Arrays are float32, and places are in Å from the grid's origin.

A frame is four rows: three axes and an origin. A near list has a row each for x, y, z, weight and squared contact.
An atom's weights are two: its weight, and the curvature by which its gain from ever more density levels off.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from emenda.arrays import Floats, Ints

STEP_ATOMS, MOST_ATOMS = 5, 14
"""A step places Cβ, then the peptide's three atoms in their order along the chain, then the next Cα."""
NEXT_CA, RESIDUE_FRAME, NEXT_FRAME = 4, 5, 9
"""Rows of a move, which has the step's atoms and two frames, all in the frame of the peptide before."""

_single: Any = np.float32  # keeps arithmetic in single precision
CONTACT = 3.0  # Å
_CLASH = 0.6  # kJ/mol/Å⁴
_SQUARED_CONTACT = _single(CONTACT**2)
_NEAR, _MOST_NEAR = 8.0, 512  # Å from a Cα to the atoms that its residue may touch, and how many
_TWIN_CELL, _GROUP_CELL = 0.9, 4.0  # Å

_compiled = numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_inlined = register_jitable(fastmath=True, error_model="numpy", _nrt=False, forceinline=True)


@_compiled
def stamp(grid: Floats, places: Floats, scales: Floats, reach: float, spacing: float) -> None:
    """Add what it would cost an atom to lie near those at `places`: (n, 2) `scales` are of overlap and of clashing."""
    span, zero, inverse = int(max(reach, CONTACT) / spacing) + 1, _single(0), _single(1 / reach**2)
    squares, lows = np.empty((3, 2 * span + 1), np.float32), np.empty(3, np.int64)
    counts = np.empty(3, np.int64)
    for atom in range(len(places)):
        for axis in range(3):
            middle = round(places[atom, axis] / spacing)
            lows[axis] = max(middle - span, 0)
            counts[axis] = min(middle + span + 1, grid.shape[axis]) - lows[axis]
            for step in range(counts[axis]):
                squares[axis, step] = ((lows[axis] + step) * spacing - places[atom, axis]) ** 2
        overlap, clash = _single(scales[atom, 0]), _single(_CLASH * scales[atom, 1])
        for i in range(counts[0]):
            for j in range(counts[1]):
                across = squares[0, i] + squares[1, j]
                if across < max(reach, CONTACT) ** 2:
                    for k in range(counts[2]):
                        square = across + squares[2, k]
                        inside, depth = (
                            max(_single(1) - square * inverse, zero),
                            max(_SQUARED_CONTACT - square, zero),
                        )
                        cost = overlap * (inside * inside) * (inside * inside) + clash * depth * depth
                        grid[lows[0] + i, lows[1] + j, lows[2] + k] += cost


@_compiled
def best_moves(
    grid: Floats, spacing: float, frames: Floats, basins: Ints, moves: Floats, move_costs: Floats, weights: Floats,
    firsts: Ints, tried: int, kept: int, goal: Floats,
) -> tuple[Ints, Floats, Floats]:  # fmt: skip
    """For each of B frames, the best of so many moves from its first, by their backbone alone.

    Gives (B, kept) moves, their costs, and their prices for being far from the `goal`: a point, how far from it the
    next Cα may be, and the price of each Å² further.
    """
    inverse, chosen = _single(1 / spacing), np.zeros((len(frames), kept), np.int64)
    costs, prices = np.full(chosen.shape, _single(1e9)), np.zeros(chosen.shape, np.float32)
    for path in range(len(frames)):
        frame, worst, bar = frames[path], 0, _single(1e9)
        for move in range(firsts[path], firsts[path] + tried):
            cost = move_costs[basins[path], move]
            for atom in range(STEP_ATOMS):
                x, y, z = _placed(frame, moves[move, atom, 0], moves[move, atom, 1], moves[move, atom, 2])
                cost += _density_cost(_read(grid, x * inverse, y * inverse, z * inverse), weights, atom)
            beyond = np.sqrt((x - goal[0]) ** 2 + (y - goal[1]) ** 2 + (z - goal[2]) ** 2) - goal[3]
            price = goal[4] * max(beyond, _single(0)) ** 2
            if cost + price < bar:
                chosen[path, worst], costs[path, worst], prices[path, worst] = move, cost, price
                bar = cost + price
                for other in range(kept):
                    if costs[path, other] + prices[path, other] > bar:
                        worst, bar = other, costs[path, other] + prices[path, other]
    return chosen, costs, prices


@_compiled
def finish_moves(
    grid: Floats, spacing: float, reach: float, weight: float, frames: Floats, moves: Floats, chosen: Ints,
    library: Floats, library_costs: Floats, weights: Floats, atoms: Floats, parents: Ints, step: int,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    """The atoms and next frame of each chosen move, with its best rotamer; and the cost of that and of its crowding.

    Of the steps so far, `atoms` is (S, B, MOST_ATOMS, 3), `parents` is (S, B) and `weights` is (S, MOST_ATOMS, 2).
    """
    near, residue = np.empty((5, _MOST_NEAR + 2 * MOST_ATOMS), np.float32), np.empty((4, 3), np.float32)
    new_atoms, new_frames = (
        np.zeros((chosen.size, MOST_ATOMS, 3), np.float32),
        np.empty((chosen.size, 4, 3), np.float32),
    )
    inverse, own, costs = _single(1 / spacing), weights[step], np.zeros(chosen.size, np.float32)
    for path in range(len(frames)):
        frame, count, at = frames[path], 0, path
        for earlier in range(step - 1, -1, -1):
            placed = atoms[earlier, at]
            if _square(placed[NEXT_CA], frame[3]) < (_NEAR + 5) ** 2 and count < _MOST_NEAR:
                for atom in range(MOST_ATOMS):
                    is_peptide = earlier == step - 1 and 0 < atom < STEP_ATOMS  # the move's own cost covers it
                    if weights[earlier, atom, 0] > 0 and not is_peptide and _square(placed[atom], frame[3]) < _NEAR**2:
                        count = _listed(near, count, placed[atom], weights[earlier, atom, 0], _SQUARED_CONTACT)
            at = parents[earlier, at]
        for option in range(chosen.shape[1]):
            move, row = moves[chosen[path, option]], path * chosen.shape[1] + option
            built, total = new_atoms[row], count
            _compose(frame, move[RESIDUE_FRAME:], residue)
            _compose(frame, move[NEXT_FRAME:], new_frames[row])
            for atom in range(STEP_ATOMS):
                x, y, z = _placed(frame, move[atom, 0], move[atom, 1], move[atom, 2])
                built[atom, 0], built[atom, 1], built[atom, 2] = x, y, z
                costs[row] += own[atom, 0] * _crowding(near, count, x, y, z, reach, weight)
            for atom in range(STEP_ATOMS):
                total = _listed(near, total, built[atom], own[atom, 0], _single(0))
            for atom in range(1, STEP_ATOMS):
                total = _listed(near, total, atoms[step - 1, path, atom], weights[step - 1, atom, 0], _single(0))
            costs[row] += _best_rotamer(
                grid, inverse, reach, weight, residue, library, library_costs, own[STEP_ATOMS:], near, total,
                built[STEP_ATOMS:],
            )  # fmt: skip
    return new_atoms, new_frames, costs


@_compiled
def best_rotamers(
    grid: Floats, spacing: float, reach: float, weight: float, frames: Floats, library: Floats, costs: Floats,
    weights: Floats, near: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """(n, A, 3) The best rotamer in each of n frames, which has its own near list; and (n,) their costs."""
    built, found = np.zeros((len(frames), library.shape[1], 3), np.float32), np.empty(len(frames))
    inverse, count = _single(1 / spacing), near.shape[2]
    for at in range(len(frames)):
        found[at] = _best_rotamer(
            grid, inverse, reach, weight, frames[at], library, costs, weights, near[at], count, built[at]
        )
    return built, found


@_compiled
def distances(points: Floats, others: Floats) -> Floats:
    """(P,) From each point to the nearest of the `others`."""
    x, y, z, least = (
        points[:, 0].copy(),
        points[:, 1].copy(),
        points[:, 2].copy(),
        np.full(len(points), _single(1e9)),
    )
    for other in range(len(others)):
        u, v, w = others[other, 0], others[other, 1], others[other, 2]
        for at in range(len(points)):
            least[at] = min(least[at], (x[at] - u) ** 2 + (y[at] - v) ** 2 + (z[at] - w) ** 2)
    return np.sqrt(least)


@_compiled
def varied(order: Ints, atoms: Floats, most_in_group: int, count: int) -> Ints:
    """The first `count` of the steps' `atoms` in `order`, but only one of any twins, and only so many in one place."""
    seen, sizes = np.zeros(65521, np.bool_), np.zeros(4093, np.int32)  # tables of hashes; their sizes are primes
    kept, found = np.empty(count, np.int64), 0
    for row in order:
        twin = group = 0
        for axis in range(3):
            ca, o = atoms[row, NEXT_CA, axis], atoms[row, 2, axis]
            twin = ((twin * 1009 + int(ca / _TWIN_CELL)) * 1009 + int(o / _TWIN_CELL)) % len(seen)
            group = (group * 101 + int(ca / _GROUP_CELL)) % len(sizes)
        if not seen[twin] and sizes[group] < most_in_group:
            seen[twin], kept[found] = True, row
            sizes[group] += 1
            found += 1
            if found == count:
                break
    return kept[:found]


@_inlined
def _best_rotamer(
    grid: Floats, inverse: float, reach: float, weight: float, frame: Floats, library: Floats, costs: Floats,
    weights: Floats, near: Floats, count: int, built: Floats,
) -> float:  # fmt: skip
    """Its cost; its atoms go to `built`. Crowding only adds, so most rotamers are ruled out by the grid alone."""
    least, best = _single(1e9), 0
    for rotamer in range(len(library)):
        cost = costs[rotamer]
        for atom in range(library.shape[1]):
            x, y, z = _placed(frame, library[rotamer, atom, 0], library[rotamer, atom, 1], library[rotamer, atom, 2])
            cost += _density_cost(_read(grid, x * inverse, y * inverse, z * inverse), weights, atom)
        for atom in range(library.shape[1]):
            if cost >= least:
                break
            x, y, z = _placed(frame, library[rotamer, atom, 0], library[rotamer, atom, 1], library[rotamer, atom, 2])
            cost += weights[atom, 0] * _crowding(near, count, x, y, z, reach, weight)
        if cost < least:
            least, best = cost, rotamer
    for atom in range(library.shape[1]):
        x, y, z = _placed(frame, library[best, atom, 0], library[best, atom, 1], library[best, atom, 2])
        built[atom, 0], built[atom, 1], built[atom, 2] = x, y, z
    return least


@_inlined
def _density_cost(value: float, weights: Floats, atom: int) -> float:
    return weights[atom, 0] * (value + weights[atom, 1] * min(value, _single(0)) ** 2)


@_inlined
def _crowding(near: Floats, count: int, x: float, y: float, z: float, reach: float, weight: float) -> float:
    """The cost of an atom's overlap and clashes with those of a near list."""
    zero, inverse = _single(0), _single(1 / reach**2)
    overlap = clash = zero
    for other in range(count):
        dx, dy, dz = near[0, other] - x, near[1, other] - y, near[2, other] - z
        square = dx * dx + dy * dy + dz * dz
        inside, depth = max(_single(1) - square * inverse, zero), max(near[4, other] - square, zero)
        overlap += near[3, other] * (inside * inside) * (inside * inside)
        clash += depth * depth
    return _single(2 * weight) * overlap + _single(_CLASH) * clash


@_inlined
def _read(grid: Floats, x: float, y: float, z: float) -> float:
    if not (0 <= x < grid.shape[0] - 1 and 0 <= y < grid.shape[1] - 1 and 0 <= z < grid.shape[2] - 1):
        return _single(0)
    i, j, k, one = np.uint32(x), np.uint32(y), np.uint32(z), np.uint32(1)
    u, v, w = x - _single(i), y - _single(j), z - _single(k)
    a = grid[i, j, k] + w * (grid[i, j, k + one] - grid[i, j, k])
    b = grid[i, j + one, k] + w * (grid[i, j + one, k + one] - grid[i, j + one, k])
    c = grid[i + one, j, k] + w * (grid[i + one, j, k + one] - grid[i + one, j, k])
    d = grid[i + one, j + one, k] + w * (grid[i + one, j + one, k + one] - grid[i + one, j + one, k])
    low, high = a + v * (b - a), c + v * (d - c)
    return low + u * (high - low)


@_inlined
def _placed(frame: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        frame[3, 0] + x * frame[0, 0] + y * frame[1, 0] + z * frame[2, 0],
        frame[3, 1] + x * frame[0, 1] + y * frame[1, 1] + z * frame[2, 1],
        frame[3, 2] + x * frame[0, 2] + y * frame[1, 2] + z * frame[2, 2],
    )


@_inlined
def _compose(frame: Floats, local: Floats, result: Floats) -> None:
    for row in range(4):
        for axis in range(3):
            turned = local[row, 0] * frame[0, axis] + local[row, 1] * frame[1, axis] + local[row, 2] * frame[2, axis]
            result[row, axis] = turned + frame[3, axis] if row == 3 else turned


@_inlined
def _square(a: Floats, b: Floats) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@_inlined
def _listed(near: Floats, count: int, xyz: Floats, weight: float, contact: float) -> int:
    near[0, count], near[1, count], near[2, count] = xyz[0], xyz[1], xyz[2]
    near[3, count], near[4, count] = weight, contact
    return count + 1
