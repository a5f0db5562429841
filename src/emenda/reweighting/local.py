"""Whether the simulation errs within its states, and by how much, by cross-validation.

To first order, errors of the states' energies move the predictions with the covariance B/θ, where B is that between
the states' averages, and errors within states move them with W/θ', where W is that of the frames about those averages.
So the residuals have the covariance 1 + B/θ + W/θ', and each held-out one can be predicted without a fit.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import linalg

from emenda.arrays import Floats, Ints
from emenda.reweighting.crossvalidation import DECISIVE, held_out_score, is_plausible
from emenda.reweighting.observations import Observations

_MOST_MEASUREMENTS = 300
"""Two numbers need no more to choose them."""
_FOLDS = 10
_UNKNOWN = 1e4
"""The variance of a fitted coefficient, in units of the errors."""


@dataclass(frozen=True, eq=False)
class LocalErrors:
    theta: float
    """The trust in the weights of the frames within a state."""
    error_factors: Floats
    """(k,) By how much the error of each measurement grows, once they are counted in."""
    error_scales: Floats
    """For each data set, how many times larger its held-out residuals still are than expected; at least 1."""


class _Test(NamedTuple):
    score: float
    error_scales: Floats
    chi2: float
    strength: float
    """1/θ'."""


def find_local_errors(observations: Observations, populations: Floats, within: Floats) -> LocalErrors | None:
    """None if the states, or the stated errors, explain the data as well.

    `observations` are those of the states, and `within` (frames, k) is a scatter of the frames about their states'
    averages, whose Gram matrix is W.
    """
    expectations, derivatives = observations.linearised(populations)
    mean = populations @ expectations
    errors = observations.sigma * observations.error_corrections(mean)
    residuals, within = observations.residuals(mean), within / errors
    rows = np.flatnonzero(residuals)  # a bound that holds tells nothing
    rows = rows[np.argsort(observations.sites[rows], kind="stable")][_spread_runs(len(rows))]
    if not len(rows) or not within[:, rows].any():
        return None
    between = ((expectations - mean) * np.sqrt(populations)[:, None] / errors)[:, rows]
    free = linalg.orth((derivatives / errors)[:, rows].T) if len(derivatives) else np.empty((len(rows), 0))
    noise, residuals = np.eye(len(rows)) + _UNKNOWN * free @ free.T, residuals[rows]
    covariances = between.T @ between, within[:, rows].T @ within[:, rows]
    strengths = [_strengths(each, residuals) for each in covariances]
    folds = np.unique(observations.sites[rows], return_inverse=True)[1] % _FOLDS
    present, sets = np.unique(observations.sets[rows], return_inverse=True)

    def test(of_states: float, of_frames: float) -> _Test:
        covariance = noise + of_states * covariances[0] + of_frames * covariances[1]
        squares, log_variances = _held_out(covariance, residuals, folds)
        return _Test(*held_out_score(squares, log_variances, sets), float(squares.sum()), of_frames)

    # For each strength within states, the best that any strength between them gives.
    tests = [max((test(first, second) for first in strengths[0]), key=attrgetter("score")) for second in strengths[1]]
    without, best = tests[0], max(tests, key=attrgetter("score"))
    states_suffice = is_plausible(without.chi2, len(rows))
    # Each measurement serves in nine folds' predictions, so that chance alone can gain a few nats.
    if best.score - without.score <= (2 * DECISIVE if states_suffice else 0):
        return None
    scales = np.ones(observations.sets.max() + 1)
    scales[present] = best.error_scales
    return LocalErrors(float(1 / best.strength), np.sqrt(1 + best.strength * np.sum(within**2, axis=0)), scales)


def _spread_runs(count: int) -> Ints:
    """Up to the most, in runs of ten, so that the measurements of neighbouring sites can still test each other."""
    if count <= _MOST_MEASUREMENTS:
        return np.arange(count)
    return (np.linspace(0, count - 10, _MOST_MEASUREMENTS // 10).astype(int)[:, None] + np.arange(10)).ravel()


def _strengths(covariance: Floats, residuals: Floats) -> Floats:
    """Values of 1/θ to try: 0, and from one that hardly counts to one that would explain all the residuals."""
    variances = np.diag(covariance)
    if not variances.any():
        return np.zeros(1)
    weakest, strongest = 0.3 / variances.sum(), 3 * max(float(np.mean(residuals**2)), 1) / variances.mean()
    steps = int(np.clip(2 * np.log10(strongest / weakest) + 2, 4, 12))
    return np.r_[0, np.geomspace(weakest, strongest, steps)]


def _held_out(covariance: Floats, residuals: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """Each measurement's squared z-score and ln variance, as the other folds predict it."""
    precision = linalg.inv(covariance, check_finite=False)
    pulls, (squares, variances) = precision @ residuals, np.zeros((2, len(residuals)))
    for fold in np.unique(folds):
        out = np.flatnonzero(folds == fold)
        conditional = np.linalg.inv(precision[np.ix_(out, out)])
        variances[out] = np.diag(conditional)
        squares[out] = (conditional @ pulls[out]) ** 2 / variances[out]
    return squares, np.log(variances)
