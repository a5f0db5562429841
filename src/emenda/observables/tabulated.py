"""Measurements that another program has predicted for every frame."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.observables.kind import Expectations, Frames, Kind, Predictor
from emenda.observables.measurements import Measurement, UnusableError, grouped, stated_values

KINDS = [Kind("shift", "ppm", sites=1, needs_atoms=True), Kind("table")]

_SHIFT_ERRORS = {"N": 2.45, "C": 1.09, "CA": 0.94, "CB": 1.14, "H": 0.49, "HA": 0.25}
"""In ppm: those of SPARTA+ (Shen and Bax 2010). Other atoms get their element's."""
_SHORTEST_DISTANCE = 1.2  # Å


def column_of(measurement: Measurement) -> str:
    """The name of the per-frame column that could predict it, such as "14 CA" for a shift; or empty."""
    if measurement.sites and measurement.kind.predictor is None and not measurement.label:
        return f"{measurement.sites[0].number} {measurement.sites[0].atom}"
    return measurement.label if measurement.kind.predictor is None or not measurement.sites else ""


class Tabulated(Predictor):
    """Each measurement has a column, which is averaged as its kind is."""

    def __init__(self, labels: Collection[str]) -> None:
        self.measurements, self.notes, self._labels = [], [], labels
        self._columns: list[str] = []

    def prepare(self, measurement: Measurement) -> None:
        column = column_of(measurement)
        if column not in self._labels and not measurement.label:
            raise UnusableError("are shifts that no --per-frame table predicts")
        if column not in self._labels:
            raise InputError(f"no --per-frame table has a column '{column}'. Give one that predicts it.")
        if measurement.error is None and not _own_error(measurement) and measurement.kind.relative_error is None:
            raise InputError(
                "it has no error, and that of its predictor is not known here. Give the larger of the two."
            )
        self._columns.append(column)

    def quantities(self, frames: Frames) -> Floats:
        with np.errstate(divide="ignore"):
            return self.to_linear(np.column_stack([frames.columns[column] for column in self._columns]))

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        measured, errors, _ = stated_values(self.measurements)
        for rows in grouped(self.measurements, "file", "kind", "medium"):
            first = self.measurements[rows[0]]
            if first.kind.unit == "Å":
                mean = (weights @ averages[:, rows]) ** (1 / first.kind.power)
                if np.median(mean) < _SHORTEST_DISTANCE:
                    raise InputError(f"The per-frame distances for {first.file} seem to be in nm. Give them in Å.")
            elif first.kind.name == "rdc":  # the degree of alignment is fitted once, to the simulation, as BME does
                mean = weights @ averages[:, rows] / errors[rows]
                factors = np.ones(averages.shape[1], averages.dtype)
                factors[rows] = mean @ (measured[rows] / errors[rows]) / (mean @ mean or 1)
                averages = averages * factors
        return super().expectations(averages, weights)

    @cached_property
    def powers(self) -> Floats:
        """A PRE's ratio or rate has the power of the distance behind it, but a table holds the ratio or rate itself."""
        kinds = [each.kind for each in self.measurements]
        return np.array([1 if kind.name in ("pre", "pre_rate") else kind.power for kind in kinds])

    def default_errors(self) -> list[float]:
        return [own or other for own, other in zip(self.least_errors(), super().default_errors(), strict=True)]

    def least_errors(self) -> list[float]:
        return [_own_error(each) for each in self.measurements]


def _own_error(measurement: Measurement) -> float:
    """That of the program that predicts it, or 0 if it is unknown."""
    if measurement.kind.name != "shift" or not measurement.sites:
        return 0
    atom = measurement.sites[0].atom
    return _SHIFT_ERRORS.get(atom[:2]) or _SHIFT_ERRORS.get(atom[:1], 0)
