"""Whether states forget their past within a lag: implied timescales, and the Chapman-Kolmogorov test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emenda.errors import InputError
from emenda.markov.counting import count_transitions, reliable_counts
from emenda.markov.model import MarkovModel, fit_msm

PROCESSES = 4
_LEVEL = 1.3
"""The growth of a timescale, over a tenfold longer lag, that still counts as level."""


@dataclass(frozen=True)
class ImpliedTimescales:
    """In frames."""

    lags: np.ndarray
    timescales: np.ndarray
    """(lags, PROCESSES). NaN where there are too few states."""
    longest_affordable: int
    """A lag at which a typical trajectory still holds ten independent transitions."""

    def best_lag(self) -> int:
        """The shortest lag from which the timescales are level or, failing that, the longest affordable one."""
        resolved = self.lags[(self.lags <= self.longest_affordable) & (self.lags < self.timescales[:, 0] / 2)]
        return int(next(filter(self.is_level_at, resolved), resolved.max(initial=1)))

    def is_level_at(self, lag: int) -> bool:
        """Whether the slowest timescale is level, and the second not seen to grow."""
        growth = []
        for process in self.timescales.T[:2]:
            # A lag near a timescale measures mostly noise.
            later = process[(self.lags > lag) & (self.lags <= 10 * lag) & (self.lags < process / 2)]
            growth.append(later.max() / np.interp(lag, self.lags, process) if len(later) else np.nan)
        return bool(growth[0] < _LEVEL and not growth[1] >= _LEVEL)


def implied_timescales(trajectories: Sequence[np.ndarray], states: int) -> ImpliedTimescales:
    """At lags of 1, 2, 5, 10, … frames, up to a quarter of a typical trajectory, or past the slowest process."""
    ladder = [step * 10**power for power in range(9) for step in (1, 2, 5)]
    lags: list[int] = []
    rows = []
    for lag in (lag for lag in ladder if lag <= max(1, typical_length(trajectories) / 4)):
        try:
            timescales = lag * fit_msm(reliable_counts(trajectories, lag, states)).timescales(PROCESSES)
        except InputError:
            if lags:
                break
            raise
        lags.append(lag)
        rows.append(np.pad(timescales, (0, PROCESSES - len(timescales)), constant_values=np.nan))
        if timescales[0] < lag:
            break
    return ImpliedTimescales(np.array(lags), np.array(rows), typical_length(trajectories) // 10)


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
    states = len(model.populations)
    multiples = np.arange(1, min(6, (max(map(len, trajectories)) - 1) // lag) + 1)
    inside = np.array([np.isin(np.arange(states), each) for each in sets], float)
    start = inside * model.populations
    spread, rows = start, []
    with np.errstate(invalid="ignore", divide="ignore"):
        for multiple in multiples.tolist():
            spread = spread @ model.transition_matrix
            counts = count_transitions(trajectories, multiple * lag, states)
            totals = counts.sum(axis=1)
            stayed = (counts @ inside.T).T / np.maximum(totals, 1)
            observed = np.sum(start * stayed, axis=1) / (start @ (totals > 0))
            independent = inside @ totals / (multiple * lag)
            error = np.sqrt((observed * (1 - observed) + 1 / independent) / (independent + 1))
            rows.append((np.sum(spread * inside, axis=1) / start.sum(axis=1), observed, error))
    return ChapmanKolmogorov(multiples, *np.stack(rows, axis=1))
