"""The distribution that PCST samples: P(X, β) ∝ exp(-βH) w(β) / Z(β), with β in mol/kJ.

In the paper, βH = β[E₀ + λ(T)V]. If the solute alone is tempered,
βH = β[E_solute + λ(T)V] + √(ββ₀) E_between + β₀ E_rest, where β₀ is the coldest. At β₀ the two are the same.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from emenda.units import BOLTZMANN


@dataclass(frozen=True)
class TemperatureRange:
    """The temperatures of the walk, and the restraint's strength λ, which rises across them from 0."""

    coldest: float = 293.0
    hottest: float = 500.0
    max_strength: float = 12.0

    @property
    def betas(self) -> tuple[float, float]:
        """The least β and the greatest."""
        return to_beta(self.hottest), to_beta(self.coldest)

    def strength(self, temperature: float) -> float:
        """The paper's λ, which is linear."""
        return self.max_strength * (temperature - self.coldest) / (self.hottest - self.coldest)

    @property
    def walk_strength(self) -> float:
        """-c. Since βλ(T) = c (β₀ - β), the restraint enters E′ = ∂(βH)/∂β at this strength."""
        return self.strength(0)

    def eased_strength(self, temperature: float) -> float:
        """A λ for which βλ = `curvature` (β₀ - β)².

        V varies most, and most slowly, where the restraint is off. This keeps it out of E′ there.
        """
        return self.curvature * (to_beta(self.coldest) - to_beta(temperature)) ** 2 / to_beta(temperature)

    @property
    def curvature(self) -> float:
        """That at which `eased_strength` reaches `max_strength` at the hottest."""
        least, greatest = self.betas
        return least * self.max_strength / (greatest - least) ** 2


class Energy(NamedTuple):
    """All that the walk needs of a conformation: βH = β `linear` + √β `coupling` + β² `quadratic` + terms without β.

    They may be arrays, for as many conformations.
    """

    linear: Any
    """E₀ - cV, or E_solute - 2β₀ `quadratic`."""
    coupling: Any = 0.0
    """Zero, or √β₀ E_between."""
    quadratic: Any = 0.0
    """Zero, or `TemperatureRange.curvature` times V."""

    def reduced(self, beta: Any) -> Any:
        """βH, but for the terms without β."""
        return beta * self.linear + np.sqrt(beta) * self.coupling + beta**2 * self.quadratic

    def slope(self, beta: Any) -> Any:
        """E′ = ∂(βH)/∂β"""
        return self.linear + self.coupling / (2 * np.sqrt(beta)) + 2 * beta * self.quadratic


@dataclass(frozen=True)
class Window:
    """One copy's weight in β: w(β) = β^-γ exp(-(β - centre)² / 2 width²)."""

    centre: float
    width: float
    gamma: float = 1.0

    def log_weight(self, beta: Any) -> Any:
        return -self.gamma * np.log(beta) - (beta - self.centre) ** 2 / (2 * self.width**2)

    def slope(self, beta: float) -> float:
        """d ln w / dβ"""
        return -self.gamma / beta - (beta - self.centre) / self.width**2


def windows(count: int) -> tuple[Window, ...]:
    """The paper's cold and hot windows; more copies are spread between them, and a lone one spans both.

    >>> windows(2)
    (Window(centre=0.38, width=0.05, gamma=1.0), Window(centre=0.27, width=0.13, gamma=1.0))
    """
    if count == 1:
        return (Window(0.38, 0.13),)
    return tuple(Window(*row) for row in np.linspace((0.38, 0.05), (0.27, 0.13), count).tolist())


def exchange_probability(a: Window, beta_a: float, b: Window, beta_b: float) -> float:
    """Chance that two copies swap windows. No energy enters, so it does not fall with system size."""
    gain = a.log_weight(beta_b) + b.log_weight(beta_a) - a.log_weight(beta_a) - b.log_weight(beta_b)
    return math.exp(min(0.0, gain))


def exchange(
    ladder: tuple[Window, ...], held: list[int], betas: list[float], rng: np.random.Generator
) -> tuple[list[int], int]:
    """Try one swap between each two neighbouring windows: the window that each copy then holds, and the swaps made."""
    held, made = list(held), 0
    for lower in range(len(ladder) - 1):
        a, b = held.index(lower), held.index(lower + 1)
        if rng.random() < exchange_probability(ladder[lower], betas[a], ladder[lower + 1], betas[b]):
            held[a], held[b], made = held[b], held[a], made + 1
    return held, made


def to_beta(temperature: Any) -> Any:
    return 1 / (BOLTZMANN * temperature)


def to_temperature(beta: Any) -> Any:
    return 1 / (BOLTZMANN * beta)
