"""Groups of similar frames, in memory that grows only in line with their number."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.cluster.vq import vq

from emenda.arrays import Floats, Ints

_TREE_FRAMES = 1500


def cluster(traces: Floats, count: int) -> list[Ints]:
    """Up to `count` groups of (F, n, 3) superposed traces: Ward's method on an even sample, which the rest join."""
    flat = traces.reshape(len(traces), -1).astype(float)
    if len(flat) <= count:
        return list(np.arange(len(flat))[:, None])
    sample = flat[evenly(len(flat), _TREE_FRAMES)]
    labels = cut_tree(linkage(sample, "ward"), count)[:, 0]
    if len(sample) < len(flat):
        labels, _ = vq(flat, np.array([sample[labels == label].mean(axis=0) for label in range(count)]))
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def evenly(total: int, most: int) -> Ints:
    """At most `most` of `total` indices, evenly spread.

    >>> evenly(9, 3)
    array([0, 4, 8])
    """
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)
