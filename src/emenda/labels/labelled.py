"""What all measurements with labels share: a frame counts only as far as it has room for them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from emenda.arrays import Floats
from emenda.labels.attaching import Cloud, Spot, cloud, held_cloud
from emenda.labels.conformers import Label
from emenda.observables.kind import Backward, Differentiable, Expectations, Frames, Predictor
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites

_TIGHT, _STEEPNESS = 0.05, 12
"""The partition function below which a label has no room, as in DEER-PREdict. The step there is steep but smooth."""
_LEAST_SHARE = 1e-6
_DOUBTFUL_SHARE = 0.1
"""With room in less of the ensemble than this, a label may be on the wrong residue."""
_CHUNK = 256  # frames: a dye's conformers take much memory


class Labelled(Predictor):
    """The labelled protein does not take a conformation that leaves its label no room.

    Such a frame is given the mean of the others, so that the data neither favour nor reject it. A frame's quantities
    are each measurement times the frame's share, and then that share for each set of labels.
    """

    def __init__(self, sites: Sites, settings: DataSettings) -> None:
        super().__init__(sites, settings)
        self._sets: dict[frozenset[Spot], int] = {}
        self._set_of: list[int] = []

    @abstractmethod
    def label(self) -> Label: ...

    @abstractmethod
    def values(self, xyz: Floats, clouds: Mapping[Spot, Cloud]) -> Floats:
        """(frames, measurements) on the scale that averages linearly."""

    @abstractmethod
    def centre_slopes(
        self, xyz: Floats, clouds: Mapping[Spot, Cloud], slopes: Floats, gradient: Floats
    ) -> Iterator[tuple[Spot, Floats]]:
        """From the `slopes` by one frame's `values`, those by the labels' centres, (conformers, 3), in any parts.

        The slopes by the frame's own atoms are added to `gradient`.
        """

    def attach(self, spots: Iterable[Spot]) -> None:
        """Say which labels the measurement that is being prepared has."""
        self._set_of.append(self._sets.setdefault(frozenset(spots), len(self._sets)))

    def quantities(self, frames: Frames) -> Floats:
        count = len(self.measurements)
        result = np.empty((len(frames.xyz), count + len(self._sets)), np.float32)
        for start in range(0, len(result), _CHUNK):
            xyz = np.ascontiguousarray(frames.xyz[start : start + _CHUNK], np.float32)
            clouds = {spot: cloud(self.sites, self.label(), spot, xyz) for spot in frozenset().union(*self._sets)}
            rooms = np.column_stack([np.min([clouds[spot].room for spot in spots], axis=0) for spots in self._sets])
            shares = (1 - 1 / (1 + (rooms.clip(max=1) / _TIGHT) ** _STEEPNESS)).clip(_LEAST_SHARE)
            result[start : start + _CHUNK] = np.hstack([self.values(xyz, clouds) * shares[:, self._set_of], shares])
        return result

    def differentiable(self, near: Floats) -> Differentiable:
        """Each conformer keeps the weight that it has in `near`."""
        held = {spot: held_cloud(self.sites, self.label(), spot, near) for spot in frozenset().union(*self._sets)}

        def predict(xyz: Floats) -> tuple[Floats, Backward]:
            frame = xyz[None].astype(np.float32)
            clouds = {spot: each._replace(centres=centres.placed(frame)) for spot, (centres, each) in held.items()}

            def backward(slopes: Floats, gradient: Floats) -> None:
                for spot, own in self.centre_slopes(xyz, clouds, slopes, gradient):
                    held[spot][0].add_gradient(xyz, own, gradient)

            return self.values(frame, clouds)[0], backward

        return predict

    def expectations(self, averages: Floats, weights: Floats) -> Expectations:
        weighted, shares = np.hsplit(averages, [len(self.measurements)])
        mean_shares = weights @ shares
        mean = (weights @ weighted / mean_shares[self._set_of]).astype(averages.dtype)
        expected = super().expectations(weighted + (1 - shares[:, self._set_of]) * mean, weights)
        notes = []
        for spots, share in zip(self._sets, mean_shares, strict=True):
            if share < _DOUBTFUL_SHARE:
                where = " or ".join(self.sites.name_of(spot.residue) for spot in sorted(spots))
                notes.append(f"A label on {where} has little room, so its data have little say. Is the site right?")
        return Expectations(expected.values, expected.nonlinear, notes)
