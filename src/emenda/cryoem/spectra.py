"""What the Fourier shells of maps tell: their resolution, and whether two of them share their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from emenda.arrays import Floats, Ints
from emenda.cryoem.maps import DensityMap, Reconstruction
from emenda.cryoem.rigid import molecules_in

# The power of a typical protein's atoms, as points, at each frequency in 1/Å.
_FREQUENCIES = (0.02, 0.03, 0.05, 0.075, 0.1, 0.13, 0.165, 0.22, 0.28, 0.35, 0.5)
_POWERS = (100, 20, 3.5, 1.7, 1, 0.55, 0.42, 0.9, 0.55, 0.45, 0.5)
_LOWEST_FREQUENCY = 1 / 30
_FADED, _GONE = 1e-2, 1e-3  # of the power at low frequencies, as against a protein's
_HALF_MAP_FSC = 0.143
_DIP = 0.06  # 1/Å: proteins have little power about 6 Å, and more again beyond
_SIGNAL_TO_NOISE = 2 * _HALF_MAP_FSC / (1 - _HALF_MAP_FSC)  # in the whole map, where its halves have that FSC
_INDEPENDENT_FSC = 0.45  # a map and one of its halves have 0.71 or more in every shell
_SIDE = 110  # voxels, of the box that is examined
_LEAST_SOLVENT = 0.03  # of that box
_SHARP = 4.0  # Å: stands for a resolution that is not yet known
_FINEST, _COARSEST = 1.0, 50.0  # Å


@dataclass(frozen=True, eq=False)
class Shells:
    """The Fourier terms of one grid, by frequency, up to the highest that it holds in every direction."""

    grid: DensityMap

    @cached_property
    def of_terms(self) -> Ints:
        """Each term's shell. Those in the corners are in one more."""
        return np.minimum(np.rint(self.grid.frequencies() / self._width).astype(int), len(self.frequencies))

    @cached_property
    def frequencies(self) -> Floats:
        """In 1/Å."""
        return self._width * np.arange(int(0.5 / self.grid.spacing / self._width) + 1)

    @property
    def _width(self) -> float:
        return 1 / (min(*self.grid.values.shape, _SIDE) * self.grid.spacing)

    def products(self, first: np.ndarray, second: np.ndarray) -> Floats:
        """The mean product of two transforms in each shell."""
        shells, count = self.of_terms.ravel(), len(self.frequencies)
        sums = np.bincount(shells, (first * second.conj()).real.ravel(), count)
        return (sums / np.maximum(np.bincount(shells, minlength=count), 1))[:count]

    def power(self, values: Floats, window: Floats) -> Floats:
        """Of the part of `values` under a window, for each unit of volume."""
        transform = _transform(values, window)
        return self.products(transform, transform) / (window**2).sum()

    def correlation(self, first: Floats, second: Floats, window: Floats) -> Floats:
        """The FSC of the parts of two maps under a window."""
        a, b = _transform(first, window), _transform(second, window)
        return self.products(a, b) / np.sqrt(self.products(a, a) * self.products(b, b) + 1e-60)

    def first_below(self, curve: Floats, level: float, span: float = 0.02) -> float:
        """The frequency at which a curve falls under `level`, to stay there for `span`; or else the highest."""
        count = max(round(span / self._width), 2)
        stays_low = ndimage.minimum_filter1d(curve < level, count, mode="nearest", origin=-(count // 2))
        stays_low = stays_low & (self.frequencies > _LOWEST_FREQUENCY)
        if not stays_low.any():
            return float(self.frequencies[-1])
        shell = int(stays_low.argmax())
        return float(np.interp(level, curve[[shell, shell - 1]], self.frequencies[[shell, shell - 1]]))


def estimate_resolution(whole: Reconstruction) -> float:
    """In Å, from the map alone: where its detail has faded, or has sunk into the noise of its solvent."""
    box = densest_box(whole)
    shells, (everywhere, inside, solvent) = Shells(box), _windows(box)
    kept = _kept_power(shells, everywhere)
    is_noiseless = box.values.min() > -0.01  # noise would dip below the solvent's level
    if is_noiseless and (nominal := _gaussian_limit(shells, kept)):
        return _as_resolution(nominal)
    limit = shells.first_below(kept, np.log(_FADED))
    if solvent is not None:
        detail = _detail(box)
        excess = shells.power(detail, inside) / (shells.power(detail, solvent) + 1e-60) - 1
        limit = min(limit, shells.first_below(excess * (shells.frequencies < limit), _SIGNAL_TO_NOISE, _DIP))
    return _as_resolution(limit)


def half_map_resolution(first: Reconstruction, second: Reconstruction) -> float:
    """In Å, where the FSC of two half maps, about their densest part, falls to 0.143."""
    box = densest_box(first)
    shells, (everywhere, inside, _) = Shells(box), _windows(box)
    correlation = shells.correlation(_detail(box), _detail(second.on(box)), inside)
    # Past the cutoff of maps that were filtered, all that is left is what the window has put there.
    cutoff = shells.first_below(_kept_power(shells, everywhere), np.log(_GONE))
    return _as_resolution(shells.first_below(correlation * (shells.frequencies < cutoff), _HALF_MAP_FSC, _DIP))


def share_noise(first: Reconstruction, second: Reconstruction) -> bool:
    """Whether they are partly of the same particles. Otherwise they differ in their solvent or their finest detail."""
    box = densest_box(first)
    shells, (everywhere, _, solvent) = Shells(box), _windows(box)
    a, b = _detail(box), _detail(second.on(box))
    powers = shells.power(a, everywhere)
    is_there = (powers > _FADED * powers.max()) & (shells.frequencies > _LOWEST_FREQUENCY)
    for window in [everywhere] if solvent is None else [everywhere, solvent]:
        if ndimage.median_filter(shells.correlation(a, b, window)[is_there], 3).min(initial=1) < _INDEPENDENT_FSC:
            return False
    return True


def densest_box(whole: Reconstruction) -> DensityMap:
    """The file's own voxels, about the place with most density near it."""
    spacing = float(np.linalg.norm(whole.to_space, axis=0).min())
    low, high = whole.corners.min(axis=0), whole.corners.max(axis=0)
    side = np.minimum(high - low, (_SIDE - 1) * spacing)
    overview = whole.between(low, high, max(4 * spacing, 4), _SHARP, order=1)
    fullness = ndimage.gaussian_filter(molecules_in(overview).astype(np.float32), side / 4 / overview.spacing)
    centre = overview.spacing * np.array(np.unravel_index(fullness.argmax(), fullness.shape))
    corner = low + np.clip(centre - side / 2, 0, high - low - side) // spacing * spacing
    return whole.between(corner, corner + side - spacing / 2, spacing, _SHARP)


def _kept_power(shells: Shells, window: Floats) -> Floats:
    """The logarithm of each shell's power as against a typical protein's: 0 in those that have lost nothing."""
    frequencies = shells.frequencies
    typical = np.interp(frequencies, _FREQUENCIES, np.log(_POWERS))
    kept = np.log(shells.power(shells.grid.values, window) + 1e-30) - typical
    highest = kept[frequencies >= min(_LOWEST_FREQUENCY, frequencies[-1])].max()
    rough = shells.first_below(kept - highest, np.log(_FADED))
    # The lowest shells vary with the molecule's shape, so the measure is taken from those at a third of the limit.
    kept -= np.interp(rough * np.linspace(0.25, 0.45, 5), frequencies, kept).mean()
    return np.where(frequencies > 0.25 * rough, kept, 0)


def _gaussian_limit(shells: Shells, kept: Floats) -> float | None:
    """A map that was simulated from Gaussians, with no noise, is named for where their amplitude falls to 1/e."""
    end = shells.first_below(kept, np.log(_GONE))
    chosen = (shells.frequencies > 0.25 * end) & (shells.frequencies <= end)
    if chosen.sum() < 5 or np.interp(end, shells.frequencies, kept) > -3:
        return None
    squares = shells.frequencies[chosen] ** 2
    slope, intercept = np.polyfit(squares, kept[chosen], 1)
    is_gaussian = slope < 0 and np.std(kept[chosen] - slope * squares - intercept) < 0.25
    return float(np.sqrt(-2 / slope)) if is_gaussian else None


def _windows(box: DensityMap) -> tuple[Floats, Floats, Floats | None]:
    """Soft ones: over all of the box, over its molecules, and over its solvent if it has any that is not masked."""
    x, y, z = np.ix_(*(_taper(count) for count in box.values.shape))
    everywhere, molecules = x * y * z, box.holding(molecules_in(box).astype(np.float32)).smoothed(4).values
    is_flat = (box.values == np.roll(box.values, 1, axis=0)) | (np.abs(box.values) < 1e-6)
    is_solvent = (molecules < 0.02) & (box.holding(is_flat.astype(np.float32)).smoothed(4).values < 0.1)
    solvent = everywhere * box.holding(is_solvent.astype(np.float32)).smoothed(2).values
    return everywhere, everywhere * molecules, solvent if solvent.mean() > _LEAST_SOLVENT else None


def _taper(count: int) -> Floats:
    """1, but for a fifth at each end."""
    from_end = np.minimum(np.arange(count) + 0.5, count - 0.5 - np.arange(count)) / (0.2 * count)
    return np.sin(np.pi / 2 * np.minimum(from_end, 1), dtype=np.float32) ** 2


def _detail(box: DensityMap) -> Floats:
    """Without the outline, whose great power a window would smear into every shell."""
    return box.values - box.smoothed(4).values


def _transform(values: Floats, window: Floats) -> np.ndarray:
    return fft.rfftn(window * (values - np.float32((window * values).sum() / (window.sum() + 1e-30))))


def _as_resolution(frequency: float) -> float:
    return round(float(np.clip(1 / max(frequency, 1e-3), _FINEST, _COARSEST)), 1)
