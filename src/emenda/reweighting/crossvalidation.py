"""How far to trust the simulation: θ, chosen by predicting measurements that were held out of the fit."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from emenda.reweighting.entropy import Dual, ridge_solver, scatter
from emenda.reweighting.observations import Observations, violations

_RATIO = 10**0.25
"""Between neighbouring values of θ."""
_LEAST_THETA = 1e-4
_TRUST_IN_ERRORS = 4
"""The stated errors count as this many measurements, when a data set's error scale is estimated."""
_ENOUGH = 0.9
"""The share of the best score's gain to settle for. The last tenth is mostly won by fitting noise."""
_FREE_TO_DISCARD = 0.5
"""The share kept may fall below this only in proportion to the share of the disagreement that is left."""
DECISIVE = 3.0
"""In nats: a gain that chance rarely gives."""


@dataclass(frozen=True, eq=False)
class CrossValidation:
    theta: float
    error_scales: np.ndarray
    """For each data set, how many times its stated errors its held-out residuals are; at least 1."""
    thetas: np.ndarray
    """The values tried, falling."""
    scores: np.ndarray
    """The held-out data's log-probability at each, above that at the first."""
    kept: np.ndarray
    """The share of the simulation kept at each."""
    misfit_left: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The share of the held-out χ² beyond its expectation that is left at each, by the stated errors alone."""


class _Trial(NamedTuple):
    """How the held-out measurements are predicted at one θ."""

    theta: float
    score: float
    error_scales: np.ndarray
    kept: float
    excess: float
    """Their χ² beyond its expectation."""
    plain: float
    """Their χ² by the errors alone, without the predictions' own variance."""


def choose_theta(
    log_prior: np.ndarray,
    observations: Observations,
    for_frames: bool = False,
    errors_are_fitted: bool = False,
    already_agrees: bool = False,
) -> CrossValidation:
    """The largest θ that gives most of what there is to gain in predicting held-out measurements.

    A prediction is scored by the probability that it gives to the measurement, with the spread that θ implies. So even
    a lone measurement, of which the others say nothing, speaks for a θ that makes its distance plausible.
    Frames could make any distance plausible, so `for_frames` the caller limits what is discarded.
    If `errors_are_fitted` to these very residuals, their χ² is no sign that the simulation is right.
    A simulation that `already_agrees` is changed only for a decisive gain.
    """
    prior = np.exp(log_prior)
    expectations, derivatives = observations.linearised(prior)
    corrections = observations.error_corrections(prior @ expectations)
    deviations = observations.deviations(expectations, corrections)
    folds = _folds(log_prior, deviations, observations.whiten(derivatives) / corrections, observations)
    # The first θ is too large to matter: it moves neither the predictions nor the weights.
    mean = prior @ deviations
    deviations -= mean
    theta = 30 * max(np.einsum("i,ik,ik", prior, deviations, deviations), np.sqrt(prior @ (deviations @ mean) ** 2), 1)

    path = _descend(folds, theta, observations.sets, least_kept=0.02 if for_frames else 0)
    thetas, scores, scales, kept, excess, plain = map(np.array, zip(*path, strict=True))
    scores -= scores[0]
    expected = 0 if errors_are_fitted else np.count_nonzero(observations.bounds == 0)
    left = np.clip((plain - expected) / (plain[0] - expected), 0, 1) if plain[0] > expected + 1 else np.ones(len(plain))

    wanted = 0 if already_agrees and scores.max() < DECISIVE else _ENOUGH * scores.max()
    place = _crossing(scores - wanted, int(np.argmax(scores >= wanted)))
    # Where the data stay far off, their errors are systematic and shared, so that held-out ones flatter a collapse.
    allowed = kept - _FREE_TO_DISCARD * (left if errors_are_fitted else np.clip(excess / max(excess[0], 1), 0, 1))
    steps = np.arange(len(thetas))
    if not for_frames and np.interp(place, steps, allowed) < 0:
        place = _crossing(-allowed, 1 + int(steps[(allowed >= 0) & (steps <= place)].max(initial=-1)))
    theta = np.exp(np.interp(place, steps, np.log(thetas)))
    return CrossValidation(float(theta), scales[round(place)], thetas, scores, kept, left)


def is_plausible(chi2: float, count: int) -> bool:
    """Whether so many measurements give so large a χ² by chance, at least one time in a hundred."""
    return bool(chdtrc(count, chi2) > 0.01)


def _crossing(values: np.ndarray, index: int) -> float:
    """The fractional index at which `values` rises through zero, just before `index`."""
    return float(np.interp(0, values[index - 1 : index + 1], [index - 1, index])) if index else 0.0


def _descend(folds: list["_Fold"], theta: float, sets: np.ndarray, least_kept: float) -> list[_Trial]:
    """Lower θ until the score has stopped rising, or less than `least_kept` is kept."""
    path: list[_Trial] = []
    best, fruitless = -np.inf, 0
    while not path or (fruitless < 3 and theta > _LEAST_THETA and path[-1].kept >= least_kept):
        squares, log_variances = np.zeros((2, len(sets)))
        divergences = [fold.predict(theta, squares, log_variances) for fold in folds]
        divergence, misfit = float(np.mean(divergences)), squares.sum()
        if not folds[-1].out.any():  # it is the fit to all the data
            divergence, misfit = divergences[-1], max(misfit, np.sum((theta * folds[-1].multipliers) ** 2))
        score, scales = held_out_score(squares, log_variances, sets)
        excess, plain = misfit - np.count_nonzero(squares), float(squares @ np.exp(log_variances))
        path.append(_Trial(theta, score, scales, np.exp(-divergence), excess, plain))
        stalled = score < best + 0.01 * max(1, best - path[0].score) and (divergence > 0.05 or score < best - 1)
        best = max(best, score)
        fruitless = fruitless + 1 if stalled else 0
        theta /= _RATIO if divergence > 0.01 else _RATIO**2  # in longer steps while the weights hardly move
    return path


def held_out_score(squares: np.ndarray, log_variances: np.ndarray, sets: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-probability of Gaussian residuals, with each data set's unknown error scale integrated out."""
    freedom = _TRUST_IN_ERRORS + np.bincount(sets)
    variance = (_TRUST_IN_ERRORS + np.bincount(sets, squares)) / freedom
    return -(freedom @ np.log(variance) + log_variances.sum()) / 2, np.sqrt(np.maximum(variance, 1))


class _Fold:
    """One split of the measurements. It remembers its last fit, from which the next starts."""

    def __init__(
        self,
        log_prior: np.ndarray,
        deviations: np.ndarray,
        derivatives: np.ndarray,
        bounds: np.ndarray,
        out: np.ndarray,
    ) -> None:
        self.out, self.bounds = out, bounds[out]
        fitted, self.held, self.noise = deviations.compress(~out, axis=1), deviations[:, out], 1.0
        if len(derivatives):
            # Calibrations follow the fitted measurements alone.
            inverse = np.linalg.pinv(derivatives[:, ~out], rcond=1e-10)
            coefficients = fitted @ inverse.astype(fitted.dtype)
            fitted -= coefficients @ derivatives[:, ~out]
            self.held -= coefficients @ derivatives[:, out]
            self.noise = 1 + np.sum((inverse @ derivatives[:, out]) ** 2, axis=0)
        self.dual = Dual(log_prior, fitted, bounds[~out])
        self.multipliers: np.ndarray = np.zeros(fitted.shape[1])

    def predict(self, theta: float, squares: np.ndarray, log_variances: np.ndarray) -> float:
        """Fill in the held-out squared z-scores and ln variances. Returns the fit's divergence from the prior."""
        self.multipliers = self.dual.refine(theta, self.multipliers, tolerance=1e-2)
        log_weights = self.dual.log_weights(self.multipliers)
        weights = np.exp(log_weights)
        residuals = weights @ self.held
        held = scatter(self.held, weights, residuals)
        pulling = self.multipliers != 0  # a bound that holds tells nothing
        fitted = self.dual.values if pulling.all() else self.dual.values[:, pulling]
        fitted = scatter(fitted, weights, self.dual.mean(weights)[pulling])
        shared = fitted.T @ held
        unexplained = np.sum(held**2, axis=0) - np.sum(shared * ridge_solver(fitted, theta)(shared), axis=0)
        variances, missed = self.noise + np.maximum(unexplained, 0) / theta, violations(residuals, self.bounds) ** 2
        # A wide prediction does not count against a bound, which says nothing of how far inside it the truth lies.
        variances = np.where(self.bounds == 0, variances, np.minimum(variances, np.maximum(missed, 1)))
        squares[self.out] = missed / variances
        log_variances[self.out] = np.log(variances)
        return float(weights @ (log_weights - self.dual.log_prior))


def _folds(
    log_prior: np.ndarray, deviations: np.ndarray, derivatives: np.ndarray, observations: Observations
) -> list[_Fold]:
    count = 10 if deviations.size < 100_000 else 5
    fold = observations.sites % count
    # Folds of only a few measurements are unlike the whole, so a last one then holds nothing out.
    held_out = [*np.unique(fold), -1] if observations.sites.max() < 10 else np.unique(fold)
    return [_Fold(log_prior, deviations, derivatives, observations.bounds, fold == each) for each in held_out]
