"""The correlation between a map and the density that atoms would give, with its gradient."""

import numba
import numpy as np

from emenda.arrays import Floats
from emenda.cryoem.maps import DensityMap

_REACH = 3.0  # in widths of an atom


class Correlation:
    """About the solvent's level, over the whole grid. Each heavy atom is one Gaussian."""

    def __init__(self, density: DensityMap) -> None:
        self.density = density
        self._target = np.ascontiguousarray(density.values / np.linalg.norm(density.values), np.float32)
        self._model = np.zeros_like(self._target)

    def __call__(self, xyz: Floats) -> float:
        return self.with_gradient(xyz)[0]

    def with_gradient(self, xyz: Floats) -> tuple[float, Floats]:
        spacing = self.density.spacing
        places = (xyz.astype(float) - self.density.origin) / spacing
        value, gradient = _correlate(places, self.density.sigma / spacing, self._target, self._model)
        return value, gradient / spacing


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _correlate(places: Floats, sigma: float, target: Floats, model: Floats) -> tuple[float, Floats]:
    """`target` has unit norm; `model` is room to work in."""
    n, span = len(places), int(2 * _REACH * sigma) + 1
    first, count = np.zeros((n, 3), np.int64), np.zeros((n, 3), np.int64)
    bell, slope = np.zeros((n, 3, span), np.float32), np.zeros((n, 3, span), np.float32)
    model[:] = 0
    for atom in range(n):
        for axis in range(3):
            low = min(max(np.ceil(places[atom, axis] - _REACH * sigma), -span), target.shape[axis])
            first[atom, axis] = max(low, 0)
            count[atom, axis] = min(low + span, target.shape[axis]) - first[atom, axis]
            for step in range(count[atom, axis]):
                offset = (first[atom, axis] + step - places[atom, axis]) / sigma
                if abs(offset) < _REACH:  # lowered to meet zero there
                    bell[atom, axis, step] = np.exp(-(offset**2) / 2) - np.exp(-(_REACH**2) / 2)
                    slope[atom, axis, step] = np.exp(-(offset**2) / 2) * offset / sigma
        x, y, z = first[atom, 0], first[atom, 1], first[atom, 2]
        for i in range(count[atom, 0]):
            for j in range(count[atom, 1]):
                for k in range(count[atom, 2]):
                    model[x + i, y + j, z + k] += bell[atom, 0, i] * bell[atom, 1, j] * bell[atom, 2, k]
    overlaps, gradients = np.zeros(2), np.zeros((2, n, 3))
    for which, grid in enumerate((target, model)):
        for atom in range(n):
            x, y, z = first[atom, 0], first[atom, 1], first[atom, 2]
            total = along_x = along_y = along_z = np.float32(0)
            for i in range(count[atom, 0]):
                for j in range(count[atom, 1]):
                    row = row_slope = np.float32(0)
                    for k in range(count[atom, 2]):
                        row += grid[x + i, y + j, z + k] * bell[atom, 2, k]
                        row_slope += grid[x + i, y + j, z + k] * slope[atom, 2, k]
                    total += bell[atom, 0, i] * bell[atom, 1, j] * row
                    along_x += slope[atom, 0, i] * bell[atom, 1, j] * row
                    along_y += bell[atom, 0, i] * slope[atom, 1, j] * row
                    along_z += bell[atom, 0, i] * bell[atom, 1, j] * row_slope
            overlaps[which] += total
            gradients[which, atom, 0], gradients[which, atom, 1], gradients[which, atom, 2] = along_x, along_y, along_z
    norm = np.sqrt(overlaps[1]) + 1e-30
    return overlaps[0] / norm, (gradients[0] - overlaps[0] / norm**2 * gradients[1]) / norm
