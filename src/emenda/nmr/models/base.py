"""What every forward model provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from emenda.nmr.measurements import Measurement


@dataclass(frozen=True)
class Frames:
    xyz: np.ndarray
    """(frames, atoms, 3) in Å, placed atoms included."""
    columns: Mapping[str, np.ndarray]
    """These frames' part of the per-frame tables."""


@dataclass(frozen=True)
class Expectations:
    values: np.ndarray
    """(states, measurements)."""
    fitted: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    """Measurements that need coefficients fitted: their indices, and a basis (states, indices, coefficients)."""
    notes: list[str] = field(default_factory=list)


class Predictor(ABC):
    """Predicts one family of measurements from per-frame quantities that average linearly."""

    def __init__(self) -> None:
        self.measurements: list[Measurement] = []

    @abstractmethod
    def prepare(self, measurement: Measurement) -> None:
        """Get ready to predict one more measurement, or raise `UnusableError`. It is then added to `measurements`."""

    @abstractmethod
    def quantities(self, frames: Frames) -> np.ndarray:
        """(frames, any number)."""

    @abstractmethod
    def default_errors(self) -> Sequence[float]:
        """The model's own error for each measurement, for those that come with none."""

    def expectations(self, averages: np.ndarray, weights: np.ndarray) -> Expectations:
        """From the quantities' averages in each state, whose `weights` the simulation gives."""
        return Expectations(averages)

    def groups(self, *attributes: str) -> list[np.ndarray]:
        """The indices of the measurements, grouped by equal attributes."""
        groups: dict[tuple, list[int]] = {}
        for index, measurement in enumerate(self.measurements):
            groups.setdefault(tuple(getattr(measurement, name) for name in attributes), []).append(index)
        return [np.array(indices) for indices in groups.values()]


def tenth_of_size(values: np.ndarray) -> float:
    """The error of a model whose Q factor is 0.1."""
    return float(np.sqrt(np.mean(values**2))) / 10 or 1.0
