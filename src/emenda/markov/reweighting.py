"""The smallest change to the weights of states, or of frames, that brings their averages to the measurements."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from scipy import linalg

from emenda.errors import ConvergenceError, InputError
from emenda.markov.crossvalidation import CrossValidation, choose_theta
from emenda.markov.entropy import Dual
from emenda.markov.evidence import Evidence

Theta = float | Literal["auto"]


class OutOfReachError(ConvergenceError, InputError):
    """An exact fit was asked for, and no populations give one."""

    exit_status = InputError.exit_status


@dataclass(frozen=True, eq=False)
class Reweighting:
    log_weights: np.ndarray
    multipliers: np.ndarray
    """λ of the paper's Eq. 1, each in the inverse of its observable's unit."""
    predicted: np.ndarray
    kept: float
    """exp(-KL), the share of the simulation that still counts."""
    theta: float
    evidence: Evidence
    """As fitted: cross-validation widens the errors of data sets that predict worse than the best one."""
    cross_validation: CrossValidation | None = None

    @property
    def weights(self) -> np.ndarray:
        return np.exp(self.log_weights)


def reweight(log_prior: np.ndarray, evidence: Evidence, theta: Theta = "auto") -> Reweighting:
    """The weights that minimise χ²/2 + θ·KL(weights ‖ prior). The prior, ln π, need not be normalised.

    >>> evidence = Evidence.of([0.0, 1.0], measured=0.8, sigma=0.1)
    >>> reweight(np.zeros(2), evidence, theta=0).weights.round(3)
    array([0.2, 0.8])
    """
    log_prior = log_prior - np.logaddexp.reduce(log_prior)
    if isinstance(theta, Real) and 0 <= theta < np.inf:
        return _reweight_at(log_prior, evidence, float(theta))
    if theta != "auto":
        raise InputError(f"theta must be 'auto' or a number from 0 up, not {theta!r}.")
    if evidence.sets.any():
        evidence = _balance_sets(log_prior, evidence)
    validation = choose_theta(log_prior, evidence)
    return replace(_reweight_at(log_prior, evidence, validation.theta), cross_validation=validation)


def _balance_sets(log_prior: np.ndarray, evidence: Evidence) -> Evidence:
    """Widen each data set's errors by how badly it is predicted, lest a set with too small errors drown the rest."""
    squares = evidence.residuals(evidence.predict(np.exp(log_prior))) ** 2
    scales = np.sqrt(np.maximum(np.bincount(evidence.sets, squares) / np.bincount(evidence.sets), 1))
    scales /= scales.min()
    scales = np.maximum(scales * choose_theta(log_prior, evidence.with_errors_scaled(scales)).error_scales, 1)
    return evidence.with_errors_scaled(scales / scales.min())


def _reweight_at(log_prior: np.ndarray, evidence: Evidence, theta: float) -> Reweighting:
    try:
        log_weights, multipliers = _solve(log_prior, evidence, theta)
    except ConvergenceError:
        if theta > 0:
            raise
        raise _out_of_reach(log_prior, evidence) from None
    weights = np.exp(log_weights)
    predicted = evidence.predict(weights)
    if theta == 0 and np.abs(evidence.residuals(predicted)).max() > 1e-4:
        raise _out_of_reach(log_prior, evidence)
    factor = evidence.error_factor
    multipliers = multipliers / factor if factor.ndim == 1 else linalg.solve_triangular(factor.T, multipliers)
    kept = min(1.0, float(np.exp(-weights @ (log_weights - log_prior))))
    return Reweighting(log_weights, multipliers, predicted, kept, theta, evidence)


def _solve(log_prior: np.ndarray, evidence: Evidence, theta: float) -> tuple[np.ndarray, np.ndarray]:
    """Calibrations and weights depend on each other. Each round solves for both, linearised about the last."""
    weights, multipliers = np.exp(log_prior), None
    for _ in range(200):
        expectations, derivatives = evidence.calibrated(weights)
        deviations = evidence.whiten(expectations - evidence.measured)
        if len(derivatives):
            absorbed = linalg.orth(evidence.whiten(derivatives).T)
            deviations -= deviations @ absorbed @ absorbed.T
        dual = Dual(log_prior, deviations, evidence.bounds)
        multipliers = dual.solve(theta) if multipliers is None else dual.refine(theta, multipliers)
        log_weights = dual.log_weights(multipliers)
        shift = np.exp(log_weights) - weights
        if not len(derivatives) or np.abs(shift).sum() < 1e-6:
            return log_weights, multipliers
        weights = weights + shift
    raise ConvergenceError("The fitted tensors and scales did not settle. Try a larger theta.")


def _out_of_reach(log_prior: np.ndarray, evidence: Evidence) -> OutOfReachError:
    culprits, why = evidence.out_of_reach(np.exp(log_prior)), "lie outside the range of every state"
    if not len(culprits):
        misfit = np.abs(evidence.residuals(_reweight_at(log_prior, evidence, 1e-3).predicted))
        culprits = np.argsort(-misfit)[: np.sum(misfit >= misfit.max() / 10)]
        why = "cannot be matched together with the rest"
    names = ", ".join(evidence.labels[index] for index in culprits[:8]) + (", …" if len(culprits) > 8 else "")
    return OutOfReachError(
        f"theta = 0 demands an exact fit, but {len(culprits)} of {len(evidence.measured)} measurements {why}: {names}. "
        "Leave theta at auto, or leave those data out."
    )
