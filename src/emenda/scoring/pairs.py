"""What the potential sees of each pair of atoms: their types, distance and mutual orientation, in bins."""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CA, AminoAcid, N
from emenda.structure.geometry.vectors import unit
from emenda.structure.model import Structure

ATOM_TYPES = [(name, atom) for name, acid in AMINO_ACIDS.items() for atom in acid.atoms]
DISTANCE_EDGES = np.array([0, *np.arange(2, 8, 0.5), *range(8, 16)])  # Å
DISTANCE_BINS = len(DISTANCE_EDGES) - 1
ANGLE_BINS = 12
ANGULAR_SEPARATION = 7  # residues

_BIN_OF_HALF_ANGSTROM = np.searchsorted(DISTANCE_EDGES, np.arange(0.25, 16, 0.5)).clip(max=DISTANCE_BINS) - 1
_FIRST_TYPE = {name: ATOM_TYPES.index((name, "N")) for name in AMINO_ACIDS}

# Side chains earn less than the backbone. A lone Cα needs no such discount, as it has no angular terms.
_WORTH_OF_A_MISSING_ATOM = 0.88
_FRAMES_AT_ONCE = 32
_NO_MATRIX = np.zeros((0, 0), np.float32)

_kernel = numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")


class Tables(NamedTuple):
    """One number for each bin: counts in training, and energies in scoring."""

    distance: np.ndarray
    """(type, type, distance)"""
    direction: np.ndarray
    """(type, type, distance, 2, angle) cos θ and φ of the second atom, as the first sees it."""
    twist: np.ndarray
    """(type, type, distance, angle) The dihedral χ between their axes."""

    @classmethod
    def zeros(cls, dtype: type) -> "Tables":
        shape = (len(ATOM_TYPES), len(ATOM_TYPES), DISTANCE_BINS)
        return cls(*(np.zeros(shape + angles, dtype) for angles in [(), (2, ANGLE_BINS), (ANGLE_BINS,)]))


@dataclass(frozen=True, eq=False)
class TypedAtoms:
    """A structure's atoms as the potential needs them, for any number of conformations."""

    atoms: Ints
    types: Ints
    residues: Ints
    positions: Ints
    """In the sequence; each chain starts far from the last."""
    anchors: Ints
    """(n, 2) The atoms that set each one's axes, or -1 if they are missing."""
    terminal: np.ndarray
    """Whether the second anchor is a neighbour of the first, and not of the atom."""
    whole_sizes: Ints
    """(R,) The number of atoms that each residue has when none is missing."""

    def count(self, xyz: Floats, counts: Tables) -> None:
        """Add each pair to `counts`, under (earlier atom, later atom) where the order does not matter."""
        _visit(*self._arguments(xyz[None]), counts, np.zeros((1, len(self.whole_sizes), 2)), _NO_MATRIX, counting=True)

    def energies(self, frames: Floats, energies: Tables, by_pair: Floats = _NO_MATRIX) -> Floats:
        """(F, R, 2) Each residue's half of its distance and angular terms, in (F, N, 3) `frames`.

        The atoms of a residue stand in for those that it lacks. The sum over the frames for each two residues is also
        added to the upper triangle of (R, R) `by_pair`, if that is given.
        """
        terms = np.zeros((len(frames), len(self.whole_sizes), 2))
        for first in range(0, len(frames), _FRAMES_AT_ONCE):
            block = slice(first, first + _FRAMES_AT_ONCE)
            _visit(*self._arguments(frames[block]), energies, terms[block], by_pair, counting=False)
        return terms

    def _arguments(self, frames: Floats) -> tuple:
        padded = np.concatenate([frames, np.full((len(frames), 1, 3), np.nan)], axis=1)
        own = padded[:, self.atoms]
        first, second = (unit(padded[:, anchor] - own) for anchor in self.anchors.T)
        z = np.where(self.terminal[:, None], first, unit(first + second))
        y = unit(np.cross(z, second))
        axes = np.nan_to_num(np.stack([np.cross(y, z), y, z], axis=-2))
        present, oriented = ~np.isnan(own[..., 0]), ~np.isnan(y[..., 0])
        sizes = np.array([np.bincount(self.residues, each, len(self.whole_sizes)) for each in present]).clip(min=1)
        lacking = (self.whole_sizes - sizes) * np.where(sizes > 1, _WORTH_OF_A_MISSING_ATOM, 1)
        weights = present * (1 + lacking / sizes)[:, self.residues]
        by_frame = np.nan_to_num(own).mT.astype(np.float32), axes.astype(np.float32), weights, oriented
        return *map(np.ascontiguousarray, by_frame), self.types, self.residues, self.positions


def typed_atoms(structure: Structure) -> TypedAtoms:
    """The heavy atoms of its amino acids."""
    rows, sizes = [], np.zeros(len(structure.residues), int)
    numbers = np.array([residue.number for residue in structure.residues])
    steps = np.where(structure.linked[:-1], 1, np.maximum(np.diff(numbers), 2))
    steps[np.diff(structure.chain_of) != 0] = ANGULAR_SEPARATION
    positions = np.cumsum([0, *steps])
    carbons = structure.atoms_named("C").tolist()
    by_place = {name: structure.atoms_named(acid.atoms) for name, acid in AMINO_ACIDS.items()}
    for residue in structure.amino_acids.tolist():
        name = str(structure.parent_names[residue])
        name = name if name in AMINO_ACIDS else "GLY"  # of an unknown amino acid, only the backbone counts
        own = by_place[name][residue].tolist()
        sizes[residue] = len(own)
        before = carbons[residue - 1] if residue and structure.linked[residue - 1] else -1
        for place, (first, second, terminal) in enumerate(_ANCHORS[name]):
            if own[place] >= 0:
                other = before if place == N else own[second]
                rows.append((own[place], _FIRST_TYPE[name] + place, residue, own[first], other, terminal))
    table = np.array(rows)
    atoms, types, residues = np.ascontiguousarray(table[:, :3].T)
    return TypedAtoms(atoms, types, residues, positions[residues], table[:, 3:5], table[:, 5].astype(bool), sizes)


def _anchors(acid: AminoAcid) -> list[tuple[int, int, bool]]:
    """For each atom, as `TypedAtoms` has them: the places of its two anchors, and whether it is terminal."""
    bonds = [(acid.atoms.index(a), acid.atoms.index(b)) for a, b in acid.bonds if b != "OXT"]

    def neighbours(place: int) -> list[int]:
        return sorted(a + b - place for a, b in bonds if place in (a, b))

    rows = [(CA, -1, False)]  # N takes the C before it
    for place in range(1, len(acid.atoms)):
        first, *others = neighbours(place)
        second = others[0] if others else next(atom for atom in neighbours(first) if atom != place)
        rows.append((first, second, not others))
    return rows


_ANCHORS = {name: _anchors(acid) for name, acid in AMINO_ACIDS.items()}


@_kernel
def _visit(
    xyz: Floats,
    axes: Floats,
    weights: Floats,
    oriented: np.ndarray,
    types: Ints,
    residues: Ints,
    positions: Ints,
    tables: Tables,
    terms: Floats,
    by_pair: Floats,
    counting: bool,
) -> None:
    """Each atom is taken in all frames in turn, since it then reads the same few entries of the large tables."""
    n = len(types)
    near, others, bins = np.empty(n, np.uint32), np.empty((12, n), np.float32), np.empty((6, n), np.uint32)
    distance, direction, twist = tables
    for i, frame in np.ndindex(n, len(xyz)):
        if not weights[frame, i]:
            continue
        found = _find_partners(i, xyz[frame], axes[frame], weights[frame], positions, near, others)
        _find_bins(axes[frame, i], others, found, bins)
        own_plain = own_angular = 0.0
        for k in range(found):
            j = near[k]
            a, b, shell = np.uint32(types[i]), np.uint32(types[j]), np.uint32(_BIN_OF_HALF_ANGSTROM[bins[0, k]])
            plain, angular = np.int64(distance[a, b, shell]), np.int64(0)
            if counting:
                distance[a, b, shell] += 1
            if positions[j] - positions[i] >= ANGULAR_SEPARATION and oriented[frame, i] and oriented[frame, j]:
                theta_i, phi_i, theta_j, phi_j, chi = bins[1, k], bins[2, k], bins[3, k], bins[4, k], bins[5, k]
                if counting:
                    direction[a, b, shell, 0, theta_i] += 1
                    direction[a, b, shell, 1, phi_i] += 1
                    direction[b, a, shell, 0, theta_j] += 1
                    direction[b, a, shell, 1, phi_j] += 1
                    twist[a, b, shell, chi] += 1
                angular += direction[a, b, shell, 0, theta_i] + direction[a, b, shell, 1, phi_i]
                angular += direction[b, a, shell, 0, theta_j] + direction[b, a, shell, 1, phi_j]
                angular += twist[a, b, shell, chi]
            half = weights[frame, i] * weights[frame, j] / 2
            own_plain += half * plain
            own_angular += half * angular
            terms[frame, residues[j], 0] += half * plain
            terms[frame, residues[j], 1] += half * angular
            if len(by_pair):
                by_pair[residues[i], residues[j]] += 2 * half * (plain + angular)
        terms[frame, residues[i], 0] += own_plain
        terms[frame, residues[i], 1] += own_angular


@_kernel
def _find_partners(
    i: int, xyz: Floats, axes: Floats, weights: Floats, positions: Ints, near: Ints, others: Floats
) -> int:
    """How many later atoms count with atom i. It lists them in `near`, and in `others` as `_find_bins` wants them."""
    x, y, z, squares = xyz[0, i + 1 :], xyz[1, i + 1 :], xyz[2, i + 1 :], others[0]
    for k in range(len(x)):
        squares[k] = (x[k] - xyz[0, i]) ** 2 + (y[k] - xyz[1, i]) ** 2 + (z[k] - xyz[2, i]) ** 2
    found = 0
    for k in range(len(x)):
        j = near[np.uint32(found)] = np.uint32(i + 1 + k)
        found += (squares[k] < DISTANCE_EDGES[-1] ** 2) & (weights[j] > 0) & (positions[j] != positions[i])
    for k in range(found):
        for axis in range(3):
            others[axis, k] = xyz[axis, near[k]] - xyz[axis, i]
            for row in range(3):
                others[3 + 3 * row + axis, k] = axes[near[k], row, axis]
    return found


@_kernel
def _find_bins(axes: Floats, others: Floats, count: int, bins: Ints) -> None:
    """For each partner of an atom with these (3, 3) `axes`: its distance in half Å, and the bins of the five angles.

    A column of `others` is a partner's place about the atom, and then its axes. So many are worked on at once.
    """
    xi, yi, zi = _column(axes.T, 0, 0), _column(axes.T, 0, 1), _column(axes.T, 0, 2)
    for k in range(count):
        apart, xj, yj, zj = _column(others, 0, k), _column(others, 3, k), _column(others, 6, k), _column(others, 9, k)
        r = max(np.sqrt(_dot(apart, apart)), np.float32(1e-3))
        u = apart[0] / r, apart[1] / r, apart[2] / r
        cos_i, cos_j = _dot(zi, u), -_dot(zj, u)
        normal = (zi[1] * zj[2] - zi[2] * zj[1], zi[2] * zj[0] - zi[0] * zj[2], zi[0] * zj[1] - zi[1] * zj[0])
        bins[0, k] = int(2 * r)
        bins[1, k], bins[2, k] = _band(cos_i), _sector(_dot(xi, u), _dot(yi, u))
        bins[3, k], bins[4, k] = _band(cos_j), _sector(-_dot(xj, u), -_dot(yj, u))
        bins[5, k] = _sector(_dot(zi, zj) + cos_i * cos_j, _dot(u, normal))


@numba.njit(inline="always")
def _column(table: Floats, row: int, column: int) -> tuple:
    return table[row, column], table[row + 1, column], table[row + 2, column]


@numba.njit(inline="always")
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(inline="always")
def _band(cosine: float) -> int:
    return min(int((cosine + 1) * (ANGLE_BINS // 2)), ANGLE_BINS - 1)


@numba.njit(inline="always")
def _sector(x: float, y: float) -> int:
    """Which 30° of the circle (x, y) lies in, counted from the x axis. An arctangent would take far longer."""
    in_quadrant = int(3 * y * y > x * x) + int(y * y > 3 * x * x)
    in_half = in_quadrant if x >= 0 else 5 - in_quadrant
    return in_half if y >= 0 else 11 - in_half
