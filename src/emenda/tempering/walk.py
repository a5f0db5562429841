"""Moves in β at fixed coordinates. `energy` is E′ = ∂(βH)/∂β."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from emenda.tempering.ensemble import Window
from emenda.tempering.mean_energy import MeanEnergy


@dataclass(frozen=True)
class LangevinWalk:
    """The paper's Langevin equation in 1/β. It is exact only for small steps."""

    step: float = 8.3e-8

    def move(self, beta: float, energy: float, window: Window, mean: MeanEnergy, rng: np.random.Generator) -> float:
        drift = energy - mean.at(beta) - window.slope(beta)
        kt = 1 / beta + drift * self.step + math.sqrt(2 * self.step) / beta * rng.standard_normal()
        return 1 / kt if 1 / mean.betas[-1] <= kt <= 1 / mean.betas[0] else beta


@dataclass(frozen=True)
class ExactWalk:
    """A draw from p(β | X) ∝ w(β) exp(-βE′) / Z(β): as long a step as the energy allows, and never rejected."""

    def move(self, beta: float, energy: float, window: Window, mean: MeanEnergy, rng: np.random.Generator) -> float:
        log_p = window.log_weight(mean.betas) - mean.betas * energy - mean.log_z
        # Between grid points ln p is a line, so the density falls exponentially from each cell's higher end.
        rise = np.diff(log_p)
        fall = np.maximum(np.abs(rise), 1e-12)
        masses = np.cumsum(np.exp(np.maximum(log_p[:-1], log_p[1:]) - log_p.max()) * exprel(-fall))
        cell = int(np.searchsorted(masses, rng.random() * masses[-1]))
        depth = -math.log1p(rng.random() * math.expm1(-fall[cell])) / fall[cell]
        low, high = mean.betas[cell : cell + 2]
        return float(low + (high - low) * (1 - depth if rise[cell] > 0 else depth))


Walk = LangevinWalk | ExactWalk
