"""How well a walk has covered its range."""

from itertools import pairwise

import numpy as np
from scipy.integrate import quad

from emenda.arrays import Floats
from emenda.tempering.ensemble import TemperatureRange, Window, to_beta

_END_SHARE = 0.05  # of the range, which counts as its end


def ends_visited(temperatures: Floats, span: TemperatureRange) -> Floats:
    """The ends of the range that a walk came to, in order, without repeats. Each after the first is a crossing.

    >>> ends_visited(np.array([293, 400, 499, 450, 498, 300, 350]), TemperatureRange()).tolist()
    [293.0, 500.0, 293.0]
    """
    place = (temperatures - span.coldest) / (span.hottest - span.coldest)
    is_at_end = (place < _END_SHARE) | (place > 1 - _END_SHARE)
    ends = np.where(place[is_at_end] > 0.5, span.hottest, span.coldest)
    return ends[np.diff(ends, prepend=0) != 0]


def expected_shares(window: Window, temperature_edges: Floats) -> Floats:
    """The share of its time that a copy in `window` should spend in each bin of temperature."""
    betas = to_beta(temperature_edges)
    masses = np.array([quad(lambda beta: np.exp(window.log_weight(beta)), *ends)[0] for ends in pairwise(betas)])
    return masses / masses.sum()
