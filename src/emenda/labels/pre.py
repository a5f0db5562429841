"""Paramagnetic relaxation enhancement of protons by a nitroxide: as an intensity ratio, a rate or a distance.

The rate is Γ₂ = K·(4·J(0) + 3·J(ω)), with the model-free J of Iwahara et al. (2004) over the label's rotamers.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from numba import njit

from emenda.arrays import Flags, Floats, Ints
from emenda.errors import InputError
from emenda.labels.attaching import Cloud, Spot, spots
from emenda.labels.conformers import Label, nitroxide
from emenda.labels.labelled import Labelled
from emenda.observables.kind import Kind, with_bounds
from emenda.observables.measurements import Measurement, UnusableError, stated_values
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.units import parse_time

_K = 1.23e16  # Å⁶/s²
_LABEL_TIME = 0.5e-9
"""In s: how long the label's own motion and the tumbling take, together."""
_TUMBLING_PER_RESIDUE = 0.06e-9  # s
_R2_PER_TUMBLING = 2.5e9  # 1/s²
_FREQUENCY, _DELAY = 600.0, 10.0  # MHz and ms
_RATIO_ERROR, _RATE_ERROR, _LEAST_RATE_ERROR = 0.1, 0.35, 2.0


class Enhancements(Labelled):
    """The first site is the label's, and the second the proton's, by default an amide's. Rates are what averages."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        by_size = max(_TUMBLING_PER_RESIDUE * len(sites.structure.residues), _LABEL_TIME)
        self._tumbling = 1e-12 * parse_time(settings.tumbling_time) if settings.tumbling_time else by_size
        self._terms: dict[Spot, list[tuple[int, int]]] = {}
        """For each label, its protons, each with its measurement."""

    def label(self) -> Label:
        return nitroxide()

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """With the usual conditions where none are given."""
        usual = {"frequency": _FREQUENCY, "r2": round(_R2_PER_TUMBLING * self._tumbling, 1), "delay": _DELAY}
        needed = {"pre": ("frequency", "r2", "delay"), "pre_rate": ("frequency",)}
        result = []
        for each in measurements:
            missing = {name: usual[name] for name in needed.get(each.kind.name, ()) if getattr(each, name) is None}
            assumed = [f"{name}={value:g}" for name, value in missing.items()]
            if each.kind.name in needed and not self.settings.tumbling_time:
                assumed.append(f"--tumbling-time {1e9 * self._tumbling:.2g}ns")
            if assumed:
                self.notes.append(f"PREs that do not give them get {', '.join(assumed)}.")
            result.append(replace(each, **missing))  # type: ignore[arg-type]
        return result

    def prepare(self, measurement: Measurement) -> None:
        label, observed = measurement.sites
        if label.atom.startswith("H") and observed.atom and not observed.atom.startswith("H"):
            label, observed = observed, label
        if measurement.kind.name == "pre" and min(measurement.r2 or 0, measurement.delay or 0) <= 0:
            raise InputError("its `r2` and `delay` must be positive.")
        nuclei = self.sites.nuclei(replace(observed, atom="H" if observed.atom in ("", "N") else observed.atom))
        if any(nucleus.element != "H" for nucleus in nuclei):
            raise UnusableError("are PREs of other nuclei than protons")
        self.attach(labelled := spots(self.sites, label))
        for spot in labelled:
            self._terms.setdefault(spot, []).extend((nucleus.atom, len(self.measurements)) for nucleus in nuclei)

    def values(self, xyz: Floats, clouds: Mapping[Spot, Cloud]) -> Floats:
        result = np.zeros((len(xyz), len(self.measurements)), np.float32)
        for spot, table in self._tables.items():
            _add_rates(result, xyz, clouds[spot], *table)
        return result

    def centre_slopes(
        self, xyz: Floats, clouds: Mapping[Spot, Cloud], slopes: Floats, gradient: Floats
    ) -> Iterator[tuple[Spot, Floats]]:
        for spot, (protons, rows, whole, ordered) in self._tables.items():
            centres, weights = clouds[spot].centres[0].astype(float), clouds[spot].weights[0]
            by_spoke = _rate_slopes(centres - xyz[protons, None], weights, slopes[rows] * whole, slopes[rows] * ordered)
            np.add.at(gradient, protons, -by_spoke.sum(axis=1))
            yield spot, by_spoke.sum(axis=0)

    def to_linear(self, values: Floats) -> Floats:
        """A ratio is R₂·exp(-Γ₂·t)/(R₂ + Γ₂)."""
        from scipy.special import lambertw  # slow to import

        result, is_ratio, (r2, delay) = self._powered(values, -6), self._is_ratio, self._relaxation
        ratios = values[..., is_ratio].clip(1e-9)
        result[..., is_ratio] = lambertw(r2 * delay * np.exp(r2 * delay) / ratios).real / delay - r2
        return result

    def to_stated(self, averages: Floats) -> Floats:
        result, is_ratio, (r2, delay) = self._powered(averages, -1 / 6), self._is_ratio, self._relaxation
        result[..., is_ratio] = r2 * np.exp(-averages[..., is_ratio] * delay) / (r2 + averages[..., is_ratio])
        return result

    def stated_slopes(self, linear: Floats, stated: Floats) -> Floats:
        slopes, is_ratio, (r2, delay) = super().stated_slopes(linear, stated), self._is_ratio, self._relaxation
        slopes[is_ratio] = -stated[is_ratio] * (delay + 1 / (r2 + linear[is_ratio]))
        slopes[self._is_rate] = 1
        return slopes

    def targets(self) -> tuple[Floats, Floats, Floats]:
        """A peak that is gone or unchanged, within its error, gives only a bound on the rate."""
        values, errors, bounds = stated_values(self.measurements)
        is_ratio, is_rate, margin = self._is_ratio, self._is_rate, errors.clip(max=0.4)
        least = np.select([is_ratio, is_rate], [margin, errors], -np.inf)
        most = np.where(is_ratio, 1 - margin, np.inf)
        bounds = np.select([values < least, values > most], [1, -1], bounds)
        return self.carried_over(values.clip(least, most), errors, bounds)

    def default_errors(self) -> list[float]:
        values = np.abs([each.value for each in self.measurements])
        errors = np.where(self._is_ratio, _RATIO_ERROR, super().default_errors())
        return list(np.where(self._is_rate, np.hypot(_RATE_ERROR * values, _LEAST_RATE_ERROR), errors))

    @cached_property
    def _is_ratio(self) -> Flags:
        return np.array([each.kind.name == "pre" for each in self.measurements])

    @cached_property
    def _is_rate(self) -> Flags:
        return np.array([each.kind.name == "pre_rate" for each in self.measurements])

    def _powered(self, values: Floats, power: float) -> Floats:
        """A copy, with the distances raised to a power."""
        return values ** np.where(self._is_ratio | self._is_rate, 1.0, power)

    @cached_property
    def _relaxation(self) -> Floats:
        """R₂ in 1/s and the delay in s, of each ratio."""
        rows = [(each.r2, each.delay) for each in self.measurements if each.kind.name == "pre"]
        return (np.array(rows, float).reshape(-1, 2) * [1, 1e-3]).T

    @cached_property
    def _tables(self) -> dict[Spot, tuple[Ints, Ints, Floats, Floats]]:
        """For each label: its protons, their measurements, and their two `_spectral_densities`."""
        tables: dict[Spot, tuple[Ints, Ints, Floats, Floats]] = {}
        whole, ordered = self._spectral_densities()
        for spot, terms in self._terms.items():
            protons, rows = np.array(terms).T.copy()
            shares = 1 / np.bincount(rows)[rows]  # a methyl's protons relax as their mean does
            tables[spot] = protons, rows, shares * whole[rows], shares * ordered[rows]
        return tables

    def _spectral_densities(self) -> tuple[Floats, Floats]:
        """For each measurement, the factors on ⟨r⁻⁶⟩ and on its ordered part, S²·⟨r⁻⁶⟩."""
        omega = 2e6 * np.pi * np.array([each.frequency or 0 for each in self.measurements])
        slow, fast = (
            _K * time * (4 + 3 / (1 + (omega * time) ** 2))
            for time in (self._tumbling, min(self._tumbling, _LABEL_TIME))
        )
        is_distance = ~(self._is_ratio | self._is_rate)
        return np.where(is_distance, 1, fast), np.where(is_distance, 0, slow - fast)


@njit(cache=True, fastmath=True, error_model="numpy")
def _add_rates(
    result: Floats, xyz: Floats, label: Cloud, protons: Ints, rows: Ints, whole: Floats, ordered: Floats
) -> None:
    """S²·⟨r⁻⁶⟩ is ⟨r⁻³⟩² times the order parameter of the direction from the proton to the electron."""
    for f in range(len(xyz)):
        x, y, z = label.centres[f, :, 0].copy(), label.centres[f, :, 1].copy(), label.centres[f, :, 2].copy()
        weights = label.weights[f]
        for term, proton in enumerate(protons):
            third = sixth = xx = yy = xy = xz = yz = np.float32(0)
            for k in range(len(x)):
                dx, dy, dz = x[k] - xyz[f, proton, 0], y[k] - xyz[f, proton, 1], z[k] - xyz[f, proton, 2]
                inverse = np.float32(1) / max(dx * dx + dy * dy + dz * dz, np.float32(1))
                share = weights[k] * inverse
                third, sixth = third + share * np.sqrt(inverse), sixth + share * inverse * inverse
                xx, yy = xx + share * dx * dx, yy + share * dy * dy
                xy, xz, yz = xy + share * dx * dy, xz + share * dx * dz, yz + share * dy * dz
            angular = 1.5 * (xx**2 + yy**2 + (1 - xx - yy) ** 2 + 2 * (xy**2 + xz**2 + yz**2)) - 0.5
            result[f, rows[term]] += whole[term] * sixth + ordered[term] * third**2 * angular


def _rate_slopes(spokes: Floats, weights: Floats, whole: Floats, ordered: Floats) -> Floats:
    """The slopes of the sum of `_add_rates` by the (protons, conformers, 3) `spokes` from protons to electrons."""
    inverse = 1 / np.vecdot(spokes, spokes).clip(1)
    shares = weights * inverse
    third, tensor = np.vecdot(shares, np.sqrt(inverse)), (shares[..., None] * spokes).mT @ spokes
    angular, turned = 1.5 * np.sum(tensor**2, axis=(1, 2)) - 0.5, spokes @ tensor
    turning = (6 * ordered * third**2)[:, None] * shares
    stretching = 6 * shares * (whole[:, None] * inverse**3 + (ordered * third * angular)[:, None] * inverse**1.5)
    stretching += turning * inverse * np.vecdot(turned, spokes)
    return turning[..., None] * turned - stretching[..., None] * spokes


_RATIO = Kind("pre", "", Enhancements, sites=2, power=-6, family="pre")
KINDS = [
    _RATIO,
    replace(_RATIO, name="pre_rate", unit="1/s"),
    *with_bounds(replace(_RATIO, name="pre_distance", unit="Å", relative_error=0.1)),
]
