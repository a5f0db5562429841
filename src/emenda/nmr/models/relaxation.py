"""NOEs, and dipole-dipole cross-correlated relaxation."""

from dataclasses import replace

import numpy as np

from emenda.errors import InputError
from emenda.nmr.geometry import inverse_sixth_sums, lengths
from emenda.nmr.measurements import Measurement, UnusableError
from emenda.nmr.models.base import Expectations, Frames, Predictor, tenth_of_size
from emenda.nmr.models.dipolar import dipolar_constant
from emenda.nmr.nuclei import Nuclei

DISTANCE_ERROR = 0.1
"""Of an NOE distance, relative."""


class Noes(Predictor):
    """Σ r⁻⁶ over every pair of protons that a peak may come from, as XPLOR's and CYANA's sum averaging has it."""

    def __init__(self, nuclei: Nuclei) -> None:
        super().__init__()
        self._nuclei = nuclei
        self._pairs: list[tuple[int, int, int]] = []

    def prepare(self, measurement: Measurement) -> None:
        pairs = set()
        for sites in measurement.assignments:
            first, second = map(self._nuclei.find, sites)
            if any(nucleus.element not in "HF" for nucleus in first + second):
                raise UnusableError("are distances to heavy atoms, such as hydrogen bonds, not NOEs")
            pairs |= {(min(a.index, b.index), max(a.index, b.index)) for a in first for b in second if a != b}
        if not pairs:
            raise InputError("it joins an atom to itself.")
        self._pairs += [(*pair, len(self.measurements)) for pair in sorted(pairs)]

    def quantities(self, frames: Frames) -> np.ndarray:
        pairs = np.array(self._pairs)
        return inverse_sixth_sums(frames.xyz, pairs[:, :2].copy(), pairs[:, 2].copy(), len(self.measurements))

    def default_errors(self) -> list[float]:
        return [DISTANCE_ERROR * each.value for each in self.measurements]


class CrossCorrelations(Predictor):
    """Γ = (2/5)·τ_c·d_AB·d_CD·⟨P₂(cos θ)/(r_AB³·r_CD³)⟩ for isotropic tumbling. With no τ_c (ps), a scale is fitted."""

    def __init__(self, nuclei: Nuclei, tumbling_time: float | None) -> None:
        super().__init__()
        self._nuclei, self._tumbling_time = nuclei, tumbling_time
        self._quartets: list[list[int]] = []
        self._constants: list[float] = []

    def prepare(self, measurement: Measurement) -> None:
        found = [self._nuclei.find(site) for site in measurement.sites]
        if any(len(each) > 1 for each in found):
            raise UnusableError("are cross-correlations of groups of atoms")
        a, b, c, d = (each[0] for each in found)
        self._constants.append(0.4e-12 * dipolar_constant(a, b) * dipolar_constant(c, d))
        self._quartets.append([a.index, b.index, c.index, d.index])

    def quantities(self, frames: Frames) -> np.ndarray:
        a, b, c, d = (frames.xyz[:, atoms] for atoms in np.array(self._quartets).T)
        product = lengths(b - a) * lengths(d - c)
        cosine = np.einsum("...i,...i", b - a, d - c) / product
        return (1.5 * cosine**2 - 0.5) / product**3

    def expectations(self, averages: np.ndarray, weights: np.ndarray) -> Expectations:
        rates = Expectations(averages * self._constants * (self._tumbling_time or 1))
        if self._tumbling_time:
            return rates
        return replace(rates, fitted=[(rows, rates.values[:, rows, None]) for rows in self.groups("file")])

    def default_errors(self) -> list[float]:
        return [tenth_of_size(np.array([each.value for each in self.measurements]))] * len(self.measurements)
