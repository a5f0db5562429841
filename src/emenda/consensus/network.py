"""The small learnt functions that judge members, as plain arrays."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from emenda.arrays import Floats
from emenda.runs.atomic import read_arrays, write_arrays

SHIPPED = Path(__file__).with_name("networks.npz")
_ITERATIONS = 80


class Network(NamedTuple):
    """One number from F features: a linear term, and H hidden units."""

    linear: Floats
    """(F,)"""
    inner: Floats
    """(F, H)"""
    offsets: Floats
    """(H,)"""
    outer: Floats
    """(H,)"""

    def __call__(self, features: Floats) -> Floats:
        return features @ self.linear + np.tanh(features @ self.inner + self.offsets) @ self.outer

    @classmethod
    def fitted(
        cls, features: Floats, loss: Callable[[Floats], tuple[float, Floats]], hidden: int, decay: float, tries: int = 1
    ) -> "Network":
        """The mean of so many `tries` at minimising `loss`, plus `decay` times the sum of the squared parameters.

        `loss` takes the (S,) outputs for (S, F) `features`, and gives its value and gradient.
        """
        count = features.shape[1]

        def unpacked(flat: Floats) -> Network:
            linear, inner, offsets, outer = np.split(
                flat.astype(np.float32), np.cumsum([count, count * hidden, hidden])
            )
            return cls(linear, inner.reshape(count, hidden), offsets, outer)

        def objective(flat: Floats) -> tuple[float, Floats]:
            network = unpacked(flat)
            units = np.tanh(features @ network.inner + network.offsets)
            value, slopes = loss(features @ network.linear + units @ network.outer)
            slopes = slopes.astype(np.float32)
            inward = slopes[:, None] * network.outer * (1 - units**2)
            parts = (slopes @ features, (features.T @ inward).ravel(), inward.sum(axis=0), slopes @ units)
            return 100 * float(value + decay * flat @ flat), 100 * (np.concatenate(parts) + 2 * decay * flat)

        found = []
        for seed in range(tries):
            first = np.append(np.zeros(count), np.random.default_rng(seed).normal(0, 0.2, (count + 2) * hidden))
            result = minimize(objective, first, method="L-BFGS-B", jac=True, options={"maxiter": _ITERATIONS})
            found.append(unpacked(result.x))
        linear, inner, offsets, outer = zip(*found, strict=True)
        return cls(np.mean(linear, axis=0), np.hstack(inner), np.hstack(offsets), np.hstack(outer) / tries)


class Networks(NamedTuple):
    ranking: Network
    """Of whole members."""
    weighting: Network
    """Of each member at each bead."""
    confidence: Network
    """Of a model at each bead."""

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_arrays(path)
        return cls(*(Network(*(stored[f"{role}_{part}"] for part in Network._fields)) for role in cls._fields))

    def save(self, path: Path) -> None:
        parts = {role: network._asdict() for role, network in self._asdict().items()}
        write_arrays(path, **{f"{role}_{part}": array for role in parts for part, array in parts[role].items()})


@cache
def shipped_networks() -> Networks:
    return Networks.load(SHIPPED)
