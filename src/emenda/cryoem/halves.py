"""Two maps of the same molecule with independent noise: one to fit a model to, and one to judge that fit by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from emenda.cryoem.maps import DensityMap, Reconstruction
from emenda.cryoem.spectra import Shells, densest_box, share_noise
from emenda.errors import InputError

_LEAST_LIKENESS = 0.5  # the correlation with the map, once both are blurred


class Halves(NamedTuple):
    work: DensityMap
    free: DensityMap


def check_halves(whole: Reconstruction, halves: Sequence[Reconstruction]) -> None:
    """Refuse half maps that are not of this map, or that are not independent."""
    box = densest_box(whole)
    for half in halves:
        ours, theirs = (each.smoothed(3).values - each.smoothed(8).values for each in (box, half.on(box)))
        if np.vdot(ours, theirs) <= _LEAST_LIKENESS * np.linalg.norm(ours) * np.linalg.norm(theirs):
            raise InputError(
                f"--half-map {half.path} does not match {whole.path}. Give half maps of the same reconstruction, "
                "in the same frame: if the map was moved or flipped, do the same to them."
            )
    first, second = halves if len(halves) == 2 else (whole, halves[0])
    if np.array_equal(first.values, second.values) or (len(halves) == 2 and share_noise(first, second)):
        raise InputError(
            f"{first.path} and {second.path} have the same noise, so one cannot check a fit to the other. "
            "Give --half-map the two unfiltered half maps."
        )


def halves_about(density: DensityMap, whole: Reconstruction, halves: Sequence[Reconstruction]) -> Halves:
    """On the grid of `density`, which is part of `whole`, and sharpened and filtered as it is.

    With one half map, the other is `whole` itself or, if that is the sum of both, what is left of it.
    """
    given = [half.on(density) for half in halves]
    if len(given) == 1 and not share_noise(whole, halves[0]):
        return Halves(density, given[0])
    shells, full = Shells(density), fft.rfftn(density.values)
    transforms = [fft.rfftn(half.values) for half in given]
    mean = np.mean(transforms, axis=0)
    shared, power = shells.products(full, mean), shells.products(full, full)
    # Where the map has been filtered away, so are its halves.
    is_there = shared > 0.3 * np.sqrt(power * shells.products(mean, mean))
    gains = np.append(np.where(is_there, power / np.maximum(shared, 1e-60), 0), 0).astype(np.float32)[shells.of_terms]
    free = gains * transforms[-1]
    work = gains * transforms[0] if len(given) == 2 else 2 * full - free
    return Halves(*(density.holding(fft.irfftn(each, density.values.shape)) for each in (work, free)))
