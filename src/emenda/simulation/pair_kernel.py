"""Lennard-Jones and direct-space Ewald forces in a triclinic box, compiled. Units are OpenMM's: nm and kJ/mol.

Atoms are wrapped into the brick under the box's diagonal, and sorted into columns along x. An atom's partners in any
one column are then next to each other in memory, and are taken eight at a time.
"""

from typing import NamedTuple

import numba
import numpy as np

from emenda.arrays import Floats, Ints
from emenda.simulation.lanes import WIDTH, if_less, load, spread, sqrt, store, total

_COLUMN_WIDTH = 0.5
_BIN_LENGTH = 0.06
_NOWHERE = 1e4  # where padding lies

_kernel = numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
_inline = numba.njit(inline="always")


class Pairs(NamedTuple):
    """What does not change from step to step."""

    cutoff: float
    atoms: Floats
    """(n, 3) Charge × √(Coulomb's constant), σ/2 and 2√ε."""
    excluded_starts: Ints
    excluded: Ints
    """Each atom's excluded partners, in compressed rows."""
    exceptions: Ints
    exception_terms: Floats
    """(e, 3) Each excluded pair's own charge product × Coulomb's constant, σ and 4ε."""
    screening: tuple
    """erf(αr)/r as a polynomial in 2r²/cutoff² - 1, highest power first."""
    screening_force: tuple
    """Minus its derivative, over r."""


@_kernel
def direct_space(xyz: Floats, box: Floats, pairs: Pairs, with_energy: bool) -> tuple[float, Floats]:
    """The energy, if wanted, and the (n, 3) forces."""
    cells = np.array([box[0, 0] / _BIN_LENGTH, box[1, 1] / _COLUMN_WIDTH, box[2, 2] / _COLUMN_WIDTH]).astype(np.int64)
    margin = int(pairs.cutoff * cells[0] / box[0, 0]) + 2
    sorted_atoms, starts, slots = _sort(xyz, box, pairs.atoms, cells, margin)
    sorted_forces = np.zeros((3, sorted_atoms.shape[1]), np.float32)
    energy = _near_pairs(sorted_atoms, sorted_forces, starts, slots, box, cells, margin, pairs, with_energy)
    forces = np.empty_like(xyz)
    for atom in range(len(xyz)):
        own, ahead, behind = slots[atom, 0], slots[atom, 1], slots[atom, 2]
        for axis in range(3):
            row = sorted_forces[axis]
            forces[atom, axis] = row[own] + (ahead != own) * row[ahead] + (behind != own) * row[behind]
    return energy + _excluded_pairs(xyz, forces, pairs), forces


@_kernel
def _sort(xyz: Floats, box: Floats, atoms: Floats, cells: Ints, margin: int) -> tuple[Floats, Ints, Ints]:
    """Rows of x, y, z and parameters; where each bin of each column starts; and each atom's slots and column.

    Columns run on for `margin` bins past both ends of the box, with images of their atoms, and end in padding.
    """
    bins = cells[0] + 2 * margin + 1
    wrapped, keys = np.empty((len(xyz), 3)), np.full((len(xyz), 3), -1)
    starts = np.zeros(cells[1] * cells[2] * bins + 1, np.int64)
    starts[bins::bins] = WIDTH
    for atom in range(len(xyz)):
        wrapped[atom, 0], wrapped[atom, 1], wrapped[atom, 2] = xyz[atom, 0], xyz[atom, 1], xyz[atom, 2]
        key = 0
        for axis in (2, 1, 0):
            turns = np.floor(wrapped[atom, axis] / box[axis, axis])
            for other in range(axis + 1):
                wrapped[atom, other] -= turns * box[axis, other]
            cell = min(max(int(wrapped[atom, axis] * cells[axis] / box[axis, axis]), 0), cells[axis] - 1)
            key = key * cells[axis] + cell if axis else key * bins + cell + margin
        keys[atom, 0] = key
        if cell < margin - 1:
            keys[atom, 1] = key + cells[0]
        if cell > cells[0] - margin:
            keys[atom, 2] = key - cells[0]
        for key in keys[atom]:
            starts[key + 1] += key >= 0
    starts = np.cumsum(starts)
    filled = starts.copy()
    rows = np.zeros((6, starts[-1]), np.float32)
    rows[0] = _NOWHERE
    slots = np.empty((len(xyz), 4), np.int64)
    for atom in range(len(xyz)):
        slots[atom, :3], slots[atom, 3] = filled[keys[atom, 0]], keys[atom, 0] // bins
        for copy, shift in enumerate((0, 1, -1)):
            if keys[atom, copy] >= 0:
                slots[atom, copy] = slot = filled[keys[atom, copy]]
                filled[keys[atom, copy]] += 1
                for axis in range(3):
                    rows[axis, slot], rows[3 + axis, slot] = wrapped[atom, axis], atoms[atom, axis]
                rows[0, slot] = wrapped[atom, 0] + shift * box[0, 0]
    return rows, starts, slots


@_kernel
def _near_pairs(
    rows: Floats,
    forces: Floats,
    starts: Ints,
    slots: Ints,
    box: Floats,
    cells: Ints,
    margin: int,
    pairs: Pairs,
    with_energy: bool,
) -> float:
    x, y, z, charges, radii, depths = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
    force_x, force_y, force_z = forces[0], forces[1], forces[2]
    reach, energy = np.float32(pairs.cutoff**2), 0.0
    scale = np.float32(2) / reach
    # Room for every block of partners that one atom can have.
    blocks, viewpoints = np.empty((len(x) + 4096, 2), np.int32), np.empty((256, 3), np.float32)
    for atom in np.argsort(slots[:, 0]):
        own = slots[atom, 0]
        count = _find_blocks(rows, own, slots[atom, 3], starts, box, cells, margin, pairs.cutoff, blocks, viewpoints)
        # For this atom's turn, its excluded partners have neither charge nor depth.
        partners = pairs.excluded[pairs.excluded_starts[atom] : pairs.excluded_starts[atom + 1]]
        for partner in partners:
            for copy in range(3):
                charges[slots[partner, copy]] = depths[slots[partner, copy]] = 0
        charge, radius, depth = charges[own], radii[own], depths[own]
        fx = fy = fz = own_energy = spread(0)
        for block in range(count):
            j, view = blocks[block, 0], blocks[block, 1]
            dx, dy, dz = (
                viewpoints[view, 0] - load(x, j),
                viewpoints[view, 1] - load(y, j),
                viewpoints[view, 2] - load(z, j),
            )
            r2 = dx * dx + dy * dy + dz * dz
            inverse_r2 = 1 / r2
            inverse_r, product, place = sqrt(inverse_r2), charge * load(charges, j), r2 * scale - 1
            push = product * (inverse_r * inverse_r2 - _polynomial(pairs.screening_force, place))
            if with_energy:
                own_energy = own_energy + if_less(
                    r2, reach, product * (inverse_r - _polynomial(pairs.screening, place))
                )
            if depth != 0:
                sigma = radius + load(radii, j)
                s2 = sigma * sigma * inverse_r2
                s6 = s2 * s2 * s2
                attraction = depth * load(depths, j) * s6
                push = push + attraction * (12 * s6 - 6) * inverse_r2
                if with_energy:
                    own_energy = own_energy + if_less(r2, reach, attraction * (s6 - 1))
            push = if_less(r2, reach, push)
            fx, fy, fz = fx + push * dx, fy + push * dy, fz + push * dz
            store(force_x, j, load(force_x, j) - push * dx)
            store(force_y, j, load(force_y, j) - push * dy)
            store(force_z, j, load(force_z, j) - push * dz)
        force_x[own] += total(fx)
        force_y[own] += total(fy)
        force_z[own] += total(fz)
        energy += total(own_energy)
        for partner in partners:
            for copy in range(3):
                charges[slots[partner, copy]], depths[slots[partner, copy]] = (
                    pairs.atoms[partner, 0],
                    pairs.atoms[partner, 2],
                )
    return energy


@_inline
def _find_blocks(
    rows: Floats,
    own: int,
    column: int,
    starts: Ints,
    box: Floats,
    cells: Ints,
    margin: int,
    cutoff: float,
    blocks: Ints,
    viewpoints: Floats,
) -> int:
    """List the blocks of eight slots that may hold partners of the atom in slot `own`, and return their number.

    Each pair is found once: from the atom in the lower layer, then the lower column, then the lower slot.
    Across the box's faces it is the atom that moves, to the place given in `viewpoints`.
    """
    bins, per_x, width, height = (
        cells[0] + 2 * margin + 1,
        cells[0] / box[0, 0],
        box[1, 1] / cells[1],
        box[2, 2] / cells[2],
    )
    own_layer, own_row = divmod(column, cells[1])
    count = view = 0
    for layer in range(own_layer, int((rows[2, own] + cutoff) / height) + 1):
        up = int(layer >= cells[2])
        x, y, z = rows[0, own] - up * box[2, 0], rows[1, own] - up * box[2, 1], rows[2, own] - up * box[2, 2]
        disc = max(cutoff**2 - max(layer * height - rows[2, own], 0) ** 2, 0)
        first_row = own_row if layer == own_layer else int(np.floor((y - np.sqrt(disc)) / width))
        for row in range(first_row, int(np.floor((y + np.sqrt(disc)) / width)) + 1):
            over = int(row >= cells[1]) + int(row >= 2 * cells[1]) - int(row < 0) - int(row < -cells[1])
            is_own = layer == own_layer and row == own_row
            chord = np.sqrt(max(disc - max(row * width - y, y - (row + 1) * width, 0) ** 2, 0))
            along = x - over * box[1, 0]
            along -= 0 if is_own else np.floor(along / box[0, 0]) * box[0, 0]
            base = ((layer - up * cells[2]) * cells[1] + row - over * cells[1]) * bins
            begin = own + 1 if is_own else starts[base + int((along - chord) * per_x + margin)]
            end = starts[base + int((along + chord) * per_x + margin) + 1]
            viewpoints[view, 0], viewpoints[view, 1], viewpoints[view, 2] = along, y - over * box[1, 1], z
            needed = (end - begin + WIDTH - 1) // WIDTH
            for block in range(max(needed, 8)):  # a fixed count costs less than a branch that cannot be foreseen
                blocks[count + block, 0], blocks[count + block, 1] = begin + block * WIDTH, view
            count, view = count + max(needed, 0), view + 1
    return count


@_kernel
def _excluded_pairs(xyz: Floats, forces: Floats, pairs: Pairs) -> float:
    """Take back what reciprocal space gave the excluded pairs, and give them their own terms."""
    energy = 0.0
    for index in range(len(pairs.exceptions)):
        a, b = pairs.exceptions[index, 0], pairs.exceptions[index, 1]
        own_product, sigma, depth = (
            pairs.exception_terms[index, 0],
            pairs.exception_terms[index, 1],
            pairs.exception_terms[index, 2],
        )
        d = (xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2])
        r2 = d[0] ** 2 + d[1] ** 2 + d[2] ** 2
        place, product = min(2 * r2 / pairs.cutoff**2 - 1, 1), pairs.atoms[a, 0] * pairs.atoms[b, 0]
        energy -= product * _polynomial(pairs.screening, place)
        push = -product * _polynomial(pairs.screening_force, place)
        if own_product != 0 or depth != 0:
            coulomb, s6 = own_product / np.sqrt(r2), (sigma * sigma / r2) ** 3
            energy += coulomb + depth * s6 * (s6 - 1)
            push += (coulomb + depth * s6 * (12 * s6 - 6)) / r2
        for axis in range(3):
            forces[a, axis] += push * d[axis]
            forces[b, axis] -= push * d[axis]
    return energy


@_inline
def _polynomial(coefficients: tuple, x: float) -> float:
    """Of an even number of coefficients, as two chains that the processor runs side by side."""
    x2 = x * x
    odd, even = coefficients[0] * x2 + coefficients[2], coefficients[1] * x2 + coefficients[3]
    for power in range(4, len(coefficients), 2):
        odd, even = odd * x2 + coefficients[power], even * x2 + coefficients[power + 1]
    return odd * x + even
