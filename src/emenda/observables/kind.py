"""A kind of measurement, and what its forward model provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.observables.measurements import Measurement, curves, stated_values
from emenda.reweighting.observations import Calibration, SquaredAverage

if TYPE_CHECKING:
    from emenda.observables.settings import DataSettings
    from emenda.observables.sites import Sites

Backward = Callable[[Floats, Floats], None]
"""Given the slopes of some number by a predictor's values, it adds to that number's (atoms, 3) gradient."""
Differentiable = Callable[[Floats], tuple[Floats, Backward]]
"""The values for one conformation (atoms, 3), on the scale that averages linearly, and the way back from them."""


@dataclass(frozen=True)
class Kind:
    """All that tables, fits and reports need to know of one kind of measurement."""

    name: str
    """As the `kind` column and prefixes spell it."""
    unit: str = ""
    predictor: type[Predictor] | None = None
    """Its forward model. With none, or for a measurement with no sites, a per-frame table must predict it."""
    sites: int = 0
    """How many sites a measurement names."""
    needs_atoms: bool = False
    """Whether each site must name its atom, as well as its residue."""
    axis: str = ""
    """For the points of a curve: the unit of their places on it."""
    power: float = 1
    """An ensemble gives ⟨xᵖ⟩^(1/p): -6 for an NOE's distance, 2 for a radius of gyration."""
    bound: Literal[-1, 0, 1] = 0
    """+1 if the value is only an upper bound, -1 if only a lower one."""
    relative_error: float | None = None
    """The forward model's own error, unless its predictor knows better."""
    fitted: Literal["", "scale", "scale and offset"] = ""
    """What is fitted to each curve, along with the weights."""
    family: str = ""
    """Kinds of one family in one file share an error scale, and a prefix of this name picks them all."""
    for_one_model: type[Predictor] | None = None
    """Its forward model for a lone structure, if `predictor` suits only an ensemble."""
    has_q_factor: bool = False
    """Whether the field judges it by Q."""
    unstated_error: float = 0
    """The forward model's own relative error, where the field's χ² leaves it out. No model is moved to fit closer."""
    is_local: bool = False
    """Whether it speaks of a few neighbouring atoms alone, and says nothing of the fold."""
    has_false_ones: bool = False
    """Whether a fair share of such measurements are plainly wrong, as cross-links are."""
    is_kinetic: bool = False
    """Whether it depends on rates. Only a Markov model predicts such a kind, and it is never fitted."""

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Frames:
    xyz: Floats
    """(frames, atoms, 3) in Å, with the atoms that `Sites` has placed."""
    columns: Mapping[str, Floats]
    """These frames' part of the per-frame tables."""


@dataclass(frozen=True)
class Expectations:
    """What each of some states or frames gives for a predictor's measurements, on the scale that averages linearly."""

    values: Floats
    """(states, measurements). The rows that `nonlinear` names are ignored."""
    nonlinear: Sequence[Calibration | SquaredAverage] = ()
    """Measurements with fitted coefficients, such as a tensor, and those that are the square of an average."""
    notes: Sequence[str] = field(default_factory=list)


class Predictor(ABC):
    """A forward model. The kinds that name one class share one instance of it."""

    finds_own_sites = False
    """True if it matches sites to the molecule itself, with no check of their numbering and no mean over chains."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        self.sites, self.settings = sites, settings
        self.measurements: list[Measurement] = []
        self.notes: list[str] = []

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """All that it is about to get, in their order, with whatever only the whole set tells, such as a unit."""
        return measurements

    @abstractmethod
    def prepare(self, measurement: Measurement) -> None:
        """Get ready to predict one more measurement, or raise `UnusableError`. It is then added to `measurements`."""

    @abstractmethod
    def quantities(self, frames: Frames) -> Floats:
        """(frames, any number) of whatever averages linearly over frames. By default, each measurement's xᵖ."""

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        """From the quantities' `averages` in each state, whose `weights` the simulation gives."""
        fitted = [Calibration(rows, self.basis(rows, averages[:, rows])) for rows in self.fitted_rows()]
        return Expectations(averages, fitted)

    def fitted_rows(self) -> list[Ints]:
        """Each group of measurements that is known only up to a few linear coefficients, such as a curve's scale."""
        return [rows for rows in curves(self.measurements) if self.measurements[rows[0]].kind.fitted]

    def basis(self, rows: Ints, values: Floats) -> Floats:
        """(states, rows, coefficients) for one of `fitted_rows`, from its `values` (states, rows)."""
        has_offset = self.measurements[rows[0]].kind.fitted == "scale and offset"
        return np.stack([values, np.ones_like(values)] if has_offset else [values], axis=2)

    def differentiable(self, near: Floats) -> Differentiable | None:
        """The forward model for single conformations like `near`, (atoms, 3); or None if it can move no model.

        What changes slowly or by jumps, such as the weights of a label's rotamers, may be held as it is in `near`.
        The values are (measurements,), or (measurements, coefficients) if all are fitted to a basis of their own.
        """
        return None

    def default_errors(self) -> Sequence[float]:
        """The error of each measurement, if it comes with none: the model's own."""
        return [abs(each.value) * (each.kind.relative_error or np.nan) for each in self.measurements]

    def least_errors(self) -> Sequence[float]:
        """To which smaller stated errors are raised: no fit can be closer than the model is right."""
        return self.default_errors()

    def targets(self) -> tuple[Floats, Floats, Floats]:
        """The measured values, their errors and their bounds, on the scale that averages linearly."""
        return self.carried_over(*stated_values(self.measurements))

    def carried_over(self, values: Floats, errors: Floats, bounds: Floats) -> tuple[Floats, Floats, Floats]:
        """From the stated scale to that which averages linearly, by the slope at each value."""
        step = 1e-4 * errors
        slopes = (self.to_linear(values + step) - self.to_linear(values - step)) / (2 * step)
        return self.to_linear(values), np.abs(slopes) * errors, bounds * np.sign(slopes)

    def to_linear(self, values: Floats) -> Floats:
        """Values (..., measurements) as they are stated, on the scale that averages linearly. It must be monotonic."""
        return _raised(values, self.powers)

    def to_stated(self, averages: Floats) -> Floats:
        """The inverse of `to_linear`."""
        return _raised(averages, 1 / self.powers)

    def stated_slopes(self, linear: Floats, stated: Floats) -> Floats:
        """The derivatives of `to_stated`, which gives `stated` for `linear`."""
        return np.divide(stated, self.powers * linear, np.ones(len(linear)), where=self.powers != 1)

    @cached_property
    def powers(self) -> Floats:
        """For each measurement, the p of the xᵖ that is averaged."""
        return np.array([each.kind.power for each in self.measurements])


def _raised(values: Floats, powers: Floats) -> Floats:
    return values if np.all(powers == 1) else values**powers


def with_bounds(distance: Kind) -> list[Kind]:
    """A kind of distance, and its upper and lower bounds, such as noe, noe_upper and noe_lower."""
    upper, lower = (f"{distance.family}_{side}" for side in ("upper", "lower"))
    return [distance, replace(distance, name=upper, bound=1), replace(distance, name=lower, bound=-1)]
