"""The correlation between a map and the density that atoms would give."""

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
        spacing = self.density.spacing
        places = (xyz.astype(float) - self.density.origin) / spacing
        _spread(places, self.density.sigma / spacing, self._model)
        norm = np.sqrt(np.sum(self._model**2, dtype=float))
        return float(np.sum(self._model * self._target, dtype=float) / (norm + 1e-30))


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _spread(places: Floats, sigma: float, model: Floats) -> None:
    """Fills the grid `model` with a Gaussian at each place. Lengths are in voxels."""
    n, span = len(places), int(2 * _REACH * sigma) + 1
    first, count = np.zeros((n, 3), np.int64), np.zeros((n, 3), np.int64)
    bell = np.zeros((n, 3, span), np.float32)
    model[:] = 0
    for atom in range(n):
        for axis in range(3):
            low = min(max(np.ceil(places[atom, axis] - _REACH * sigma), -span), model.shape[axis])
            first[atom, axis] = max(low, 0)
            count[atom, axis] = min(low + span, model.shape[axis]) - first[atom, axis]
            for step in range(count[atom, axis]):
                offset = (first[atom, axis] + step - places[atom, axis]) / sigma
                if abs(offset) < _REACH:  # lowered to meet zero there
                    bell[atom, axis, step] = np.exp(-(offset**2) / 2) - np.exp(-(_REACH**2) / 2)
        x, y, z = first[atom, 0], first[atom, 1], first[atom, 2]
        for i in range(count[atom, 0]):
            for j in range(count[atom, 1]):
                for k in range(count[atom, 2]):
                    model[x + i, y + j, z + k] += bell[atom, 0, i] * bell[atom, 1, j] * bell[atom, 2, k]
