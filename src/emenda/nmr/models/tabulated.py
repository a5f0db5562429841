"""Measurements that another program has predicted for every frame."""

from collections.abc import Collection

import numpy as np

from emenda.errors import InputError
from emenda.nmr.kinds import NOES
from emenda.nmr.measurements import Measurement
from emenda.nmr.models.base import Expectations, Frames, Predictor
from emenda.nmr.models.relaxation import DISTANCE_ERROR


class Tabulated(Predictor):
    """A column of distances is averaged as r⁻⁶. SAXS intensities get a fitted scale and offset."""

    def __init__(self, labels: Collection[str]) -> None:
        super().__init__()
        self._labels = labels

    def prepare(self, measurement: Measurement) -> None:
        if measurement.label not in self._labels:
            raise InputError(f"no --per-frame table has a column '{measurement.label}'. Give one that predicts it.")
        if measurement.error is None and measurement.kind not in NOES:
            raise InputError(
                "it has no error, and that of its predictor is not known here. Give the larger of the two."
            )

    def quantities(self, frames: Frames) -> np.ndarray:
        powers = [-6.0 if each.kind in NOES else 1.0 for each in self.measurements]
        with np.errstate(divide="ignore"):
            return np.column_stack([frames.columns[each.label] for each in self.measurements]) ** powers

    def expectations(self, averages: np.ndarray, weights: np.ndarray) -> Expectations:
        curves = [rows for rows in self.groups("file", "kind") if self.measurements[rows[0]].kind == "saxs"]
        bases = [np.stack([averages[:, rows], np.ones_like(averages[:, rows])], axis=2) for rows in curves]
        return Expectations(averages, list(zip(curves, bases, strict=True)))

    def default_errors(self) -> list[float]:
        return [DISTANCE_ERROR * each.value for each in self.measurements]
