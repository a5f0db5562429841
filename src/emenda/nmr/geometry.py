"""Geometry over many frames. Coordinates are (frames, atoms, 3), in Å."""

import numpy as np
from numba import njit


def dihedrals(xyz: np.ndarray, quartets: np.ndarray) -> np.ndarray:
    """The cosine and the sine of each dihedral, (frames, 2, quartets)."""
    return _dihedrals(np.ascontiguousarray(xyz, np.float32), np.asarray(quartets, np.uintp).reshape(-1, 4))


def inverse_sixth_sums(xyz: np.ndarray, pairs: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """Σ r⁻⁶ over the pairs that each of `count` owners has, (frames, count)."""
    return _inverse_sixth_sums(np.ascontiguousarray(xyz, np.float32), pairs, owners, count)


def rotations_onto(reference: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """For each frame, the rotation R (3, 3) that best lays its centred coordinates x on the reference, as x @ R."""
    left, _, right = np.linalg.svd(xyz.transpose(0, 2, 1) @ (reference - reference.mean(axis=0)))
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / lengths(vectors)[..., None]


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


@njit(inline="always")
def from_to(frame: np.ndarray, start: int, end: int) -> tuple[float, float, float]:
    return frame[end, 0] - frame[start, 0], frame[end, 1] - frame[start, 1], frame[end, 2] - frame[start, 2]


@njit(cache=True, error_model="numpy")
def _dihedrals(xyz: np.ndarray, quartets: np.ndarray) -> np.ndarray:
    result = np.empty((len(xyz), 2, len(quartets)), np.float32)
    bonds = np.empty((9, len(quartets)), np.float32)
    for f in range(len(xyz)):
        frame, cosines, sines = xyz[f], result[f, 0], result[f, 1]
        for q in range(len(quartets)):
            for bond in range(3):
                x, y, z = from_to(frame, quartets[q, bond], quartets[q, bond + 1])
                bonds[3 * bond, q], bonds[3 * bond + 1, q], bonds[3 * bond + 2, q] = x, y, z
        for q in range(len(quartets)):  # apart from the gathering, this loop runs on vectors
            ax, ay, az = bonds[0, q], bonds[1, q], bonds[2, q]
            bx, by, bz = bonds[3, q], bonds[4, q], bonds[5, q]
            cx, cy, cz = bonds[6, q], bonds[7, q], bonds[8, q]
            nx, ny, nz = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
            x = (ay * bz - az * by) * nx + (az * bx - ax * bz) * ny + (ax * by - ay * bx) * nz
            y = (ax * nx + ay * ny + az * nz) * np.sqrt(bx * bx + by * by + bz * bz)
            norm = np.sqrt(x * x + y * y)
            cosines[q], sines[q] = x / norm, y / norm
    return result


@njit(cache=True, error_model="numpy")
def _inverse_sixth_sums(xyz: np.ndarray, pairs: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    result = np.zeros((len(xyz), count), np.float32)
    for f in range(len(xyz)):
        frame = xyz[f]
        for p in range(len(pairs)):
            x, y, z = from_to(frame, pairs[p, 0], pairs[p, 1])
            square = x * x + y * y + z * z
            result[f, owners[p]] += 1 / (square * square * square)
    return result
