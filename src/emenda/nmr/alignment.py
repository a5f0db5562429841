"""How bonds are oriented: in the frame of a folded core, or along the local shape of a disordered chain."""

import numpy as np
from numba import njit

from emenda.arrays import Floats, Ints
from emenda.observables.sites import Sites
from emenda.structure.geometry.vectors import lengths, superposition

TENSOR_SIZE = 5
_WINDOW = 7
"""Residues on either side that orient a disordered chain's bond: 15 in all, as in Marsh et al. 2008."""
_FEWEST_IN_CORE = 6


def centre_of(sites: Sites, residue: int) -> int:
    """The atom that stands for a residue when frames are superposed."""
    atoms = sites.atoms_of[residue]
    return atoms.get("CA", atoms.get("C1'", min(atoms.values())))


def in_core_frame(sites: Sites, residues: set[int], xyz: Floats, bonds: Ints) -> tuple[Floats, Floats]:
    """Bond vectors (frames, bonds, 3) once frames are superposed on some residues, and how far they still differ.

    The second, (frames,), is the residues' mean square deviation over their squared radius of gyration.
    """
    rotations, spread = core_rotations(sites, residues, xyz)
    return (xyz[:, bonds[:, 1]] - xyz[:, bonds[:, 0]]) @ rotations, spread


def core_rotations(sites: Sites, residues: set[int], xyz: Floats) -> tuple[Floats, Floats]:
    """The rotations (frames, 3, 3) of `in_core_frame`, and its second result."""
    reference = sites.structure.xyz
    core = sorted(centre_of(sites, each) for each in residues) if len(residues) >= _FEWEST_IN_CORE else None
    moving, fixed = (xyz[:, core], reference[core]) if core else (xyz[:, : len(reference)], reference)
    rotations = superposition(moving, fixed)[0].astype(xyz.dtype)
    moving, fixed = moving - moving.mean(axis=1, keepdims=True), (fixed - fixed.mean(axis=0)).astype(xyz.dtype)
    spread = np.sum((moving @ rotations - fixed) ** 2, axis=(1, 2)) / np.sum(fixed**2)
    return rotations, spread


def dipolar_terms(vectors: Floats) -> Floats:
    """(..., 5) whose product with a tensor's five numbers is uᵀSu/r³, for bond vectors (..., 3)."""
    x, y, z = np.moveaxis(vectors, -1, 0) / lengths(vectors) ** 2.5
    return np.stack([y * y - x * x, z * z - x * x, 2 * x * y, 2 * x * z, 2 * y * z], axis=-1)


def dipolar_slopes(vectors: Floats, terms: Floats, slopes: Floats) -> Floats:
    """(bonds, 3) The slopes of a number by bond vectors, from those (bonds, 5) by their `dipolar_terms`."""
    (x, y, z), (yy, zz, xy, xz, yz) = vectors.T, slopes.T
    turning = np.stack([xy * y + xz * z - (yy + zz) * x, yy * y + xy * x + yz * z, zz * z + xz * x + yz * y], axis=1)
    squares = np.vecdot(vectors, vectors)[:, None]
    return 2 * turning / squares**2.5 - 5 * np.vecdot(terms, slopes)[:, None] * vectors / squares


def window_of(sites: Sites, residue: int) -> list[int]:
    """The central atoms of a residue and its neighbours in the chain, padded with -1."""
    chain_of, in_chain = sites.structure.chain_of, sites.structure.in_chain
    around = range(max(residue - _WINDOW, 0), min(residue + _WINDOW + 1, len(chain_of)))
    atoms = [centre_of(sites, each) for each in around if chain_of[each] == chain_of[residue] and in_chain[each]]
    return atoms + [-1] * (2 * _WINDOW + 1 - len(atoms))


@njit(cache=True, error_model="numpy")
def local_couplings(xyz: Floats, bonds: Ints, windows: Ints) -> Floats:
    """uᵀSu/r³, (frames, bonds), where each bond's window of the chain aligns by its shape (Almond and Axelsen 2002).

    S is the traceless part of √G, for the window's gyration tensor G. Its size is left to a fitted scale.
    """
    result = np.zeros((len(xyz), len(bonds)), np.float32)
    gyration, centre, bond = np.empty((3, 3)), np.empty(3), np.empty(3)
    for f in range(len(xyz)):
        frame = xyz[f]
        for b in range(len(bonds)):
            count, gyration[:], centre[:] = 0, 0, 0
            for atom in windows[b]:
                if atom >= 0:
                    count += 1
                    for i in range(3):
                        along = float(frame[atom, i]) - frame[bonds[b, 0], i]
                        centre[i] += along
                        for j in range(3):
                            gyration[i, j] += along * (frame[atom, j] - frame[bonds[b, 0], j])
            if count > 2:
                for i in range(3):
                    for j in range(3):
                        gyration[i, j] = (gyration[i, j] - centre[i] * centre[j] / count) / count
                for i in range(3):
                    bond[i] = frame[bonds[b, 1], i] - frame[bonds[b, 0], i]
                result[f, b] = _steric_coupling(gyration, bond)
    return result


@njit(inline="always")
def _steric_coupling(g: Floats, bond: Floats) -> float:
    """With G's eigenvalues in closed form, √G follows from Cayley and Hamilton's theorem."""
    mean = (g[0, 0] + g[1, 1] + g[2, 2]) / 3
    xx, yy, zz, xy, xz, yz = g[0, 0] - mean, g[1, 1] - mean, g[2, 2] - mean, g[0, 1], g[0, 2], g[1, 2]
    spread = np.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-12
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = np.arccos(min(max(determinant / (2 * spread**3), -1.0), 1.0)) / 3
    largest, smallest = mean + 2 * spread * np.cos(angle), mean + 2 * spread * np.cos(angle + 2 * np.pi / 3)
    a, b, c = np.sqrt(largest), np.sqrt(max(3 * mean - largest - smallest, 1e-9)), np.sqrt(max(smallest, 0.0))
    first, second, third = a + b + c, a * b + b * c + a * c, a * b * c
    square = once = twice = 0.0
    for i in range(3):
        moved = g[i, 0] * bond[0] + g[i, 1] * bond[1] + g[i, 2] * bond[2]
        square, once, twice = square + bond[i] ** 2, once + bond[i] * moved, twice + moved**2
    root = (-twice + (first * first - second) * once + first * third * square) / (first * second - third)
    return (root / square - first / 3) / square**1.5
