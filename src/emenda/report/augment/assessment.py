"""How far one simulation's kinetics can be trusted. Every word and key figure on them follows from this."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from emenda.report.ensembles.assessment import Assessment
from emenda.results.augmentation import SimulationDetails, SimulationSummary, Summary

Doubt = Literal[
    "far data", "collapsed", "unresolved", "unvisited", "undersampled", "extrapolated", "not Markovian", "imprecise"
]

_FEW_RELAXATIONS = 10
"""Sampling shorter than this many times the slowest timescale leaves it, and the populations, rough."""
_WIDEST_INTERVAL = 10
"""The ratio of its ends."""


@dataclass(frozen=True)
class ModelAssessment:
    summary: Summary
    simulation: SimulationSummary
    details: SimulationDetails

    @property
    def data(self) -> Assessment:
        own = self.simulation
        return Assessment(own.agreement, self.details.observables, own.kept, own.frames, own.effective_frames)

    @property
    def sampled_ps(self) -> float:
        return self.simulation.frames * self.summary.timestep_ps

    @property
    def slowest_ps(self) -> float:
        """As simulated, in the MSM."""
        return float(self.simulation.timescales_ps.msm.value[0])

    @property
    def is_resolved(self) -> bool:
        return self.slowest_ps >= self.summary.lag_ps

    @property
    def is_undersampled(self) -> bool:
        return self.sampled_ps < _FEW_RELAXATIONS * self.slowest_ps

    @property
    def unvisited(self) -> list[str]:
        """The metastable states that only other simulations have reached."""
        shares = self.simulation.metastable_populations.msm.value
        return [name for name, share in zip(self.summary.metastable_states, shares, strict=True) if share == 0]

    @property
    def is_markovian(self) -> bool | None:
        """None if the trajectories cannot tell."""
        tests = self.simulation.timescales_level, self.simulation.chapman_kolmogorov_passed
        if not self.is_resolved:
            return None
        if False in tests:
            return False
        return None if None in tests else True

    @property
    def is_weakly_tested(self) -> bool:
        """Whether the Chapman-Kolmogorov test hardly sees the slowest process."""
        return self.is_undersampled or self.details.chapman_kolmogorov.times[-1] < self.slowest_ps / 2

    @property
    def doubt(self) -> Doubt | None:
        """The first reason not to trust the AMM's slowest timescale, if there is any."""
        times = self.simulation.timescales_ps.amm
        reasons: dict[Doubt, bool] = {
            "far data": bool(self.data.far),
            "collapsed": self.data.has_collapsed,
            "unresolved": not self.is_resolved or times.value[0] < self.summary.lag_ps,
            "unvisited": bool(self.unvisited),
            "undersampled": self.is_undersampled,
            "extrapolated": times.value[0] > self.sampled_ps,
            "not Markovian": self.is_markovian is False,
            "imprecise": np.isnan(times.low[0]) or times.high[0] > _WIDEST_INTERVAL * times.low[0],
        }
        return next((reason for reason, applies in reasons.items() if applies), None)
