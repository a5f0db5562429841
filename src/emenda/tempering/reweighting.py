"""Frames from every temperature, weighted to stand for the coldest, where there is no restraint."""

import numpy as np
from scipy.special import logsumexp, softmax

from emenda.arrays import Floats
from emenda.tempering.ensemble import Window
from emenda.tempering.mean_energy import MeanEnergy


def cold_weights(energies: Floats, ladder: tuple[Window, ...], mean: MeanEnergy) -> Floats:
    """(F,) Weights that sum to 1, for frames with these E′ that were drawn evenly from all windows.

    βH = βE′ + a term without β, which cancels between the density wanted and the density sampled.
    """
    log_w = np.array([window.log_weight(mean.betas) for window in ladder])
    log_mixture = logsumexp(log_w - logsumexp(log_w, axis=1, keepdims=True), axis=0) - mean.log_z
    log_mixture[[0, -1]] -= np.log(2)  # the trapezoid rule
    blocks = np.array_split(energies, len(energies) // 1000 + 1)
    sampled = np.concatenate([logsumexp(log_mixture - np.outer(block, mean.betas), axis=1) for block in blocks])
    return softmax(-mean.betas[-1] * energies - sampled)


def effective_size(weights: Floats) -> float:
    """Kish's: the number of equal weights that would be as precise, were the frames independent."""
    return float(1 / (weights**2).sum())
