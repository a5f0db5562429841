"""All the measurements of some files, predicted together from plain coordinates."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from emenda.errors import InputError
from emenda.nmr.kinds import COUPLINGS, DISPERSIONS, NOES, TABULATED
from emenda.nmr.measurements import Dataset, Measurement, UnusableError, entry
from emenda.nmr.models.base import Expectations, Frames, Predictor
from emenda.nmr.models.dipolar import DipolarCouplings
from emenda.nmr.models.relaxation import CrossCorrelations, Noes
from emenda.nmr.models.scalar import ScalarCouplings
from emenda.nmr.models.tabulated import Tabulated
from emenda.nmr.molecule import Molecule
from emenda.nmr.nuclei import Nuclei

_FEWEST_RDCS = 6
"""A tensor has five numbers, so it would fit any five couplings."""


class ForwardModel:
    """`expectations` turns the `quantities` of frames, or their averages over states, into predictions.

    Attributes
    ----------
    measurements
        Those that can be predicted, each with a label and an error.
    notes
        What the user should know: entries left out, and errors supplied.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        molecule: Molecule | None,
        *,
        karplus: str = "vogeli2007",
        tumbling_time: float | None = None,
        columns: Collection[str] = (),
    ) -> None:
        self._molecule, self._nuclei = molecule, molecule and Nuclei(molecule)
        self._tabulated = Tabulated(columns)
        self._by_kind: dict[str, Predictor] = {}
        if molecule and self._nuclei:
            self._by_kind = {
                **dict.fromkeys(COUPLINGS, ScalarCouplings(molecule, karplus)),
                **dict.fromkeys(NOES, Noes(self._nuclei)),
                "rdc": DipolarCouplings(self._nuclei),
                "ccr": CrossCorrelations(self._nuclei, tumbling_time),
            }
        self.notes: list[str] = []
        for dataset in datasets:
            self._prepare(dataset)
        predictors = dict.fromkeys([*self._by_kind.values(), self._tabulated])
        self._predictors = [each for each in predictors if each.measurements]
        self.measurements = self._completed_measurements()
        nothing = np.empty((0, 0, 3)) if molecule is None else molecule.reference[None]
        blank = {label: np.ones(1) for label in columns}
        self._widths = [part.shape[1] for part in self._parts(nothing, blank)]

    @property
    def width(self) -> int:
        return sum(self._widths)

    def quantities(self, xyz: np.ndarray, columns: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        """(frames, width), from coordinates (frames, atoms, 3) in Å of whole molecules, and any per-frame columns."""
        return np.hstack([np.empty((len(xyz), 0), np.float32), *self._parts(xyz, columns or {})])

    def expectations(self, averages: np.ndarray, weights: np.ndarray) -> Expectations:
        """From averaged quantities (states, width) and the states' weights. NOEs come as r⁻⁶."""
        values, fitted, notes, start = [np.empty((len(averages), 0))], [], [], 0
        for predictor, part in zip(self._predictors, np.hsplit(averages, np.cumsum(self._widths)), strict=False):
            expected = predictor.expectations(part.astype(float), weights)
            values.append(expected.values)
            fitted += [(start + rows, basis) for rows, basis in expected.fitted]
            notes += expected.notes
            start += len(predictor.measurements)
        return Expectations(np.hstack(values), fitted, notes)

    def _parts(self, xyz: np.ndarray, columns: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        frames = Frames(self._nuclei.completed(xyz) if self._nuclei else xyz, columns)
        return [predictor.quantities(frames) for predictor in self._predictors]

    def _prepare(self, source: Dataset) -> None:
        dataset = Dataset(source.file, skipped=source.skipped.copy())
        in_medium = Counter(each.medium for each in source.measurements if self._is_usable_rdc(each))
        for measurement in source.measurements:
            with entry(dataset, measurement.line):
                predictor = self._predictor_of(measurement)
                if self._is_usable_rdc(measurement) and in_medium[measurement.medium] < _FEWEST_RDCS:
                    raise UnusableError(f"are in a medium with fewer than the {_FEWEST_RDCS} RDCs that a tensor needs")
                predictor.prepare(measurement)
                predictor.measurements.append(measurement)
                dataset.measurements.append(measurement)
        left_out = "; ".join(f"{count} that {why}" for why, count in dataset.skipped.items())
        if not dataset.measurements:
            raise InputError(f"{dataset.file}: no measurement can be predicted. It has {left_out}.")
        if left_out:
            self.notes.append(f"{dataset.file}: left out {left_out}.")

    def _is_usable_rdc(self, measurement: Measurement) -> bool:
        if measurement.kind != "rdc" or not measurement.sites or self._molecule is None:
            return False
        try:
            DipolarCouplings(Nuclei(self._molecule)).prepare(measurement)
        except (UnusableError, InputError):
            return False
        return True

    def _predictor_of(self, measurement: Measurement) -> Predictor:
        if measurement.kind in (*TABULATED, *DISPERSIONS) or not measurement.sites:
            return self._tabulated
        if not self._by_kind:
            raise InputError(
                "this needs coordinates. With discrete trajectories, give a label and a --per-frame table."
            )
        return self._by_kind[measurement.kind]

    def _completed_measurements(self) -> list[Measurement]:
        completed = []
        supplied: dict[tuple[str, str], list[float]] = {}
        for predictor in self._predictors:
            for measurement, default in zip(predictor.measurements, predictor.default_errors(), strict=True):
                if measurement.error is None:
                    supplied.setdefault((measurement.file, measurement.kind), []).append(default)
                label = measurement.label or self._label(measurement)
                completed.append(replace(measurement, error=measurement.error or float(default), label=label))
        for (file, kind), errors in supplied.items():
            size = " to ".join(dict.fromkeys(f"{error:.2g}" for error in (min(errors), max(errors))))
            self.notes.append(f"{file}: {len(errors)} {kind} have no error, and get the forward model's own, {size}.")
        return completed

    def _label(self, measurement: Measurement) -> str:
        assert self._molecule
        names = [self._molecule.name_of(self._molecule.find(site)) for site in measurement.sites]
        if measurement.kind in COUPLINGS:
            return names[0]
        atoms = " - ".join(f"{name} {site.atom}" for name, site in zip(names, measurement.sites, strict=True))
        return (
            atoms
            + " etc." * (len(measurement.assignments) > 1)
            + f" in {measurement.medium}" * bool(measurement.medium)
        )
