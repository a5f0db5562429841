"""The mean energy Ē′(β), learnt while the walk runs."""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_smoothing_spline

from emenda.arrays import Floats
from emenda.tempering.ensemble import TemperatureRange, to_temperature

_BINS = 100
_GRID = 2049
# The spline averages over a twentieth of the range at two samples a bin, and over less as samples come in.
_SMOOTHING = 1e-3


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

    def _place(self, beta: Floats | float) -> Floats:
        return (to_temperature(beta) - self.span.coldest) / (self.span.hottest - self.span.coldest)
