"""The quick protocol's restraint: for each pair of Cα atoms, minus the density of the ensemble's distances."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints

PAIR_RADIUS = 20.0  # Å
DISTANCES = np.arange(0, 40, 0.5)
_STEP = float(DISTANCES[1])

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


@dataclass(frozen=True, eq=False)
class PairDensity:
    pairs: Ints
    histograms: Floats
    """(P, distances) The weight at each distance. A pair that few members have pulls weakly."""

    @classmethod
    def around(cls, trace: Floats, members: Floats, weights: Floats) -> "PairDensity":
        """For the pairs that are near in `trace`, from (M, n, 3) members."""
        pairs = KDTree(trace).query_pairs(PAIR_RADIUS, output_type="ndarray")
        return cls(pairs, _histograms(members, weights / weights.sum(), pairs))

    def energies(self, bandwidth: float) -> Floats:
        """(P, distances) The kernel's long tails let a far consensus pull, though less than a near one."""
        kernel = 1 / (1 + ((DISTANCES[:, None] - DISTANCES) / bandwidth) ** 2)
        return -self.histograms @ kernel.astype(np.float32)

    def settle(self, trace: Floats, bandwidth: float) -> Floats:
        """The nearest minimum."""
        arguments = (self.pairs, self.energies(bandwidth))
        result = minimize(energy_and_gradient, trace.ravel(), arguments, "L-BFGS-B", jac=True, options={"maxiter": 40})
        return result.x.reshape(-1, 3)


@_kernel
def _histograms(members: Floats, weights: Floats, pairs: Ints) -> Floats:
    """Each distance is shared between the two grid points beside it."""
    counts = np.zeros((len(pairs), len(DISTANCES)), np.float32)
    by_atom = np.ascontiguousarray(members.transpose(1, 0, 2))
    for pair in range(len(pairs)):
        a, b = by_atom[pairs[pair, 0]], by_atom[pairs[pair, 1]]
        for m in range(len(weights)):
            place = np.sqrt((a[m, 0] - b[m, 0]) ** 2 + (a[m, 1] - b[m, 1]) ** 2 + (a[m, 2] - b[m, 2]) ** 2) / _STEP
            if place < len(DISTANCES) - 1:
                below = int(place)
                counts[pair, below] += weights[m] * (below + 1 - place)
                counts[pair, below + 1] += weights[m] * (place - below)
    return counts


@_kernel
def energy_and_gradient(flat: Floats, pairs: Ints, tables: Floats) -> tuple[float, Floats]:
    """Of flattened coordinates. The tables are read as quadratic B-splines, so the gradient is continuous."""
    xyz, energy = flat.reshape(-1, 3), 0.0
    gradient = np.zeros_like(xyz)
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        d = (xyz[i, 0] - xyz[j, 0], xyz[i, 1] - xyz[j, 1], xyz[i, 2] - xyz[j, 2])
        r = np.sqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2) + 1e-9
        knot = min(max(int(r / _STEP + 0.5), 1), len(DISTANCES) - 2)
        t = r / _STEP - knot
        within = min(max(t, -0.5), 0.5)
        before, at, after = tables[pair, knot - 1], tables[pair, knot], tables[pair, knot + 1]
        slope = before * (within - 0.5) - 2 * at * within + after * (within + 0.5)
        energy += before * (0.5 - within) ** 2 / 2 + at * (0.75 - within**2) + after * (0.5 + within) ** 2 / 2
        energy += slope * (t - within)
        for axis in range(3):
            gradient[i, axis] += slope / _STEP * d[axis] / r
            gradient[j, axis] -= slope / _STEP * d[axis] / r
    return energy, gradient.ravel()
