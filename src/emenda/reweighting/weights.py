"""The smallest change to the weights of states, or of frames, that brings their averages to the measurements."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.special import log_softmax

from emenda.errors import ConvergenceError, InputError
from emenda.reweighting.crossvalidation import CrossValidation, choose_theta, is_plausible
from emenda.reweighting.entropy import Dual
from emenda.reweighting.observations import Observations, average

Theta = float | Literal["auto"]
_PATIENCE = 30
"""After so many rounds, errors that hold to 1% will do."""
_MOST_ERRORS_FROM_ZERO = 200
"""Further out, single precision resolves the errors too coarsely unless the values are centred first."""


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
    observations: Observations
    """As fitted: cross-validation widens the errors of data sets that predict worse than the best one."""
    cross_validation: CrossValidation | None = None

    @property
    def weights(self) -> np.ndarray:
        return np.exp(self.log_weights)

    def strengths(self, log_prior: np.ndarray) -> np.ndarray:
        """Each multiplier times its observable's spread in the prior: a change of energy, in kT."""
        expectations, prior = self.observations.linearised(self.weights)[0], np.exp(log_prior)
        squares = expectations - average(prior, expectations).astype(expectations.dtype)
        return self.multipliers * np.sqrt(average(prior, np.square(squares, out=squares)))


def fit_weights(log_prior: np.ndarray, observations: Observations, theta: Theta = "auto") -> Reweighting:
    """The weights that minimise χ²/2 + θ·KL(weights ‖ prior). The prior, ln π, need not be normalised.

    >>> observations = Observations.of([0.0, 1.0], measured=0.8, sigma=0.1)
    >>> fit_weights(np.zeros(2), observations, theta=0).weights.round(3)
    array([0.2, 0.8])
    """
    log_prior = log_softmax(log_prior)
    if isinstance(theta, Real) and 0 <= theta < np.inf:
        return solve_at(log_prior, observations, float(theta))
    if theta != "auto":
        raise InputError(f"theta must be 'auto' or a number from 0 up, not {theta!r}.")
    observations, validation = cross_validated(log_prior, observations)
    return replace(solve_at(log_prior, observations, validation.theta), cross_validation=validation)


def cross_validated(
    log_prior: np.ndarray, observations: Observations, for_frames: bool = False
) -> tuple[Observations, CrossValidation]:
    """θ, and the data with each set's errors widened by how badly it is predicted, lest it drown the rest."""
    sets, squares = observations.sets, observations.residuals(observations.predict(np.exp(log_prior))) ** 2
    chi2s, counts = np.bincount(sets, squares), np.bincount(sets, squares > 0)
    # By the stated errors: within widened ones, any set would seem to agree.
    agrees = all(is_plausible(chi2, max(count, 1)) for chi2, count in zip(chi2s, counts, strict=True))
    choose = partial(choose_theta, log_prior, for_frames=for_frames, already_agrees=agrees)
    if sets.any():
        scales = np.sqrt(np.maximum(chi2s / np.bincount(sets), 1))
        scales /= scales.min()
        scales = np.maximum(scales * choose(observations.with_errors_scaled(scales)).error_scales, 1)
        observations = observations.with_errors_scaled(scales / scales.min())
    return observations, choose(observations)


def solve_at(
    log_prior: np.ndarray,
    observations: Observations,
    theta: float,
    groups: np.ndarray | None = None,
    start: Reweighting | None = None,
) -> Reweighting:
    """For a normalised prior. With `groups`, weight moves only within each. `start` is a fit at another θ."""
    try:
        log_weights, multipliers = _solve(log_prior, observations, theta, groups, start)
    except ConvergenceError:
        if theta > 0:
            raise
        raise _out_of_reach(log_prior, observations) from None
    weights = np.exp(log_weights)
    predicted = observations.predict(weights)
    if theta == 0 and np.abs(observations.residuals(predicted)).max() > 1e-4:
        raise _out_of_reach(log_prior, observations)
    factor = observations.error_factor
    multipliers = multipliers / factor if factor.ndim == 1 else linalg.solve_triangular(factor.T, multipliers)
    kept = min(1.0, float(np.exp(-weights @ (log_weights - log_prior))))
    return Reweighting(log_weights, multipliers, predicted, kept, theta, observations)


def _solve(
    log_prior: np.ndarray,
    observations: Observations,
    theta: float,
    groups: np.ndarray | None,
    start: Reweighting | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Tensors, scales and errors depend on the weights. Each round solves for these, linearised about the last."""
    weights = start.weights if start else np.exp(log_prior)
    has_powers, corrections = np.any(observations.powers != 1), np.ones(len(observations.measured))
    if has_powers:
        corrections = observations.error_corrections(observations.predict(weights))
    multipliers = start.multipliers * observations.error_factor * corrections if start else None
    arrays = [observations.expectations, *(each.basis for each in observations.calibrations)]
    finest = 1e-6 if all(each.dtype == float for each in arrays) else 3e-4
    # Either can swing: a smaller error pulls a prediction nearer, where its error is larger again.
    for_errors, for_weights = _Damping(), _Damping()
    for count in range(200):
        expectations, derivatives = observations.linearised(weights)
        dual = _dual(log_prior, observations, expectations, derivatives, corrections, groups)
        multipliers = dual.solve(theta, multipliers)
        log_weights = dual.log_weights(multipliers)
        shift, change = np.exp(log_weights) - weights, np.zeros(len(corrections))
        if has_powers:
            change = np.log(observations.error_corrections(average(weights + shift, expectations)) / corrections)
        tolerance = finest if count < _PATIENCE else 1e-3
        if np.abs(change).max() < 10 * tolerance and (not observations.calibrations or np.abs(shift).sum() < tolerance):
            return log_weights, multipliers / corrections
        factors = np.exp(for_errors.step(change, change * for_errors.last))
        corrections, multipliers = corrections * factors, multipliers * factors
        weights = weights + for_weights.step(shift, np.sum(shift * for_weights.last))
    raise ConvergenceError("The fitted tensors, scales and errors did not settle. Try a larger theta.")


def _dual(
    log_prior: np.ndarray,
    observations: Observations,
    expectations: np.ndarray,
    derivatives: np.ndarray,
    corrections: np.ndarray,
    groups: np.ndarray | None,
) -> Dual:
    """The many expectations of frames are read where they lie, if they need no more than shifting and scaling."""
    if expectations.dtype == np.float32 and observations.sigma.ndim == 1 and groups is None and not len(derivatives):
        errors = observations.sigma * corrections
        if np.all(np.abs(observations.measured) < _MOST_ERRORS_FROM_ZERO * errors):
            return Dual(log_prior, expectations, observations.bounds, measured=observations.measured, errors=errors)
    deviations = observations.deviations(expectations, corrections)
    if len(derivatives):
        absorbed = linalg.orth((observations.whiten(derivatives) / corrections).T).astype(deviations.dtype)
        deviations -= deviations @ absorbed @ absorbed.T
    return Dual(log_prior, deviations, observations.bounds, groups)


class _Damping:
    """Shortens steps while each goes back on the one before."""

    def __init__(self) -> None:
        self.last: np.ndarray = np.zeros(1)
        self._length: np.ndarray = np.ones(1)

    def step(self, full: np.ndarray, agreement: np.ndarray) -> np.ndarray:
        self._length = np.where(agreement < 0, self._length / 2, np.minimum(1.2 * self._length, 1))
        self.last = full
        return self._length * full


def _out_of_reach(log_prior: np.ndarray, observations: Observations) -> OutOfReachError:
    culprits, why = observations.out_of_reach(np.exp(log_prior)), "lie outside the range of every state"
    if not len(culprits):
        misfit = np.abs(observations.residuals(solve_at(log_prior, observations, 1e-3).predicted))
        culprits = np.argsort(-misfit)[: np.sum(misfit >= misfit.max() / 10)]
        why = "cannot be matched together with the rest"
    names = ", ".join(observations.labels[index] for index in culprits[:8]) + (", …" if len(culprits) > 8 else "")
    return OutOfReachError(
        f"theta = 0 demands an exact fit, but {len(culprits)} of {len(observations.measured)} measurements {why}: "
        f"{names}. Leave theta at auto, or leave those data out."
    )
