"""The mean energy Ē′(β), learnt while the walk runs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_smoothing_spline
from scipy.ndimage import gaussian_filter1d

from emenda.arrays import Floats
from emenda.tempering.ensemble import TemperatureRange, Window, to_beta, to_temperature

_BINS = 100
_GRID = 2049
# The spline averages over a twentieth of the range at two samples a bin, and over less as samples come in.
_SMOOTHING = 1e-3
_VISIT_BLUR = 0.08  # of the range
_PRIOR_VISITS = 1000  # which count as spread just as they should be, so that the first real ones push gently


@dataclass(frozen=True, eq=False)
class MeanEnergy:
    """Ē′ and ln Z, on an even grid of β."""

    betas: Floats
    energies: Floats
    log_z: Floats

    @classmethod
    def from_values(cls, betas: Floats, energies: Floats) -> "MeanEnergy":
        return cls(betas, energies, -cumulative_trapezoid(energies, betas, initial=0))

    def at(self, beta: float) -> float:
        return float(np.interp(beta, self.betas, self.energies))


@dataclass(eq=False)
class EnergySamples:
    """Sums over the walk's samples in bins of temperature. Those of several copies add up."""

    span: TemperatureRange
    fading: float
    """The n-th sample in a bin weighs n to this power, so that the early ones fade."""
    sums: Floats
    """(4, bins) Count, weight, and weighted place in the range and energy."""

    @classmethod
    def empty(cls, span: TemperatureRange, fading: float) -> "EnergySamples":
        return cls(span, fading, np.zeros((4, _BINS)))

    def add(self, beta: float, energy: float) -> None:
        """One sample of E′."""
        place = float(self._place(beta))
        column = self.sums[:, min(max(int(place * _BINS), 0), _BINS - 1)]
        weight = (column[0] + 1) ** self.fading
        column += (1, weight, weight * place, weight * energy)

    def fit(self) -> MeanEnergy:
        """A smoothing spline in temperature, in which the energy is nearly linear. It needs five bins with samples."""
        counts, weights, places, energies = self.sums[:, self.sums[0] > 0]
        places, energies = places / weights, energies / weights
        spline = make_smoothing_spline(places, energies, counts, lam=_SMOOTHING)
        betas = np.linspace(*self.span.betas, _GRID)
        wanted = self._place(betas)
        known = wanted.clip(places[0], places[-1])
        return MeanEnergy.from_values(betas, spline(known) + spline(known, 1) * (wanted - known))

    def evened(self, mean: MeanEnergy, ladder: tuple[Window, ...], gain: float) -> MeanEnergy:
        """`mean`, with `gain` times the log of each temperature's excess of visits added to ln Z.

        A structure that settles in the cold leaves the mean at other temperatures out of date, and is then trapped.
        This pushes it on. It changes no ensemble at any one β, and changes ever more slowly as visits add up.
        """
        centres = (np.arange(_BINS) + 0.5) / _BINS
        betas = to_beta(self.span.coldest + centres * (self.span.hottest - self.span.coldest))
        shares = np.array([np.exp(window.log_weight(betas)) * betas**2 for window in ladder])  # |dβ/dT| ∝ β²
        due = (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0)
        visits, due = (gaussian_filter1d(each, _VISIT_BLUR * _BINS) for each in (self.sums[0], due))
        excess = np.log((visits / due + _PRIOR_VISITS) / (visits.sum() + _PRIOR_VISITS))
        return replace(mean, log_z=mean.log_z + gain * np.interp(self._place(mean.betas), centres, excess))

    def _place(self, beta: Floats | float) -> Floats:
        return (to_temperature(beta) - self.span.coldest) / (self.span.hottest - self.span.coldest)
