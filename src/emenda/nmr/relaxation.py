"""NOEs, and dipole-dipole cross-correlated relaxation."""

from functools import cached_property

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.nmr.dipolar import dipolar_constant
from emenda.observables.kind import Backward, Differentiable, Expectations, Frames, Kind, Predictor, with_bounds
from emenda.observables.measurements import Measurement, UnusableError, grouped
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.structure.geometry.frames import inverse_sixth_sums
from emenda.structure.geometry.gradients import add_inverse_sixth_gradient, add_vector_gradient
from emenda.structure.geometry.vectors import lengths
from emenda.units import parse_time


class Noes(Predictor):
    """Σ r⁻⁶ over every pair of protons that a peak may come from, as XPLOR's and CYANA's sum averaging has it.

    In a symmetric oligomer, a partner with no chain may be in any.
    """

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._pairs: list[tuple[int, int, int]] = []

    def prepare(self, measurement: Measurement) -> None:
        pairs = set()
        for one, other in measurement.assignments:
            first = self.sites.nuclei(one)
            second = [each for copy in self.sites.copies(other) for each in self.sites.nuclei_in(copy, other.atom)]
            if any(nucleus.element not in "HF" for nucleus in first + second):
                raise UnusableError("are distances to heavy atoms, such as hydrogen bonds, not NOEs")
            pairs |= {(min(a.atom, b.atom), max(a.atom, b.atom)) for a in first for b in second if a != b}
        if not pairs:
            raise UnusableError("join an atom to itself")
        self._pairs += [(*pair, len(self.measurements)) for pair in sorted(pairs)]

    def quantities(self, frames: Frames) -> Floats:
        return inverse_sixth_sums(frames.xyz, *self._table, len(self.measurements))

    def differentiable(self, near: Floats) -> Differentiable:
        pairs, owners = self._table

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            def backward(slopes: Floats, gradient: Floats) -> None:
                add_inverse_sixth_gradient(xyz, pairs, slopes[owners], gradient)

            return self.quantities(Frames(xyz[None], {}))[0], backward

        return predict

    @cached_property
    def _table(self) -> tuple[Ints, Ints]:
        """The pairs of protons, and the measurement that each counts in."""
        table = np.array(self._pairs)
        return table[:, :2].copy(), table[:, 2].copy()


class CrossCorrelations(Predictor):
    """Γ = (2/5)·τ_c·d_AB·d_CD·⟨P₂(cos θ)/(r_AB³·r_CD³)⟩ for isotropic tumbling. With no τ_c, a scale is fitted."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._quartets: list[list[int]] = []
        self._constants: list[float] = []
        """(2/5)·d_AB·d_CD, for τ_c in ps."""

    def prepare(self, measurement: Measurement) -> None:
        found = [self.sites.nuclei(site) for site in measurement.sites]
        if any(len(each) > 1 for each in found):
            raise UnusableError("are cross-correlations of groups of atoms")
        a, b, c, d = (each[0] for each in found)
        self._constants.append(0.4e-12 * dipolar_constant(a, b) * dipolar_constant(c, d))
        self._quartets.append([a.atom, b.atom, c.atom, d.atom])

    def quantities(self, frames: Frames) -> Floats:
        a, b, c, d = (frames.xyz[:, atoms] for atoms in np.array(self._quartets).T)
        product = lengths(b - a) * lengths(d - c)
        cosine = np.einsum("...i,...i", b - a, d - c) / product
        return (1.5 * cosine**2 - 0.5) / product**3

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        return super().expectations(averages * self._factors.astype(averages.dtype), weights)

    def fitted_rows(self) -> list[Ints]:
        return [] if self.settings.tumbling_time else grouped(self.measurements, "file")

    def differentiable(self, near: Floats) -> Differentiable:
        bonds = np.array(self._quartets).reshape(-1, 2)

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            def backward(slopes: Floats, gradient: Floats) -> None:
                vectors = (xyz[bonds[:, 1]] - xyz[bonds[:, 0]]).reshape(-1, 2, 3)
                sizes = lengths(vectors)[..., None]
                units = vectors / sizes
                cosine = np.sum(units[:, 0] * units[:, 1], axis=1)[:, None, None]
                turning = 3 * cosine * units[:, ::-1] - (7.5 * cosine**2 - 1.5) * units
                scales = (slopes * self._factors)[:, None, None] / sizes.prod(axis=1, keepdims=True) ** 3 / sizes
                add_vector_gradient(bonds, (scales * turning).reshape(-1, 3), gradient)

            return self._factors * self.quantities(Frames(xyz[None], {}))[0], backward

        return predict

    @cached_property
    def _factors(self) -> Floats:
        time = parse_time(self.settings.tumbling_time) if self.settings.tumbling_time else 1
        return time * np.array(self._constants)

    def default_errors(self) -> list[float]:
        """That of a model whose Q factor is 0.1."""
        rms = float(np.sqrt(np.mean(np.square([each.value for each in self.measurements]))))
        return [rms / 10 or 1.0] * len(self.measurements)


_NOE = Kind("noe", "Å", Noes, sites=2, needs_atoms=True, power=-6, relative_error=0.1, family="noe")
KINDS = [*with_bounds(_NOE), Kind("ccr", "1/s", CrossCorrelations, sites=4, needs_atoms=True, has_q_factor=True)]
