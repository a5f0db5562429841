"""What is measured between two labels, as a sum over the distribution of their distance."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from emenda.arrays import Floats, Ints
from emenda.labels.attaching import Cloud, Spot, distance_histograms
from emenda.labels.labelled import Labelled
from emenda.observables.measurements import Measurement
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites

_STEP = 0.25
DISTANCES = _STEP * np.arange(801)
"""In Å. Longer ones count as the last."""

Pairs = tuple[tuple[Spot, Spot], ...]


class LabelPairs(Labelled):
    """Measurements between the same labels share one histogram of distances, to which each has its `response`."""

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._rows: dict[Pairs, list[int]] = {}

    @abstractmethod
    def pairs(self, measurement: Measurement) -> Pairs:
        """The pairs of labels that count in it, all alike."""

    @abstractmethod
    def response(self, measurements: list[Measurement]) -> Floats:
        """(distances, measurements) What each would be if its labels lay at each of `DISTANCES`."""

    def prepare(self, measurement: Measurement) -> None:
        pairs = self.pairs(measurement)
        self._rows.setdefault(pairs, []).append(len(self.measurements))
        self.attach(spot for pair in pairs for spot in pair)

    def values(self, xyz: Floats, clouds: Mapping[Spot, Cloud]) -> Floats:
        result = np.empty((len(xyz), len(self.measurements)), np.float32)
        for pairs, (rows, response) in self._responses.items():
            total = sum(distance_histograms(clouds[a], clouds[b], _STEP, len(DISTANCES)) for a, b in pairs)
            result[:, rows] = total @ response / len(pairs)
        return result

    def centre_slopes(
        self, xyz: Floats, clouds: Mapping[Spot, Cloud], slopes: Floats, gradient: Floats
    ) -> Iterator[tuple[Spot, Floats]]:
        for pairs, (rows, response) in self._responses.items():
            by_distance = np.diff(response @ slopes[rows]) / (_STEP * len(pairs))
            by_distance[-1] = 0
            for a, b in pairs:
                first, second = clouds[a].centres[0].astype(float), clouds[b].centres[0].astype(float)
                distances = cdist(first, second).clip(1e-9)
                pulls = by_distance.take((distances / _STEP).astype(int), mode="clip") / distances
                pulls *= np.outer(clouds[a].weights[0], clouds[b].weights[0])
                yield a, pulls.sum(axis=1)[:, None] * first - pulls @ second
                yield b, pulls.sum(axis=0)[:, None] * second - pulls.T @ first

    @cached_property
    def _responses(self) -> dict[Pairs, tuple[Ints, Floats]]:
        return {
            pairs: (np.array(rows), self.response([self.measurements[row] for row in rows]).astype(np.float32))
            for pairs, rows in self._rows.items()
        }
