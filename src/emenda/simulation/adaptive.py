"""Where the next round of adaptive sampling starts: in the states that have been visited least."""

from collections.abc import Sequence

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.markov.states import default_state_count, fit_tica, resolvable_components

_LAGS_PER_TRAJECTORY = 50


def least_visited(features: Sequence[Floats], count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """`count` frames from as many of the rarest states, each as its trajectory and its place there.

    `features` has a (frames, features) array for each trajectory.
    """
    frames = [(which, place) for which, each in enumerate(features) for place in range(len(each))]
    state_count = max(2 * count, default_state_count(len(frames)))
    lag = max(1, min(map(len, features)) // _LAGS_PER_TRAJECTORY)
    tica = fit_tica(features, lag, resolvable_components(state_count))
    states = _equal_cells(np.concatenate([tica.project(each) for each in features]), state_count)
    visited, visits = np.unique(states, return_counts=True)
    rarest = np.resize(visited[np.argsort(visits, kind="stable")], count)
    return [frames[rng.choice(np.flatnonzero(states == state))] for state in rarest]


def _equal_cells(points: Floats, count: int) -> Ints:
    """k-centres. Its cells are alike in size, so their counts tell density; k-means would even the counts out."""
    cells, distances = np.zeros(len(points), int), np.full(len(points), np.inf)
    for cell in range(count):
        to_centre = np.sum((points - points[distances.argmax()]) ** 2, axis=1)
        cells[to_centre < distances] = cell
        distances = np.minimum(distances, to_centre)
    return cells
