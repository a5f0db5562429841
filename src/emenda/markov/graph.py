"""Transition counts as an undirected graph, and the linear systems that live on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg, spsolve

DENSE_UP_TO = 600
"""The number of states below which dense algebra is the faster."""


def connected_states(counts: Any) -> np.ndarray:
    """The set of states, each reachable from every other, that holds the most counts."""
    entries = sparse.coo_array(counts)
    _, component = connected_components(entries > 0, connection="strong")
    inside = component[entries.row] == component[entries.col]
    held = np.bincount(component[entries.row[inside]], entries.data[inside], minlength=1)
    return np.flatnonzero(component == held.argmax())


@dataclass(frozen=True)
class CountGraph:
    """Counts c among connected states. Each edge joins states i < j."""

    i: np.ndarray
    j: np.ndarray
    forward: np.ndarray
    """c_ij of each edge."""
    backward: np.ndarray
    """c_ji of each edge."""
    staying: np.ndarray
    """c_ii of each state."""

    @classmethod
    def of(cls, counts: sparse.csr_array) -> "CountGraph":
        # As real and imaginary parts, the two directions share one pattern of edges.
        edges = sparse.triu(counts + 1j * counts.T, k=1, format="coo")
        i, j = edges.row.astype(np.intp), edges.col.astype(np.intp)
        return cls(i, j, edges.data.real.copy(), edges.data.imag.copy(), counts.diagonal())

    @property
    def size(self) -> int:
        return len(self.staying)

    @property
    def crossings(self) -> np.ndarray:
        return self.forward + self.backward

    @property
    def totals(self) -> np.ndarray:
        """c_i, the counts that start in each state."""
        return self.gather(self.forward, self.backward) + self.staying

    def gather(self, at_i: np.ndarray, at_j: np.ndarray) -> np.ndarray:
        """For each state, the sum of what its edges hold for it."""
        return np.bincount(self.i, at_i, self.size) + np.bincount(self.j, at_j, self.size)

    def matrix(self, diagonal: np.ndarray, upper: np.ndarray, lower: np.ndarray) -> sparse.coo_array:
        states = np.arange(self.size)
        places = np.concatenate([states, self.i, self.j]), np.concatenate([states, self.j, self.i])
        return sparse.coo_array((np.concatenate([diagonal, upper, lower]), places))

    def solve(self, diagonal: np.ndarray, coupling: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Solve a positive semidefinite system that has `coupling` on the edges."""
        scale = 1 / np.sqrt(np.maximum(diagonal, 1e-200))
        coupling = coupling * scale[self.i] * scale[self.j]
        unit = np.full(self.size, 1 + 1e-12)  # the excess makes a singular system definite
        if self.size <= DENSE_UP_TO:
            system = np.diag(unit)
            system[self.i, self.j] = coupling
            factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
            return scale * linalg.cho_solve(factor, scale * target, check_finite=False)
        # Well-joined graphs fill a factorisation but suit conjugate gradients; chains are the reverse.
        matrix = self.matrix(unit, coupling, coupling).tocsr()
        solution, unfinished = cg(matrix, scale * target, rtol=1e-7, maxiter=2000)
        return scale * (spsolve(matrix, scale * target, permc_spec="MMD_AT_PLUS_A") if unfinished else solution)
