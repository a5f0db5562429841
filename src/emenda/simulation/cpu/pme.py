"""The reciprocal space of smooth particle-mesh Ewald (Essmann et al. 1995)."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.interpolate import BSpline

from emenda.arrays import Floats, Ints
from emenda.simulation.cpu.simd import add_at, inlined, kernel, lane, load_eight, point, point_at, store, total

_ORDER = 5
_SPACING = 0.495
"""The widest spacing of the grid, times α. The relative error of the forces depends on that product alone."""
_PADDING = 8  # a line of the grid runs on past its end, so that a vector can begin anywhere in it


class _Mesh(NamedTuple):
    grid: Floats
    """The charges, and later their potential."""
    to_grid: Floats
    """(3, 3) From Å to the grid's own coordinates."""
    planes: Ints
    lines: Ints
    """Where each begins in the flat grid, with the first few again after the last."""
    splines: Floats
    cells: Ints
    within: Floats
    """(atoms, 3) Each atom's cell, and its place in it."""


class ParticleMesh:
    """The grid for boxes of about this one's size."""

    def __init__(self, alpha: float, box: Floats, atom_count: int) -> None:
        fewest = np.ceil(np.linalg.norm(box, axis=1) * alpha / _SPACING).astype(int)
        self.shape = nx, ny, nz = tuple(fft.next_fast_len(max(size, _PADDING)) for size in fewest.tolist())
        self._mesh = _Mesh(
            grid=np.zeros((nx, ny, nz + _PADDING), np.float32),
            to_grid=np.zeros((3, 3)),
            planes=np.arange(nx + _ORDER) % nx * ny * (nz + _PADDING),
            lines=np.arange(ny + _ORDER) % ny * (nz + _PADDING),
            splines=_spline_polynomials(),
            cells=np.zeros((atom_count, 3), np.uint32),
            within=np.zeros((atom_count, 3), np.float32),
        )
        bx, by, bz = np.ix_(_spline_moduli(nx), _spline_moduli(ny), _spline_moduli(nz)[: nz // 2 + 1])
        self._alpha, self._moduli = alpha, bx * by * bz
        self._set_box(box)

    def add_forces(self, xyz: Floats, box: Floats, charges: Floats, forces: Floats) -> None:
        """Add to the (atoms, 3) `forces`."""
        spectrum = self._structure_factors(xyz, box, charges)
        spectrum *= self._influence
        potential = fft.irfftn(spectrum, self.shape, norm="forward", overwrite_x=True)
        grid = self._mesh.grid
        grid[..., :-_PADDING], grid[..., -_PADDING:] = potential, potential[..., :_PADDING]
        _interpolate(charges, self._mesh, forces)

    def energy(self, xyz: Floats, box: Floats, charges: Floats) -> float:
        spectrum = self._structure_factors(xyz, box, charges)
        by_mz = np.sum(self._influence * np.abs(spectrum) ** 2, axis=(0, 1), dtype=float)
        mirrored = by_mz[1 : (self.shape[2] + 1) // 2]  # the half of the spectrum that a real transform leaves out
        return (by_mz.sum() + mirrored.sum()) / 2 + self._self_energy(charges)

    def _structure_factors(self, xyz: Floats, box: Floats, charges: Floats) -> np.ndarray:
        if not np.array_equal(box, self._box):
            self._set_box(box)
        _locate(xyz, self._mesh)
        _spread(charges, self._mesh)
        return fft.rfftn(self._mesh.grid[..., :-_PADDING])

    def _self_energy(self, charges: Floats) -> float:
        """Of each charge with its own cloud, and of any net charge with the even background that cancels it."""
        background = math.pi * charges.sum() ** 2 / (2 * self._box.diagonal().prod() * self._alpha**2)
        return -self._alpha / math.sqrt(math.pi) * (charges @ charges) - background

    def _set_box(self, box: Floats) -> None:
        nx, ny, nz = self.shape
        reciprocal = np.linalg.inv(box)
        mx, my, mz = np.ix_(fft.fftfreq(nx, 1 / nx), fft.fftfreq(ny, 1 / ny), fft.rfftfreq(nz, 1 / nz))
        squared = np.sum([(row[0] * mx + row[1] * my + row[2] * mz) ** 2 for row in reciprocal], axis=0)
        squared[0, 0, 0] = np.inf
        damping = np.exp(-(math.pi**2) * squared / self._alpha**2)
        damping[damping < 1e-15] = 0  # numbers too small for float32's normal range are slow
        self._influence = (damping / (math.pi * box.diagonal().prod() * squared * self._moduli)).astype(np.float32)
        self._box, self._mesh.to_grid[:] = box.copy(), reciprocal * self.shape


def _spline_polynomials() -> Floats:
    """(2, order, 8) A point's weight, then its slope, as polynomials in the place within a cell. Lanes are points."""
    spline, places = BSpline.basis_element(np.arange(_ORDER + 1)), np.linspace(0, 1, 2 * _ORDER)
    polynomials = np.zeros((2, _ORDER, 8), np.float32)
    for index in range(_ORDER):
        weight = np.polyfit(places, spline(places + _ORDER - 1 - index), _ORDER - 1)
        polynomials[0, :, index], polynomials[1, 1:, index] = weight, np.polyder(weight)
    return polynomials


def _spline_moduli(size: int) -> Floats:
    """In place of equation 4.4's |b(m)|⁻², those that give the least error in the energy (Ballenegger et al. 2012)."""
    own = fft.fftfreq(size)
    aliased = np.sinc(own + np.arange(-4, 5)[:, None]) ** (2 * _ORDER)
    return aliased.sum(axis=0) ** 2 / np.sinc(own) ** (2 * _ORDER)


@kernel
def _locate(xyz: Floats, mesh: _Mesh) -> None:
    """Note each atom's cell and its place within it. In a loop of its own, many atoms are worked on at once."""
    to_grid, (nx, ny, padded) = mesh.to_grid, mesh.grid.shape
    for atom in range(len(xyz)):
        place = point_at(xyz, atom)
        x = place.x * to_grid[0, 0] + place.y * to_grid[1, 0] + place.z * to_grid[2, 0]
        y = place.y * to_grid[1, 1] + place.z * to_grid[2, 1]
        mesh.cells[atom, 0], mesh.within[atom, 0] = _split(x, nx)
        mesh.cells[atom, 1], mesh.within[atom, 1] = _split(y, ny)
        mesh.cells[atom, 2], mesh.within[atom, 2] = _split(place.z * to_grid[2, 2], padded - _PADDING)


@inlined
def _split(place: float, size: int) -> tuple[Any, float]:
    whole = np.floor(place)
    cell = whole - size * np.floor((whole + 0.5) / size)
    return min(np.uint32(cell), np.uint32(size - 1)), place - whole


@kernel
def _spread(charges: Floats, mesh: _Mesh) -> None:
    grid = mesh.grid
    grid[:] = 0
    for atom in range(len(charges)):
        planes, lines = _starts(mesh, atom)
        along_x, along_y, along_z = _splines(mesh.splines[0], mesh.within[atom])
        along_z *= charges[atom]
        for i in range(_ORDER):
            in_plane = lane(along_x, i) * along_z
            for j in range(_ORDER):
                at = planes[i] + lines[j]
                store(grid, at, load_eight(grid, at) + lane(along_y, j) * in_plane)
    length = grid.shape[2]
    for start in range(0, grid.size, length):
        store(grid, start, load_eight(grid, start) + load_eight(grid, start + length - _PADDING))


@kernel
def _interpolate(charges: Floats, mesh: _Mesh, forces: Floats) -> None:
    to_grid, zero = mesh.to_grid, 0 * load_eight(mesh.splines, 0)
    for atom in range(len(charges)):
        planes, lines = _starts(mesh, atom)
        along_x, along_y, along_z = _splines(mesh.splines[0], mesh.within[atom])
        slope_x, slope_y, slope_z = _splines(mesh.splines[1], mesh.within[atom])
        by_x = by_y = by_z = zero
        for j in range(_ORDER):
            weighted = sloped = zero
            for i in range(_ORDER):
                line = load_eight(mesh.grid, planes[i] + lines[j])
                weighted += lane(along_x, i) * line
                sloped += lane(slope_x, i) * line
            by_x += lane(along_y, j) * sloped
            by_y += lane(slope_y, j) * weighted
            by_z += lane(along_y, j) * weighted
        u, v, w = total(by_x * along_z), total(by_y * along_z), total(by_z * slope_z)
        gradient = point(
            to_grid[0, 0] * u,
            to_grid[1, 0] * u + to_grid[1, 1] * v,
            to_grid[2, 0] * u + to_grid[2, 1] * v + to_grid[2, 2] * w,
        )
        add_at(forces, atom, -charges[atom] * gradient)


@inlined
def _starts(mesh: _Mesh, atom: int) -> tuple:
    """The offsets of an atom's five planes and five lines. Each sum of two is where a vector of its points begins."""
    x, y, z = mesh.cells[atom, 0], mesh.cells[atom, 1], np.int64(mesh.cells[atom, 2])
    planes, lines = mesh.planes[x:], mesh.lines[y:]
    return (
        (planes[0] + z, planes[1] + z, planes[2] + z, planes[3] + z, planes[4] + z),
        (lines[0], lines[1], lines[2], lines[3], lines[4]),
    )


@inlined
def _splines(polynomials: Floats, within: Floats) -> tuple:
    x = y = z = load_eight(polynomials, 0)
    for power in range(1, _ORDER):
        coefficients = load_eight(polynomials, 8 * power)
        x, y, z = x * within[0] + coefficients, y * within[1] + coefficients, z * within[2] + coefficients
    return x, y, z
