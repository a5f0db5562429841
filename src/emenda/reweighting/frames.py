"""Reweighting frames, which are many, may lie on disk, and could fit any data by resting on a few of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import sparse

from emenda.arrays import Floats, Ints
from emenda.reweighting.crossvalidation import CrossValidation
from emenda.reweighting.entropy import systematic_sample
from emenda.reweighting.observations import Observations, average
from emenda.reweighting.weights import Reweighting, Theta, cross_validated, fit_weights, solve_at

LEAST_KEPT = 0.3
"""Weights that θ is chosen for keep this share, less in proportion to the held-out misfit that they remove."""
_LEAST_EVER_KEPT = 0.05
_FEWEST_EFFECTIVE_FRAMES = 10
_MOST_NUMBERS = 64_000_000
"""In memory at once. With more, the multipliers are fitted to a sample of the frames, and then applied to all."""
_MOST_FRAMES_WITHIN_STATES = 60_000
_NUMBERS_TO_CROSS_VALIDATE = 400_000
_NUMBERS_PER_BLOCK = 2_000_000


class Rows(Protocol):
    """An array (frames, columns), or anything else that gives one when it is sliced."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Floats: ...


Observe = Callable[[Floats, Floats], Observations]
"""From rows of quantities and the simulation's weights of them, as `ForwardModel.observations` does."""


@dataclass(frozen=True, eq=False)
class Tilt:
    """The observables as linear functions of a frame's quantities, near the fitted weights, and their multipliers."""

    observe: Observe
    means: Floats
    """The quantities' averages before and after the fit, (2, width)."""
    multipliers: Floats

    def expectations(self, quantities: Floats) -> tuple[Floats, Floats]:
        """Those of some frames, (frames, k), and the derivatives that `Observations.linearised` gives."""
        before, after = np.eye(2, 2 + len(quantities))
        rows = np.vstack([self.means.astype(quantities.dtype), quantities])
        values, derivatives = self.observe(rows, before).linearised(after)
        return values[2:], derivatives


@dataclass(frozen=True, eq=False)
class FrameWeights:
    weights: Floats
    """Of every frame. They sum to one."""
    tilt: Tilt
    solution: Reweighting
    """For the frames that were held in memory."""
    log_prior: Floats
    """Of those."""
    is_limited: bool
    """Whether θ was raised, to keep enough of the frames."""
    cross_validation: CrossValidation | None = None

    @property
    def theta(self) -> float:
        return self.solution.theta

    @property
    def out_of_reach(self) -> Ints:
        """The measurements that lie outside the range of every frame."""
        return self.solution.observations.out_of_reach(self.solution.weights)


def fit_frames(quantities: Rows, observe: Observe, prior: Floats, theta: Theta = "auto") -> FrameWeights:
    """The weights that minimise χ²/2 + θ·KL(weights ‖ prior). The `prior` (frames,) sums to one, and may have zeros."""
    frames = _Frames(quantities, observe, prior)
    if theta != "auto":
        return frames.spread_to_all(fit_weights(frames.log_prior, frames.observations, theta), is_limited=False)
    log_prior, few = frames.sample(max(2000, _NUMBERS_TO_CROSS_VALIDATE // len(frames.observations.measured)))
    few, validation = cross_validated(log_prior, few, for_frames=True)
    frames.use_errors(few.sigma)

    def least_kept(theta: float) -> float:
        left = np.interp(-np.log(theta), -np.log(validation.thetas), validation.misfit_left)
        return max(LEAST_KEPT * left, _LEAST_EVER_KEPT)

    fit = _limited(frames, None, validation.theta, validation.thetas[0], least_kept)
    return replace(frames.spread_to_all(fit, fit.theta > validation.theta), cross_validation=validation)


def fit_within_states(
    quantities: Rows, observe: Observe, prior: Floats, states: Ints, theta: float, least_kept: float = 0
) -> FrameWeights:
    """As `fit_frames`, but each state keeps its population. θ is raised if less than `least_kept` would be kept."""
    frames = _Frames(quantities, observe, prior, states)
    groups = np.unique(states[frames.rows], return_inverse=True)[1]
    if least_kept:
        fit = _limited(frames, groups, theta, 1000 * theta, lambda _: least_kept)
    else:
        fit = solve_at(frames.log_prior, frames.observations, theta, groups)
    return frames.spread_to_all(fit, fit.theta > theta)


def kept_share(weights: Floats, prior: Floats) -> float:
    """exp(-KL), the share of the prior that still counts."""
    present = (weights > 0) & (prior > 0)
    return min(1.0, float(np.exp(-weights[present] @ np.log(weights[present] / prior[present]))))


def effective_frames(weights: Floats) -> float:
    """Kish's effective sample size: as many equally weighted frames would give as precise an average."""
    return float(1 / np.sum(weights**2))


def weighted_sums(values: Rows, weights: Floats, groups: Ints | None = None, count: int = 1) -> Floats:
    """Σ weight·row over each of `count` groups of frames, (count, columns). A negative group is left out."""
    groups = np.zeros(len(weights), int) if groups is None else groups
    sums = np.zeros((count, values[:1].shape[1]))
    for block in blocks(values):
        own = np.where(groups[block] < 0, 0, weights[block])
        member = sparse.csc_array((own, groups[block].clip(0), np.arange(len(own) + 1)), (count, len(own)))
        sums += member @ values[block]
    return sums


def gather(values: Rows, rows: Ints) -> Floats:
    """Some rows, given in rising order."""
    if len(rows) == len(values):
        return values[:]
    parts = [(block, rows[slice(*np.searchsorted(rows, [block.start, block.stop]))]) for block in blocks(values)]
    return np.concatenate([values[block][wanted - block.start] for block, wanted in parts if len(wanted)])


def blocks(values: Rows) -> Iterator[slice]:
    """Runs of rows that are small enough to read at once."""
    size = max(1, _NUMBERS_PER_BLOCK // max(1, values[:1].shape[1]))
    return (slice(start, min(start + size, len(values))) for start in range(0, len(values), size))


class _Frames:
    """Those frames that have weight, or as large a sample of them as memory allows."""

    def __init__(self, quantities: Rows, observe: Observe, prior: Floats, states: Ints | None = None) -> None:
        self._quantities, self._observe, self._prior, self._states = quantities, observe, prior, states
        most = _MOST_NUMBERS // _numbers_per_frame(quantities, observe)
        if states is not None:  # they are fitted many times over, to find the θ that keeps enough
            most = min(most // 4, _MOST_FRAMES_WITHIN_STATES)
        self.rows: Ints = np.flatnonzero(prior > 1e-200)
        self._is_sampled = len(self.rows) > most
        self.rows, shares = systematic_sample(prior, most) if self._is_sampled else (self.rows, prior[self.rows])
        self._values, self.log_prior = gather(quantities, self.rows), np.log(shares)
        if self._is_sampled:
            self._values = _with_mean(self._values, shares, weighted_sums(quantities, prior)[0])
        self.observations = observe(self._values, shares)

    def sample(self, count: int) -> tuple[Floats, Observations]:
        """The log prior and the observations of fewer frames, with the same averages."""
        if len(self.rows) <= count:
            return self.log_prior, self.observations
        prior = np.exp(self.log_prior)
        rows, shares = systematic_sample(prior, count)
        values = _with_mean(self._values[rows], shares, weighted_sums(self._values, prior)[0])
        return np.log(shares), self._observe(values, shares)

    def use_errors(self, sigma: Floats) -> None:
        self.observations, self._observe = replace(self.observations, sigma=sigma), with_errors(self._observe, sigma)

    def spread_to_all(self, fit: Reweighting, is_limited: bool) -> FrameWeights:
        """The weights of all frames, from a fit to those in memory."""
        means = np.array([average(np.exp(each), self._values) for each in (self.log_prior, fit.log_weights)])
        tilt, weights = Tilt(self._observe, means, fit.multipliers), np.zeros(len(self._prior))
        if self._is_sampled:
            parts = (tilt.expectations(self._quantities[block])[0] for block in blocks(self._quantities))
            exponents = np.concatenate([(each - fit.predicted) @ fit.multipliers for each in parts])
            weights = self._prior * np.exp(exponents.clip(-300, 300))
            groups = np.zeros(len(weights), int) if self._states is None else self._states.clip(0)
            weights *= (np.bincount(groups, self._prior) / np.bincount(groups, weights).clip(1e-300))[groups]
        else:
            weights[self.rows] = fit.weights
        return FrameWeights(weights, tilt, fit, self.log_prior, is_limited)


def _numbers_per_frame(quantities: Rows, observe: Observe) -> int:
    """Its quantities or its observations, whichever are more. A small table is not worth observing for this."""
    width = quantities[:1].size
    if len(quantities) * width <= 1e6:
        return max(width, 1)
    one = observe(quantities[:1], np.ones(1))
    return max(width, one.expectations.size + sum(each.basis.size for each in one.calibrations))


def with_errors(observe: Observe, sigma: Floats) -> Observe:
    """`observe`, with other errors."""
    return lambda quantities, weights: replace(observe(quantities, weights), sigma=sigma)


def _with_mean(values: Floats, weights: Floats, mean: Floats) -> Floats:
    return values + (mean - weighted_sums(values, weights)[0]).astype(values.dtype)


def _limited(
    frames: _Frames, groups: Ints | None, wanted: float, start: float, least_kept: Callable[[float], float]
) -> Reweighting:
    """The fit at the θ that is `wanted`, or at the least θ that keeps enough, coming down from `start`."""
    from scipy.optimize import brentq  # slow to import

    at_first = effective_frames(np.exp(frames.log_prior))
    last: Reweighting | None = None
    sound: dict[float, Reweighting] = {}

    def excess(log_theta: float) -> float:
        nonlocal last
        last = solve_at(frames.log_prior, frames.observations, float(np.exp(log_theta)), groups, start=last)
        least = least_kept(last.theta)
        # A few heavy frames hardly lower the share kept. Gaussian exponents leave its square of effective frames.
        fewest = max(least**3 * at_first, min(_FEWEST_EFFECTIVE_FRAMES, at_first / 2))
        shortfall = max(least / last.kept, fewest / effective_frames(last.weights))
        if shortfall <= 1:
            sound[log_theta] = last
        return float(np.log(shortfall))

    upper, lowest = np.log(max(start, wanted)), np.log(wanted)
    while excess(upper) > 0:
        upper += 2
    while upper > lowest:
        lower = max(upper - 1.5, lowest)
        if excess(lower) > 0:
            brentq(excess, lower, upper, xtol=0.01)
            break
        upper = lower
    best = sound[min(sound)]
    return replace(best, theta=wanted) if min(sound) == lowest else best
