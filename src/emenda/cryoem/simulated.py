"""The maps that atoms would give."""

import numpy as np
from scipy import fft

from emenda.arrays import Floats
from emenda.cryoem.maps import DensityMap

_EDGE = 0.15  # the half width of a soft cutoff, as a share of its frequency


def atoms_transform(grid: DensityMap, xyz: Floats) -> np.ndarray:
    """The real Fourier transform, on that grid, of (N, 3) point atoms."""
    # Sharing a point between two nodes blurs it with a variance of a sixth of the spacing squared.
    return fft.rfftn(grid.spread(xyz).values) / gaussian(grid.frequencies(), grid.spacing / 6**0.5)


def gaussian(frequencies: Floats, sigma: float) -> Floats:
    """The transform of a Gaussian that is `sigma` Å wide."""
    return np.exp(np.float32(-2 * (np.pi * sigma) ** 2) * frequencies**2)


def low_pass(frequencies: Floats, resolution: float) -> Floats:
    """Falls smoothly from 1 to 0, through a half at `resolution`."""
    return (1 - np.sin(np.pi / 2 * np.clip((frequencies * float(resolution) - 1) / _EDGE, -1, 1))) / 2


def simulated_map(
    xyz: Floats, resolution: float, noise: float = 0.0, rng: np.random.Generator | None = None, margin: float = 12.0
) -> DensityMap:
    """Gaussian atoms and white noise, filtered to `resolution`, in a box that reaches `margin` Å past (N, 3) `xyz`.

    The density is 1 at the average atom, and the noise has a standard deviation of `noise`: 0.15 is usual.
    """
    spacing, low = resolution / 4, xyz.min(axis=0) - margin
    shape = [fft.next_fast_len(int(side / spacing) + 1, real=True) for side in xyz.max(axis=0) + margin - low]
    grid = DensityMap(np.zeros(shape, np.float32), low, spacing, resolution)
    passed = low_pass(grid.frequencies(), resolution)
    signal = fft.irfftn(atoms_transform(grid, xyz) * gaussian(grid.frequencies(), grid.sigma) * passed, shape)
    static = fft.irfftn(fft.rfftn(np.random.default_rng(rng).standard_normal(shape, np.float32)) * passed, shape)
    return grid.holding(signal / grid.holding(signal).at(xyz).mean() + noise * static / static.std())
