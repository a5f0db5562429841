"""A potential from the statistics of experimental structures."""

import numpy as np

from emenda.arrays import Floats
from emenda.scoring.pairs import DISTANCE_EDGES, Tables
from emenda.scoring.potential import QUANTUM, Potential

_IDEAL_GAS_EXPONENT = 1.61  # DFIRE's: in a finite protein, pairs grow more slowly than r²
_DISTANCE_PSEUDOCOUNT = 0.1
_ANGLE_PSEUDOCOUNT = 60.0  # for each histogram


def potential_from_counts(counts: Tables) -> Potential:
    """Energies as minus the log of each bin's count over its expectation, in units of QUANTUM."""
    distance, twist = (table + table.swapaxes(0, 1) for table in (counts.distance, counts.twist))
    # A rare pair of types borrows its directions from how the first type sees all others at that distance.
    usual_direction = _smoothed(counts.direction.sum(axis=1, keepdims=True), 1.0)
    energies = (
        _distance_energies(distance),
        -np.log(_smoothed(counts.direction, usual_direction)),
        -np.log(_smoothed(twist, 1.0)),
    )
    return Potential(Tables(*(np.round(table / QUANTUM).clip(-127, 127).astype(np.int8) for table in energies)))


def _distance_energies(counts: np.ndarray) -> Floats:
    """Observed counts against an ideal gas that has as many pairs in the last bin."""
    shells = np.diff(DISTANCE_EDGES) * ((DISTANCE_EDGES[1:] + DISTANCE_EDGES[:-1]) / 2) ** _IDEAL_GAS_EXPONENT
    expected = counts[..., -1:] * shells / shells[-1]
    return -np.log((counts + _DISTANCE_PSEUDOCOUNT) / (expected + _DISTANCE_PSEUDOCOUNT))


def _smoothed(counts: np.ndarray, prior: Floats | float) -> Floats:
    """Histograms along the last axis, as multiples of the uniform one, drawn toward `prior` where counts are few."""
    totals = counts.sum(axis=-1, keepdims=True)
    return (counts * counts.shape[-1] + _ANGLE_PSEUDOCOUNT * prior) / (totals + _ANGLE_PSEUDOCOUNT)
