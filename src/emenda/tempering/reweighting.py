"""Frames from every temperature, weighted to stand for the coldest, where there is no restraint."""

import numpy as np
from scipy.special import logsumexp, softmax

from emenda.arrays import Floats
from emenda.tempering.ensemble import Energy, Window
from emenda.tempering.mean_energy import MeanEnergy

_FRAMES_AT_ONCE = 1000  # each takes a row as long as the grid of β


def cold_weights(energies: Energy, ladder: tuple[Window, ...], mean: MeanEnergy) -> Floats:
    """(F,) Weights that sum to 1, for frames with these (F,) energies that were drawn evenly from all windows.

    The terms of βH without β cancel between the density wanted and the density sampled.
    """
    log_w = np.array([window.log_weight(mean.betas) for window in ladder])
    log_mixture = logsumexp(log_w - logsumexp(log_w, axis=1, keepdims=True), axis=0) - mean.log_z
    log_mixture[[0, -1]] -= np.log(2)  # the trapezoid rule
    terms = np.column_stack(np.broadcast_arrays(*energies))
    blocks = np.array_split(terms, len(terms) // _FRAMES_AT_ONCE + 1)
    sampled = [logsumexp(log_mixture - Energy(*block.T[..., None]).reduced(mean.betas), axis=1) for block in blocks]
    return softmax(-energies.reduced(mean.betas[-1]) - np.concatenate(sampled))
