"""Transition counts of discrete trajectories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from emenda.errors import InputError
from emenda.markov.model import Counts

_LONGEST_USUAL_LAG = 500


def count_transitions(trajectories: Sequence[np.ndarray], lag: int, states: int) -> sparse.csr_array:
    """Counts over a sliding window of `lag` frames. A negative state marks a frame that belongs to none.

    >>> count_transitions([np.array([0, 0, 1, 0])], lag=1, states=2).toarray()
    array([[1., 1.],
           [1., 0.]])
    """
    pairs, counts = np.unique(_pairs(trajectories, lag, states), return_counts=True)
    return _as_matrix(pairs, counts.astype(float), states)


def reliable_counts(trajectories: Sequence[np.ndarray], lag: int, states: int) -> sparse.csr_array:
    """The counts among states that are connected both ways, less those of any trap."""
    return without_traps(Counts.of(count_transitions(trajectories, lag, states)), lag).matrix


def without_traps(counts: Counts, overlap: int, imbalance: float = 2) -> Counts:
    """`overlap` is how many times the counts hold each transition: the lag, for a sliding window.

    A trap is a set of states that trajectories entered, `imbalance` times more often than they left it, and never
    really left. A few frames that stray over its edge
    connect it formally, and the likeliest model then gives it nearly all the population.
    """
    while len(trap := _find_trap(counts, overlap, imbalance)):
        free = sparse.diags_array(np.isin(np.arange(counts.size), trap, invert=True).astype(float))
        counts = replace(Counts.of(free @ counts.matrix @ free), is_sparse=counts.is_sparse)
    return counts


def refuse_possible_trap(counts: Counts) -> None:
    """For counts of unknown overlap, where a few exits may be real transitions or frames that strayed."""
    counts = without_traps(counts, 1)
    trap = np.setdiff1d(counts.active, without_traps(counts, _LONGEST_USUAL_LAG, imbalance=10).active)
    inside, totals = np.isin(counts.active, trap), counts.graph.totals
    if (share := np.exp(counts.log_populations[inside]).sum()) > max(0.5, 3 * totals[inside].sum() / totals.sum()):
        raise InputError(
            f"{len(trap)} states were entered far more often than they were left, and would take {share:.0%} of the "
            "population. If the counts are from a sliding window, pass its length as lag=, and such traps are dropped. "
            "If each transition is counted once, pass lag=1."
        )


def _find_trap(counts: Counts, lag: int, imbalance: float) -> np.ndarray:
    """Sought among the states whose populations most exceed their share of the frames."""
    graph = counts.graph
    order = np.argsort(np.log(graph.totals) - counts.log_populations)
    rank = np.argsort(order)
    first, second = rank[graph.i], rank[graph.j]

    def across(forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        """For each cut in that order, the counts that cross it from its head to its tail."""
        change = np.where(first < second, forward, -backward)
        return np.cumsum(np.bincount(first, change, graph.size) - np.bincount(second, change, graph.size))[:-1]

    exits, entries = across(graph.forward, graph.backward), across(graph.backward, graph.forward)
    is_minor = np.cumsum(graph.totals[order])[:-1] < graph.totals.sum() / 2
    # A sliding window counts one real exit `lag` times.
    cuts = np.flatnonzero(
        (exits < lag) & (entries > imbalance * exits) & is_minor & (np.arange(1, graph.size) < graph.size - 1)
    )
    return counts.active[order[: cuts[np.argmin(exits[cuts] / entries[cuts])] + 1]] if len(cuts) else cuts


@dataclass(frozen=True)
class Segments:
    """The same counts, kept apart for stretches of trajectory long enough to be nearly independent."""

    pairs: np.ndarray
    counts: sparse.csr_array
    """(segments, pairs)."""
    states: int

    @classmethod
    def of(cls, trajectories: Sequence[np.ndarray], lag: int, states: int) -> "Segments":
        pairs, column = np.unique(_pairs(trajectories, lag, states), return_inverse=True)
        segment = segment_numbers(len(column), lag)
        return cls(pairs, sparse.csr_array((np.ones(len(column)), (segment, column))), states)

    def draw(self, rng: np.random.Generator) -> sparse.csr_array:
        """Counts from the Bayesian bootstrap: each segment gets an exponentially distributed weight."""
        return _as_matrix(self.pairs, rng.exponential(size=self.counts.shape[0]) @ self.counts, self.states)


def segment_numbers(transitions: int, lag: int) -> np.ndarray:
    """For each transition in order of time, its segment: a stretch that is nearly independent of the others."""
    number = min(max(transitions // (5 * lag), 20), 500)
    return np.arange(transitions) * number // transitions


def transition_ends(trajectories: Sequence[np.ndarray], lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The states in which each transition starts and ends, in order of time."""
    start = np.concatenate([each[:-lag] for each in trajectories], dtype=np.int64)
    end = np.concatenate([each[lag:] for each in trajectories], dtype=np.int64)
    is_assigned = (start >= 0) & (end >= 0)
    return start[is_assigned], end[is_assigned]


def _pairs(trajectories: Sequence[np.ndarray], lag: int, states: int) -> np.ndarray:
    """Each transition from i to j as i·states + j."""
    start, end = transition_ends(trajectories, lag)
    return start * states + end


def _as_matrix(pairs: np.ndarray, counts: np.ndarray, states: int) -> sparse.csr_array:
    return sparse.csr_array((counts, np.divmod(pairs, states)), shape=(states, states))
