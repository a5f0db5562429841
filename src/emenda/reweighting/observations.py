"""Measured averages, beside what each state would give for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from emenda.errors import InputError

_WORTH_SINGLE_PRECISION = 500_000
"""So many numbers, given in single precision as those of frames are, stay in it."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Observables known up to a few linear coefficients, such as the five of an alignment tensor."""

    rows: np.ndarray
    """Which observables, (r,)."""
    basis: np.ndarray
    """(states, r, coefficients). Its product with the coefficients gives their expectations."""

    def linearised(
        self, weights: np.ndarray, measured: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Expectations (states, r) with the coefficients that fit best, and their mean's derivatives by those."""
        design = np.tensordot(weights.astype(self.basis.dtype), self.basis, 1).astype(float)
        sizes = np.linalg.norm(design / errors[:, None], axis=0).clip(1e-300)
        coefficients = np.linalg.lstsq(design / errors[:, None] / sizes, measured / errors)[0] / sizes
        return self.basis @ coefficients.astype(self.basis.dtype), (design / sizes).T


@dataclass(frozen=True, eq=False)
class SquaredAverage:
    """Observables that are the squared length of an averaged vector, as order parameters are."""

    rows: np.ndarray
    basis: np.ndarray
    """The vectors, (states, r, components)."""

    def linearised(
        self, weights: np.ndarray, measured: np.ndarray, errors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Expectations whose mean has the right value and slope at these weights. Nothing is fitted."""
        mean = np.tensordot(weights.astype(self.basis.dtype), self.basis, 1)
        return np.einsum("src,rc->sr", self.basis, 2 * mean) - np.sum(mean**2, axis=1), np.empty((0, len(self.rows)))


@dataclass(frozen=True, eq=False)
class Observations:
    """k measurements, and their expectations in n states. Build it with `Observations.of`."""

    expectations: np.ndarray
    measured: np.ndarray
    sigma: np.ndarray
    """Standard errors (k,), or their covariance (k, k)."""
    bounds: np.ndarray
    """+1 where the measurement is only an upper bound, -1 where only a lower one, 0 where it is a value."""
    powers: np.ndarray
    """p, where the observable is the power xᵖ of what was measured, and its error was carried over by the slope."""
    sets: np.ndarray
    """The data set of each. Cross-validation gives each set its own error scale."""
    sites: np.ndarray
    """Measurements of one site, such as one bond in several media, are held out together."""
    labels: Sequence[str]
    calibrations: Sequence[Calibration | SquaredAverage] = ()

    @classmethod
    def of(
        cls,
        expectations: Any,
        measured: Any,
        sigma: Any,
        *,
        bounds: Any = 0,
        powers: Any = 1,
        sets: Any = 0,
        sites: Any = None,
        labels: Sequence[str] | None = None,
        calibrations: Sequence[Calibration | SquaredAverage] = (),
    ) -> "Observations":
        """From any arrays, which are checked. One value may stand for all k, and sets and sites may be names."""
        measured, sigma = np.atleast_1d(np.asarray(measured, float)), np.asarray(sigma, float)
        expectations, k = np.asarray(expectations), len(measured)
        if expectations.dtype != np.float32 or expectations.size < _WORTH_SINGLE_PRECISION:
            expectations = expectations.astype(float)
        expectations = expectations[:, None] if expectations.ndim == 1 else expectations
        if measured.ndim != 1 or k == 0 or expectations.shape[1:] != (k,):
            raise InputError(
                f"expectations must have the shape (states, k) and measured (k,), with k ≥ 1. "
                f"They have {expectations.shape} and {measured.shape}."
            )
        if not np.isfinite(measured).all():
            raise InputError(
                f"measured[{np.argmin(np.isfinite(measured))}] is not a number. Leave that observable out."
            )
        sigma = sigma if sigma.shape == (k, k) else _one_each("sigma", sigma, k)
        variances = np.diag(sigma) if sigma.ndim == 2 else sigma
        if not (np.isfinite(sigma).all() and variances.min() > 0):
            raise InputError("sigma must be finite and positive. For an exact fit, pass theta=0.")
        bounds = np.sign(_one_each("bounds", bounds, k)).astype(int)
        if sigma.ndim == 2 and (bounds.any() or not _is_covariance(sigma)):
            raise InputError(
                "A (k, k) sigma must be a symmetric, positive definite covariance, and cannot have bounds."
            )
        sets = np.unique(_one_each("sets", sets, k), return_inverse=True)[1]
        sites = np.arange(k) if sites is None else np.unique(_one_each("sites", sites, k), return_inverse=True)[1]
        labels = [f"observable {index}" for index in range(k)] if labels is None else list(labels)
        return cls(
            expectations, measured, sigma, bounds, _one_each("powers", powers, k), sets, sites, labels, calibrations
        )

    def among(self, states: np.ndarray) -> "Observations":
        """The same observations for some of the states."""
        expectations = self.expectations if len(states) == len(self.expectations) else self.expectations[states]
        if not np.isfinite(expectations).all():
            state, column = np.argwhere(~np.isfinite(expectations))[0]
            raise InputError(f"The expectation of {self.labels[column]} in state {states[state]} is not a number.")
        calibrations = [replace(each, basis=each.basis[states]) for each in self.calibrations]
        return replace(self, expectations=expectations, calibrations=calibrations)

    def with_errors_scaled(self, factors: np.ndarray) -> "Observations":
        """One factor for each data set."""
        each = factors[self.sets]
        return replace(self, sigma=self.sigma * (np.outer(each, each) if self.sigma.ndim == 2 else each))

    def redrawn(self, factors: np.ndarray, rng: np.random.Generator) -> "Observations":
        """As if measured again, with each data set's errors widened by its factor."""
        factor, normal = self.with_errors_scaled(factors).error_factor, rng.standard_normal(len(self.measured))
        measured = self.measured + (factor @ normal if factor.ndim == 2 else factor * normal)
        rows = np.flatnonzero(self.powers != 1)
        if not len(rows):
            return replace(self, measured=measured)
        # Drawn as x, not as xᵖ, which must stay positive.
        power, sigma = self.powers[rows], self.sigma.copy()
        ratio = (1 + (measured[rows] / self.measured[rows] - 1) / power).clip(0.5, 2)
        measured[rows], sigma[rows] = self.measured[rows] * ratio**power, sigma[rows] * ratio ** (power - 1)
        return replace(self, measured=measured, sigma=sigma)

    @cached_property
    def error_factor(self) -> np.ndarray:
        """L, whose L·Lᵀ is the errors' covariance; only its diagonal if they are independent."""
        return linalg.cholesky(self.sigma, lower=True) if self.sigma.ndim == 2 else self.sigma

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """`values` (..., k) in units of independent errors."""
        if self.sigma.ndim == 1:
            return values / self.sigma
        return linalg.solve_triangular(self.error_factor, values.T, lower=True).T

    def linearised(self, populations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expectations (n, k) that hold near these populations, and their mean's derivatives by fitted coefficients."""
        if not self.calibrations:
            return self.expectations, np.empty((0, len(self.measured)))
        expectations, derivatives = self.expectations.copy(), []
        errors = np.sqrt(np.diag(self.sigma)) if self.sigma.ndim == 2 else self.sigma
        for each in self.calibrations:
            expectations[:, each.rows], own = each.linearised(populations, self.measured[each.rows], errors[each.rows])
            derivative = np.zeros((len(own), len(self.measured)))
            derivative[:, each.rows] = own
            derivatives.append(derivative)
        return expectations, np.vstack(derivatives)

    def predict(self, populations: np.ndarray) -> np.ndarray:
        """The averages (k,), with any tensors and scales fitted at these populations."""
        return average(populations, self.linearised(populations)[0])

    def deviations(self, expectations: np.ndarray, corrections: np.ndarray) -> np.ndarray:
        """A new array of `expectations` less the measurements, in units of the errors times their `corrections`."""
        deviations = expectations - self.measured.astype(expectations.dtype)
        if self.sigma.ndim == 2:
            return self.whiten(deviations) / corrections
        deviations /= (self.sigma * corrections).astype(deviations.dtype)
        return deviations

    def residuals(self, predicted: np.ndarray) -> np.ndarray:
        """In units of the errors. A bound that holds leaves none."""
        return violations(self.whiten(predicted - self.measured), self.bounds) / self.error_corrections(predicted)

    def error_corrections(self, predicted: np.ndarray) -> np.ndarray:
        """The factor by which each error must change to hold as far away as the prediction.

        An error carried over to xᵖ by the slope holds only near the measurement: in r⁻⁶, no distance is more than
        r/(6·δr) errors too long. So beyond one error, the rest of a miss counts in x itself.
        """
        factors, rows = np.ones(len(self.measured)), np.flatnonzero(self.powers != 1)
        if len(rows):
            power, share = self.powers[rows], (predicted[rows] / self.measured[rows]).clip(1e-30)
            error, miss = self.sigma[rows] / np.abs(power * self.measured[rows]), share ** (1 / power) - 1
            near = miss.clip(-error, error)
            counted = np.abs((1 + near) ** power - 1) / np.abs(power) + np.abs(miss - near)
            factors[rows] = np.where(miss == near, 1, np.abs((share - 1) / power) / counted.clip(1e-300))
        return factors

    def out_of_reach(self, populations: np.ndarray) -> np.ndarray:
        """The measurements that lie outside the range of all states, so that no weights can match them."""
        expectations = self.linearised(populations)[0]
        too_low = (self.measured < expectations.min(axis=0)) & (self.bounds >= 0)
        too_high = (self.measured > expectations.max(axis=0)) & (self.bounds <= 0)
        return np.flatnonzero(too_low | too_high)


def average(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """In the precision of `values`, which are then not copied."""
    return (weights.astype(values.dtype) @ values).astype(float)


def violations(residuals: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The residuals, with 0 for each bound that holds."""
    return np.where(residuals * bounds < 0, 0, residuals)


def _one_each(name: str, values: Any, k: int) -> np.ndarray:
    if np.shape(values) not in ((), (k,)):
        raise InputError(f"{name} has the shape {np.shape(values)}, but there are {k} measurements.")
    return np.broadcast_to(values, k)


def _is_covariance(matrix: np.ndarray) -> bool:
    return np.allclose(matrix, matrix.T, atol=1e-10 * matrix.max()) and linalg.lapack.dpotrf(matrix)[1] == 0
