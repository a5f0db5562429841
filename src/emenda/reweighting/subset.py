"""A few equally weighted frames that stand for a weighted ensemble."""

from itertools import pairwise

import numpy as np

from emenda.arrays import Floats, Ints

_SWEEPS = 3


def representative_rows(values: Floats, weights: Floats, count: int) -> Ints:
    """`count` rows of `values` (frames, columns) whose plain mean is near the weighted one. A heavy row may repeat.

    The frames are sorted along their widest spread and cut into slices of equal weight, so that the subset is as
    varied as the ensemble. Each slice then gives, in turn, the frame that brings the mean nearest.
    """
    centred = values - weights @ values
    widest = centred[np.argmax(np.sum(centred**2, axis=1) * weights)]
    for _ in range(20):
        widest = (centred @ widest * weights) @ centred
        widest /= np.linalg.norm(widest) or 1
    order = np.argsort(centred @ widest)
    reach = np.cumsum(weights[order])
    cuts = np.searchsorted(reach, np.linspace(0, reach[-1], count + 1)).clip(max=len(order) - 1)
    cuts[-1] = len(order)
    slices = [order[start : max(stop, start + 1)] for start, stop in pairwise(cuts)]
    chosen = np.array([each[np.argmax(weights[each])] for each in slices])
    for _ in range(_SWEEPS):
        for place, each in enumerate(slices):
            rest = centred[np.delete(chosen, place)].sum(axis=0)
            chosen[place] = each[np.argmin(np.sum((rest + centred[each]) ** 2, axis=1))]
    return chosen
