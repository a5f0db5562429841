"""DEER between two nitroxides: the trace, the distribution of distances, or its mean."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from emenda.arrays import Floats
from emenda.labels.attaching import spots
from emenda.labels.conformers import Label, nitroxide
from emenda.labels.pairs import DISTANCES, LabelPairs, Pairs
from emenda.observables.kind import Kind
from emenda.observables.measurements import Measurement, UnusableError, curves
from emenda.units import ANGSTROM_PER_NM

_DIPOLAR = 2 * np.pi * 52.04e3
"""Between two free electrons, in rad Å³/µs."""
_BLUR = 0.707
"""In Å: how far a rotamer moves."""
_LONGEST_TIME, _LONGEST_IN_NM = 60, 15
"""No trace lasts 60 µs or ends by 60 ns, and no distribution ends by 15 Å."""
_SHORTEST_DISTANCE = 10
"""In Å. DEER sees none so short, so a lesser number is in nm."""
_ERRORS = {"deer": 0.05, "deer_distribution": 0.15}
"""The model's own, as a share of a curve's range."""
_DISTANCE_ERROR = 3.0


def dipolar_signal(distances: Floats, times: Floats) -> Floats:
    """(distances, times) ⟨cos((1 - 3cos²θ)·ωt)⟩ over all orientations, for Å and µs."""
    from scipy.special import fresnel  # slow to import

    phase = (_DIPOLAR * np.abs(times) / distances.clip(1)[:, None] ** 3).clip(1e-12)
    limit = np.sqrt(6 * phase / np.pi)
    sine, cosine = fresnel(limit)
    return (np.cos(phase) * cosine + np.sin(phase) * sine) / limit


class Deer(LabelPairs):
    """A trace's background must have been removed. Its depth of modulation is fitted, as is a distribution's area."""

    def label(self) -> Label:
        return nitroxide()

    def reviewed(self, measurements: list[Measurement]) -> list[Measurement]:
        """In µs and Å."""
        result = list(measurements)
        for row, each in enumerate(measurements):
            if each.kind.name == "deer_distance" and not each.has_unit and each.value < _SHORTEST_DISTANCE:
                self.notes.append(f"{each.file}: DEER distances under {_SHORTEST_DISTANCE} are taken to be in nm.")
                result[row] = each.times(ANGSTROM_PER_NM)
        for rows in curves(measurements):
            first, last = measurements[rows[0]], max(measurements[row].point or 0 for row in rows)
            is_trace = first.kind.name == "deer"
            if not first.has_unit and (last > _LONGEST_TIME if is_trace else last < _LONGEST_IN_NM):
                self.notes.append(f"{first.file}: by its range, the curve is in {'ns' if is_trace else 'nm'}.")
                to_ours = 1e-3 if is_trace else ANGSTROM_PER_NM
                for row in rows:
                    result[row] = replace(result[row], point=(result[row].point or 0) * to_ours)
        return result

    def pairs(self, measurement: Measurement) -> Pairs:
        """In an oligomer, sites with no chain are labelled in every chain."""
        labelled = dict.fromkeys(spot for site in measurement.sites for spot in spots(self.sites, site))
        if len(labelled) < 2:
            raise UnusableError("join a label to itself")
        return tuple(combinations(labelled, 2))

    def response(self, measurements: list[Measurement]) -> Floats:
        kinds, points = (
            np.array([each.kind.name for each in measurements]),
            np.array([each.point or 0 for each in measurements]),
        )
        result = np.tile(DISTANCES[:, None], len(measurements))
        result[:, kinds == "deer_distribution"] = _blurred(points[kinds == "deer_distribution"])
        blur = _blurred(DISTANCES)
        result[:, kinds == "deer"] = (
            blur / blur.sum(axis=1, keepdims=True) @ dipolar_signal(DISTANCES, points[kinds == "deer"])
        )
        return result

    def default_errors(self) -> list[float]:
        errors = np.full(len(self.measurements), _DISTANCE_ERROR)
        for rows in curves(self.measurements):
            extent = np.ptp([self.measurements[row].value for row in rows]) or 1
            errors[rows] = _ERRORS[self.measurements[rows[0]].kind.name] * extent
        return list(errors)


def _blurred(places: Floats) -> Floats:
    """(distances, places) The density per Å at each place."""
    return np.exp(-0.5 * ((DISTANCES[:, None] - places) / _BLUR) ** 2) / (_BLUR * np.sqrt(2 * np.pi))


KINDS = [
    Kind("deer", "", Deer, sites=2, axis="µs", fitted="scale and offset", family="deer"),
    Kind("deer_distribution", "", Deer, sites=2, axis="Å", fitted="scale", family="deer"),
    Kind("deer_distance", "Å", Deer, sites=2, family="deer"),
]
