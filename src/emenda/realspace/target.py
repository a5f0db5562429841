"""Least squares against a map, as a sum over atoms and their close pairs.

Let each atom give the density w g(r), and let K be g convolved with itself. Then the squared difference from the map
is a constant, minus 2 Σ w T(x) over atoms, plus Σ w w K(r) over pairs, where T is the map convolved with g. So no
model density is ever computed, and moving a few atoms costs only their own terms.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage, special
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats
from emenda.cryoem.maps import DensityMap
from emenda.cryoem.simulated import gaussian
from emenda.structure.model import Structure

KT = 2.5  # kJ/mol

_REACH_PER_RESOLUTION = 1.05
_WEIGHT = 2.0 * KT
_MARGIN, _MASK_WIDTH, _SCALE_WIDTH = 12.0, 2.0, 6.0  # Å
_SHELLS = 14
_MOST_BOOST = 3.0
_LEAST_SCALE = 0.6
_ELEMENT_WEIGHTS = {"S": 1.6, "P": 1.8}
_METAL_WEIGHT, _SIDE_CHAIN_WEIGHT, _FAINT_WEIGHT = 2.0, 0.9, 0.6
# Radiation takes carboxylates first, and the ends of long side chains move.
_FAINT = {
    "ASP": ("OD1", "OD2"),
    "GLU": ("CD", "OE1", "OE2"),
    "GLN": ("OE1", "NE2"),
    "LYS": ("CE", "NZ"),
    "ARG": ("NH1", "NH2"),
}


@dataclass(frozen=True, eq=False)
class Target:
    """T on a fine grid, scaled so that a lone atom of weight 1 would give K(r) = (1 - r²/reach²)⁴."""

    values: Floats
    origin: Floats
    spacing: float
    reach: float
    """In Å."""
    weight: float
    """Of the squared difference, in kJ/mol."""
    atom_weights: Floats
    """(N,)"""

    @classmethod
    def of(cls, density: DensityMap, model: Structure, resolution: float, weight: float = 1.0) -> Self:
        """The map is given the fall-off of the model's own density, so it matters little how it was sharpened."""
        density, weights = density.cropped(model.xyz, _MARGIN), _atom_weights(model)
        spacing, reach = density.spacing, _REACH_PER_RESOLUTION * resolution
        shape = tuple(2 * fft.next_fast_len(size // 2 + 2, real=True) for size in density.values.shape)
        grid = density.holding(np.zeros(shape, np.float32))
        frequency, spread = grid.frequencies(), grid.spread(model.xyz, weights).values
        atoms, observed = fft.rfftn(spread), fft.rfftn(density.values.astype(np.float32), shape)

        def blurred(spectrum: Floats, width: float) -> Floats:
            return fft.irfftn(spectrum * gaussian(frequency, width), shape)

        # Spreading over the corners of a cell has blurred the atoms already.
        expected = atoms * _kernel_spectrum(frequency, reach) / gaussian(frequency, spacing / 6**0.5)
        expected /= spacing**3
        mask = np.minimum(blurred(atoms, _MASK_WIDTH) / spacing**3 / 0.01, 1)  # a protein has 0.06 atoms in an Å³
        masked = fft.rfftn(mask * fft.irfftn(observed, shape))
        values = fft.irfftn(observed * _matching_filter(masked, expected, frequency * resolution), shape)

        # Parts that move, or are only sometimes there, have weaker density.
        seen, due = (
            blurred(fft.rfftn(spread * np.maximum(each, 0)), _SCALE_WIDTH)
            for each in (values, fft.irfftn(expected, shape))
        )
        mean, prior = seen.sum() / due.sum(), 0.05 * due.max()
        # A model that fits poorly sees too little everywhere, so only half of the mean is made up for.
        values /= np.maximum((seen + prior * mean) / (due + prior), _LEAST_SCALE * mean) / mean**0.5
        for axis, size in enumerate(shape):  # a finer grid, for cheap interpolation
            values = 1.5 * fft.irfft(fft.rfft(values, axis=axis), size * 3 // 2, axis=axis)
        values = np.ascontiguousarray(values, np.float32)
        return cls(values, density.origin, spacing / 1.5, reach, weight * _WEIGHT, weights)

    def at(self, xyz: Floats) -> Floats:
        """(N,) T at (N, 3) points."""
        return ndimage.map_coordinates(self.values, ((xyz - self.origin) / self.spacing).T, order=1)

    def due(self, xyz: Floats, atoms: Flags) -> Floats:
        """What T would be at the flagged atoms, if the map were that of the (N, 3) model."""
        near = KDTree(xyz[atoms]).sparse_distance_matrix(KDTree(xyz), self.reach, output_type="ndarray")
        shares = self.atom_weights[near["j"]] * (1 - (near["v"] / self.reach) ** 2) ** 4
        return np.bincount(near["i"], shares).astype(float)

    def overlap(self, first: Floats, second: Floats) -> Floats:
        """(..., A, B) K between (..., A, 3) and (..., B, 3) points."""
        squares = ((first[..., :, None, :] - second[..., None, :, :]) ** 2).sum(axis=-1)
        return np.maximum(1 - squares / self.reach**2, 0) ** 4


def _atom_weights(model: Structure) -> Floats:
    weights = np.where(model.is_side_chain & (model.atom_names != "CB"), _SIDE_CHAIN_WEIGHT, 1.0)
    for name, atoms in _FAINT.items():
        weights[(model.residue_names == name)[model.residue_of] & np.isin(model.atom_names, atoms)] = _FAINT_WEIGHT
    for element, weight in _ELEMENT_WEIGHTS.items():
        weights[model.elements == element] *= weight
    return np.where(model.is_metal, _METAL_WEIGHT, weights)


def _kernel_spectrum(frequency: Floats, reach: float) -> Floats:
    """The Fourier transform of K, in Å³."""
    x = np.linspace(0.1, 30, 600)
    transform = 1536 * np.pi * reach**3 * special.spherical_jn(5, x) / x**5
    return np.interp(2 * np.pi * reach * frequency, x, transform).astype(np.float32)


def _matching_filter(observed: Floats, expected: Floats, frequency: Floats) -> Floats:
    """What gives one spectrum the other's power in each shell. `frequency` is 1 at the map's resolution."""
    shells = (frequency * _SHELLS).astype(int).ravel()
    powers = [np.bincount(shells, np.abs(each.ravel()) ** 2, _SHELLS)[:_SHELLS] for each in (expected, observed)]
    filled = np.flatnonzero(powers[1] > 0)
    ratios = np.sqrt(powers[0][filled] / powers[1][filled])
    ratios = np.minimum(ratios, _MOST_BOOST * np.median(ratios))
    fading = np.clip((1.15 - frequency) / 0.2, 0, 1)
    return (np.interp(frequency, (filled + 0.5) / _SHELLS, ratios) * fading).astype(np.float32)
