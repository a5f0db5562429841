"""The terms of the fit that dynamics have no use for. Each gives its energy, and adds to an (N, 3) gradient."""

import math
from typing import Any

from emenda.arrays import Floats, Ints
from emenda.simulation.cpu.listed import dihedral_at
from emenda.simulation.cpu.simd import add_at, dot, inlined, kernel, point, point_at

# An amide's acceptor belongs at N + _BEYOND_N (2 N - C - Cα), and a carbonyl's donor at O + _BEYOND_O (O - C).
_BEYOND_N, _BEYOND_O = 2.15, 2.36
_ACCEPTOR_PRECISION, _DONOR_PRECISION = 1 / 0.9**2, 1 / 1.8**2


@kernel
def density_terms(xyz: Floats, gradient: Floats, atoms: Ints, scales: Floats, grid: Floats, frame: Floats) -> float:
    """Σ scale × grid, read by quadratic splines. `frame` is the grid's origin and its spacing."""
    energy, origin, spacing = 0.0, point(frame[0], frame[1], frame[2]), frame[3]
    for atom in atoms:
        place = (point_at(xyz, atom) - origin) / spacing
        if not (1 < place.x < grid.shape[0] - 2 and 1 < place.y < grid.shape[1] - 2):
            continue
        if not 1 < place.z < grid.shape[2] - 2:
            continue
        x, along_x, slope_x = _spline(place.x)
        y, along_y, slope_y = _spline(place.y)
        z, along_z, slope_z = _spline(place.z)
        value, slope = 0.0, point(0.0, 0.0, 0.0)
        for i in range(3):
            for j in range(3):
                a, b, c = grid[x + i, y + j, z], grid[x + i, y + j, z + 1], grid[x + i, y + j, z + 2]
                row = a * along_z[0] + b * along_z[1] + c * along_z[2]
                row_slope = a * slope_z[0] + b * slope_z[1] + c * slope_z[2]
                share = along_x[i] * along_y[j]
                value += share * row
                slope = slope + point(slope_x[i] * along_y[j] * row, along_x[i] * slope_y[j] * row, share * row_slope)
        energy += scales[atom] * value
        add_at(gradient, atom, scales[atom] / spacing * slope)
    return energy


@inlined
def _spline(place: float) -> tuple[int, Any, Any]:
    """The first of three grid points, their shares, and the slopes of those."""
    nearest = int(place + 0.5)
    off = place - nearest
    return nearest - 1, ((0.5 - off) ** 2 / 2, 0.75 - off * off, (0.5 + off) ** 2 / 2), (off - 0.5, -2 * off, off + 0.5)


@kernel
def pair_terms(xyz: Floats, gradient: Floats, pairs: Ints, parameters: Floats, reach: float, repulsion: float) -> float:
    """The overlap of two atoms' densities, and a spring inside their contact: from its scale, and that distance."""
    energy, inverse = 0.0, 1 / reach**2
    for term in range(len(pairs)):
        apart = point_at(xyz, pairs[term, 0]) - point_at(xyz, pairs[term, 1])
        square, scale, contact = dot(apart, apart), parameters[term, 0], parameters[term, 1]
        inside = max(1 - square * inverse, 0.0)
        if inside == 0 and square > contact * contact:
            continue
        cube = scale * inside * inside * inside
        energy += cube * inside
        slope = -8 * cube * inverse
        if square < contact * contact:
            length = math.sqrt(square) + 1e-9
            energy += repulsion * (length - contact) ** 2 / 2
            slope += repulsion * (length - contact) / length
        add_at(gradient, pairs[term, 0], slope * apart)
        add_at(gradient, pairs[term, 1], -slope * apart)
    return energy


@kernel
def network_terms(xyz: Floats, gradient: Floats, pairs: Ints, parameters: Floats) -> float:
    """Springs that give way: k d² / (d² + σ²) for a stretch of d, from the length, k and σ."""
    energy = 0.0
    for term in range(len(pairs)):
        apart = point_at(xyz, pairs[term, 0]) - point_at(xyz, pairs[term, 1])
        length = math.sqrt(dot(apart, apart)) + 1e-9
        off, k, width = length - parameters[term, 0], parameters[term, 1], parameters[term, 2]
        inverse = 1 / (off * off + width * width)
        energy += k * off * off * inverse
        slope = 2 * k * off * (width * inverse) ** 2 / length
        add_at(gradient, pairs[term, 0], slope * apart)
        add_at(gradient, pairs[term, 1], -slope * apart)
    return energy


@kernel
def hydrogen_bond_terms(xyz: Floats, gradient: Floats, atoms: Ints, depth: float) -> float:
    """Wells between amides and carbonyls that point at each other. A row is N, its C and Cα, then O and its C."""
    energy = 0.0
    for term in range(len(atoms)):
        n, o = point_at(xyz, atoms[term, 0]), point_at(xyz, atoms[term, 3])
        outward = 2 * n - point_at(xyz, atoms[term, 1]) - point_at(xyz, atoms[term, 2])
        first = n + _BEYOND_N * outward - o
        second = o + _BEYOND_O * (o - point_at(xyz, atoms[term, 4])) - n
        exponent = (_ACCEPTOR_PRECISION * dot(first, first) + _DONOR_PRECISION * dot(second, second)) / 2
        if exponent > 10:
            continue
        well = depth * math.exp(-exponent)
        energy -= well
        on_first, on_second = well * _ACCEPTOR_PRECISION * first, well * _DONOR_PRECISION * second
        add_at(gradient, atoms[term, 0], (1 + 2 * _BEYOND_N) * on_first - on_second)
        add_at(gradient, atoms[term, 1], -_BEYOND_N * on_first)
        add_at(gradient, atoms[term, 2], -_BEYOND_N * on_first)
        add_at(gradient, atoms[term, 3], (1 + _BEYOND_O) * on_second - on_first)
        add_at(gradient, atoms[term, 4], -_BEYOND_O * on_second)
    return energy


@kernel
def ramachandran_terms(xyz: Floats, gradient: Floats, rows: Ints, tables: Floats) -> float:
    """Energies read from (K, n, n) `tables` of φ and ψ. A row is the five atoms of those, and the table's number."""
    energy, size = 0.0, tables.shape[1]
    per_radian = size / (2 * math.pi)
    for term in range(len(rows)):
        phi, phi_slopes = _dihedral(xyz, rows[term, 0], rows[term, 1], rows[term, 2], rows[term, 3])
        psi, psi_slopes = _dihedral(xyz, rows[term, 1], rows[term, 2], rows[term, 3], rows[term, 4])
        u, v = (phi + 3 * math.pi) * per_radian - 0.5, (psi + 3 * math.pi) * per_radian - 0.5
        i, j, table = int(u), int(v), rows[term, 5]
        u, v = u - i, v - j
        a, b = tables[table, i % size, j % size], tables[table, (i + 1) % size, j % size]
        c, d = tables[table, i % size, (j + 1) % size], tables[table, (i + 1) % size, (j + 1) % size]
        energy += (a + u * (b - a)) * (1 - v) + (c + u * (d - c)) * v
        by_phi, by_psi = ((b - a) * (1 - v) + (d - c) * v) * per_radian, ((c - a) * (1 - u) + (d - b) * u) * per_radian
        for place in range(4):
            add_at(gradient, rows[term, place], by_phi * phi_slopes[place])
            add_at(gradient, rows[term, place + 1], by_psi * psi_slopes[place])
    return energy


@inlined
def _dihedral(xyz: Floats, a: int, b: int, c: int, d: int) -> tuple[float, Any]:
    """The angle, and its gradient at each atom."""
    cosine, sine, gradients = dihedral_at(xyz, a, b, c, d)
    return math.atan2(sine, cosine), gradients
