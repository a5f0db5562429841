"""Whether states forget their past within a lag: implied timescales, and the Chapman-Kolmogorov test."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import gammaincinv

from emenda.errors import InputError
from emenda.markov.counting import count_transitions, reliable_counts, segment_numbers, transition_ends
from emenda.markov.model import MarkovModel, fit_msm, relaxation_times

PROCESSES = 4
_LEVEL = 1.3
"""The growth of a timescale, over a tenfold longer lag, that still counts as level."""
_TESTED_TIMES, _MOST_LAGS_TESTED = 7, 1000


@dataclass(frozen=True)
class ImpliedTimescales:
    """In frames."""

    lags: np.ndarray
    timescales: np.ndarray
    """(lags, PROCESSES). NaN where there are too few states."""
    low: np.ndarray
    high: np.ndarray
    """The ends of their 95% intervals."""
    longest_affordable: int
    """A lag at which a typical trajectory still holds ten independent transitions."""

    def best_lag(self) -> int:
        """The shortest lag from which the timescales are level or, failing that, the longest affordable one."""
        resolved = self.lags[(self.lags <= self.longest_affordable) & (self.lags < self.timescales[:, 0] / 2)]
        return int(next(filter(self.is_level_at, resolved), resolved.max(initial=1)))

    def is_level_at(self, lag: int) -> bool | None:
        """Whether the slowest timescale is level, and the second not seen to grow. None if no longer lag can tell."""
        growth = []
        for process in self.timescales.T[:2]:
            # A lag near a timescale measures mostly noise.
            later = process[(self.lags > lag) & (self.lags <= 10 * lag) & (self.lags < process / 2)]
            growth.append(later.max() / np.interp(lag, self.lags, process) if len(later) else np.nan)
        if np.isnan(growth[0]):
            return None
        return bool(growth[0] < _LEVEL and not growth[1] >= _LEVEL)


def implied_timescales(trajectories: Sequence[np.ndarray], states: int) -> ImpliedTimescales:
    """At lags of 1, 2, 5, 10, … frames, up to a quarter of a typical trajectory, or past the slowest process."""
    ladder = [step * 10**power for power in range(9) for step in (1, 2, 5)]
    lags: list[int] = []
    rows = []
    for lag in (lag for lag in ladder if lag <= max(1, typical_length(trajectories) / 4)):
        try:
            model = fit_msm(reliable_counts(trajectories, lag, states))
        except InputError:
            if lags:
                break
            raise
        lags.append(lag)
        found = lag * _timescales_with_intervals(model, trajectories, lag)
        rows.append(np.pad(found, ((0, 0), (0, PROCESSES - found.shape[1])), constant_values=np.nan))
        if found[0, 0] < lag:
            break
    timescales, low, high = np.stack(rows, axis=1)
    return ImpliedTimescales(np.array(lags), timescales, low, high, typical_length(trajectories) // 10)


def _timescales_with_intervals(model: MarkovModel, trajectories: Sequence[np.ndarray], lag: int) -> np.ndarray:
    """(3, processes), in lags: the estimates, and the ends of their 95% intervals. No model is fitted again.

    To first order, one more transition from i to j moves an eigenvalue λ by l_i·(r_j - λ·r_i)/c_i, where l and r are
    its left and right eigenvectors and c_i counts the transitions from i. Summed over each segment of the trajectories,
    these give the variance of λ. A rate 1 - λ that rests on few events is skewed, so it is taken as a gamma variate.
    """
    eigenvalues, lefts = model.spectrum(PROCESSES)
    start, end = transition_ends(trajectories, lag)
    is_active = model.populations > 0
    is_counted = is_active[start] & is_active[end]
    start, end = start[is_counted], end[is_counted]
    totals = np.maximum(np.bincount(start, minlength=len(is_active)), 1)
    firsts = np.flatnonzero(np.diff(segment_numbers(len(start), lag), prepend=-1))
    variances = []
    for eigenvalue, left in zip(eigenvalues, lefts.T, strict=True):
        right = left / np.where(is_active, model.populations, 1)
        moves = np.add.reduceat((left / totals)[start] * (right[end] - (eigenvalue * right)[start]), firsts)
        variances.append(len(moves) * moves.var(ddof=1))
    rates = 1 - np.abs(eigenvalues)
    events = np.clip(rates**2 / np.maximum(variances, 1e-300), 0.5, 1e12)
    fastest, slowest = (rates * gammaincinv(events, share) / events for share in (0.975, 0.025))
    return relaxation_times(np.maximum(1 - np.array([rates, fastest, slowest]), 0))


def typical_length(trajectories: Sequence) -> int:
    """The length of the trajectory that the median frame is in."""
    lengths = [len(each) for each in trajectories]
    return int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))


@dataclass(frozen=True)
class ChapmanKolmogorov:
    """The probability of being in a set, having started there, after whole numbers of lags: (multiples, sets)."""

    multiples: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    errors: np.ndarray
    """Standard errors of `observed`."""

    @property
    def passed(self) -> bool | None:
        """Whether they agree within 0.1, or two standard errors. None if the trajectories are too short to tell."""
        differs = np.abs(self.predicted - self.observed) > np.maximum(0.1, 2 * self.errors)
        return not differs.any() if len(self.multiples) > 1 else None


def chapman_kolmogorov(
    model: MarkovModel, trajectories: Sequence[np.ndarray], lag: int, sets: Sequence[np.ndarray]
) -> ChapmanKolmogorov:
    states, multiples = len(model.populations), _tested_multiples(model, trajectories, lag)
    inside = np.array([np.isin(np.arange(states), each) for each in sets], float)
    start = inside * model.populations
    forward, spread, rows = model.transition_matrix.T, start, []
    with np.errstate(invalid="ignore", divide="ignore"):
        visit = start.sum(axis=1) / np.sum((forward @ start.T).T * (1 - inside), axis=1)  # its mean length, in lags
        for earlier, multiple in pairwise([0, *multiples.tolist()]):
            for _ in range(earlier, multiple):
                spread = (forward @ spread.T).T
            counts = count_transitions(trajectories, multiple * lag, states)
            totals = counts.sum(axis=1)
            stayed = (counts @ inside.T).T / np.maximum(totals, 1)
            observed = np.sum(start * stayed, axis=1) / (start @ (totals > 0))
            # Windows are independent if they do not overlap, or if they start in different visits to the set.
            independent = np.minimum(inside @ totals / np.minimum(multiple, 2 * visit), totals.sum() / multiple) / lag
            error = np.minimum(np.sqrt((observed * (1 - observed) + 1 / independent) / (independent + 1)), 0.5)
            rows.append((np.sum(spread * inside, axis=1) / start.sum(axis=1), observed, error))
    return ChapmanKolmogorov(multiples, *np.stack(rows, axis=1))


def _tested_multiples(model: MarkovModel, trajectories: Sequence[np.ndarray], lag: int) -> np.ndarray:
    """Out to twice the slowest timescale, if the trajectories allow. Before much has relaxed, any model would pass."""
    wanted = min(2 * model.timescales(1)[0], typical_length(trajectories) / 2 / lag, _MOST_LAGS_TESTED)
    last = min(max(int(wanted), _TESTED_TIMES), (max(map(len, trajectories)) - 1) // lag)
    return np.unique(np.geomspace(1, last, _TESTED_TIMES).round().astype(int))
