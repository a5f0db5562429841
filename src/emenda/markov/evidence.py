"""Measured averages, beside what each state would give for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from emenda.errors import InputError


@dataclass(frozen=True, eq=False)
class Calibration:
    """Observables known up to a few linear coefficients, such as the five of an alignment tensor."""

    rows: np.ndarray
    """Which observables, (r,)."""
    basis: np.ndarray
    """(states, r, coefficients). Its product with the coefficients gives their expectations."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """k measurements, and their expectations in n states. Build it with `Evidence.of`."""

    expectations: np.ndarray
    measured: np.ndarray
    sigma: np.ndarray
    """Standard errors (k,), or their covariance (k, k)."""
    bounds: np.ndarray
    """+1 where the measurement is only an upper bound, -1 where only a lower one, 0 where it is a value."""
    sets: np.ndarray
    """The data set of each. Cross-validation gives each set its own error scale."""
    sites: np.ndarray
    """Measurements of one site, such as one bond in several media, are held out together."""
    labels: Sequence[str]
    calibrations: Sequence[Calibration] = ()

    @classmethod
    def of(
        cls,
        expectations: Any,
        measured: Any,
        sigma: Any,
        *,
        bounds: Any = 0,
        sets: Any = 0,
        sites: Any = None,
        labels: Sequence[str] | None = None,
        calibrations: Sequence[Calibration] = (),
    ) -> "Evidence":
        measured, sigma = np.atleast_1d(np.asarray(measured, float)), np.asarray(sigma, float)
        expectations, k = np.asarray(expectations, float), len(measured)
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
        return cls(expectations, measured, sigma, bounds, sets, sites, labels, calibrations)

    def among(self, states: np.ndarray) -> "Evidence":
        """The same evidence for some of the states."""
        expectations = self.expectations if len(states) == len(self.expectations) else self.expectations[states]
        if not np.isfinite(expectations).all():
            state, column = np.argwhere(~np.isfinite(expectations))[0]
            raise InputError(f"The expectation of {self.labels[column]} in state {states[state]} is not a number.")
        calibrations = [Calibration(each.rows, each.basis[states]) for each in self.calibrations]
        return replace(self, expectations=expectations, calibrations=calibrations)

    def with_errors_scaled(self, factors: np.ndarray) -> "Evidence":
        """One factor for each data set."""
        each = factors[self.sets]
        return replace(self, sigma=self.sigma * (np.outer(each, each) if self.sigma.ndim == 2 else each))

    @cached_property
    def error_factor(self) -> np.ndarray:
        """L, whose L·Lᵀ is the errors' covariance; only its diagonal if they are independent."""
        return linalg.cholesky(self.sigma, lower=True) if self.sigma.ndim == 2 else self.sigma

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """`values` (..., k) in units of independent errors."""
        if self.sigma.ndim == 1:
            return values / self.sigma
        return linalg.solve_triangular(self.error_factor, values.T, lower=True).T

    def calibrated(self, populations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expectations (n, k) whose coefficients best fit the data, and the predictions' derivatives by those."""
        if not self.calibrations:
            return self.expectations, np.empty((0, len(self.measured)))
        expectations, derivatives = self.expectations.copy(), []
        errors = np.sqrt(np.diag(self.sigma)) if self.sigma.ndim == 2 else self.sigma
        for each in self.calibrations:
            design, weight = np.tensordot(populations, each.basis, 1), 1 / errors[each.rows]
            coefficients = np.linalg.lstsq(design * weight[:, None], self.measured[each.rows] * weight)[0]
            expectations[:, each.rows] = each.basis @ coefficients
            derivative = np.zeros((design.shape[1], len(self.measured)))
            derivative[:, each.rows] = (design / np.linalg.norm(design * weight[:, None], axis=0).clip(1e-300)).T
            derivatives.append(derivative)
        return expectations, np.vstack(derivatives)

    def predict(self, populations: np.ndarray) -> np.ndarray:
        return populations @ self.calibrated(populations)[0]

    def residuals(self, predicted: np.ndarray) -> np.ndarray:
        """In units of the errors. A bound that holds leaves none."""
        return violations(self.whiten(predicted - self.measured), self.bounds)

    def out_of_reach(self, populations: np.ndarray) -> np.ndarray:
        """The measurements that lie outside the range of all states, so that no weights can match them."""
        expectations = self.calibrated(populations)[0]
        too_low = (self.measured < expectations.min(axis=0)) & (self.bounds >= 0)
        too_high = (self.measured > expectations.max(axis=0)) & (self.bounds <= 0)
        return np.flatnonzero(too_low | too_high)


def violations(residuals: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.where(residuals * bounds < 0, 0, residuals)


def _one_each(name: str, values: Any, k: int) -> np.ndarray:
    if np.shape(values) not in ((), (k,)):
        raise InputError(f"{name} has the shape {np.shape(values)}, but there are {k} measurements.")
    return np.broadcast_to(values, k)


def _is_covariance(matrix: np.ndarray) -> bool:
    return np.allclose(matrix, matrix.T, atol=1e-10 * matrix.max()) and linalg.lapack.dpotrf(matrix)[1] == 0
