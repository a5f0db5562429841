"""How well predictions agree with each data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.observables.measurements import Measurement, grouped, stated_values
from emenda.reweighting.observations import violations


@dataclass(frozen=True)
class Misfit:
    """In the measurements' own units. A bound that holds has no residual."""

    rms: float
    chi2: float
    """For each measurement."""
    q: float | None
    """None for a kind that is not judged by Q."""


@dataclass(frozen=True)
class Agreement:
    """Of the measurements of one kind in one file and medium."""

    file: str
    kind: str
    medium: str
    unit: str
    rows: Ints
    """Their places among all the measurements."""
    misfit: Misfit

    @property
    def count(self) -> int:
        return len(self.rows)


def agreement(measurements: Sequence[Measurement], predicted: Floats, by_medium: bool = True) -> list[Agreement]:
    """For a forward model's `measurements`, and their predictions in stated units. Without `by_medium`, media pool."""
    measured, errors, _ = stated_values(measurements)
    deviations, found = residuals(measurements, predicted), []
    attributes = ("file", "kind", "medium") if by_medium else ("file", "kind")
    for rows in grouped(measurements, *attributes):
        first = measurements[rows[0]]
        misfit = Misfit(
            rms=float(np.sqrt(np.mean(deviations[rows] ** 2))),
            chi2=float(np.mean((deviations[rows] / errors[rows]) ** 2)),
            q=q_factor(predicted[rows], measured[rows]) if first.kind.has_q_factor else None,
        )
        medium = first.medium if by_medium else ""
        found.append(Agreement(first.file, first.kind.name, medium, first.kind.unit, rows, misfit))
    return found


def residuals(measurements: Sequence[Measurement], predicted: Floats) -> Floats:
    """Predictions (..., measurements) less the measurements, or 0 where a bound holds."""
    measured, _, bounds = stated_values(measurements)
    return violations(predicted - measured, bounds)


def q_factor(predicted: Floats, measured: Floats) -> float:
    """The RMS residual over the RMS measurement, or NaN if all are zero."""
    return float(np.linalg.norm(predicted - measured) / np.linalg.norm(measured)) if measured.any() else np.nan
