"""All the measurements of some files, predicted together from plain coordinates."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from emenda.arrays import Floats
from emenda.errors import InputError
from emenda.observables.kind import Frames, Predictor
from emenda.observables.measurements import Dataset, Measurement, UnusableError, entry
from emenda.observables.numbering import checked_numbering, renumber, with_fitting_numbers
from emenda.observables.settings import DataSettings
from emenda.observables.sites import Sites
from emenda.observables.tabulated import Tabulated
from emenda.reweighting.observations import Observations
from emenda.structure.model import Structure


class ForwardModel:
    """Predicts data sets for conformations of one structure.

    Parameters
    ----------
    structure
        None if per-frame tables predict everything.
    columns
        The labels that per-frame tables have.
    is_ensemble
        False if it is to judge single structures, whose motion must then be estimated.

    Attributes
    ----------
    measurements
        Those that can be predicted, each with a label and an error. All results are in their order.
    notes
        What the user should know: entries left out, errors supplied, and conventions recognised.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        structure: Structure | None,
        settings: DataSettings | None = None,
        columns: Collection[str] = (),
        is_ensemble: bool = True,
    ) -> None:
        self.sites, self._settings = Sites(structure) if structure else None, settings or DataSettings()
        self.predictors: dict[tuple[type[Predictor], bool], Predictor] = {}
        """By their class, and whether they average over a symmetric oligomer's chains."""
        self._columns, self._is_ensemble = set(columns), is_ensemble
        self.notes: list[str] = []
        self._prepare([self._matched(each) for each in datasets])
        self.predictors = {key: each for key, each in self.predictors.items() if each.measurements}
        for predictor in self.predictors.values():
            self._complete(predictor)
        self.measurements = [each for predictor in self.predictors.values() for each in predictor.measurements]
        frame = np.empty((1, 0, 3)) if structure is None else structure.xyz[None]
        self._widths = [part.shape[1] for part in self._parts(frame, dict.fromkeys(columns, np.ones(1)))]

    @property
    def width(self) -> int:
        """The number of quantities that it keeps of a frame."""
        return sum(self._widths)

    def predict(self, xyz: Floats, weights: Floats | None = None) -> Floats:
        """Each measurement, in its own unit, for frames (frames, atoms, 3) in Å as one ensemble, or for one frame."""
        quantities = self.quantities(xyz.reshape(-1, *xyz.shape[-2:]))
        mean = np.average(quantities, axis=0, weights=weights)
        return self.to_stated(self.observations(mean[None]).predict(np.ones(1)))

    def quantities(self, xyz: Floats, columns: Mapping[str, Floats] | None = None) -> Floats:
        """(frames, width) that average linearly, from whole molecules (frames, atoms, 3) and any per-frame columns."""
        return np.hstack([np.empty((len(xyz), 0), np.float32), *self._parts(xyz, columns or {})])

    def observations(self, averages: Floats, weights: Floats | None = None) -> Observations:
        """What reweighting needs, from the `quantities` of frames or their averages in states, (states, width).

        `weights` are the simulation's own, by default equal. Predictions come on the scale that averages linearly:
        see `to_stated`.
        """
        weights = np.full(len(averages), 1 / len(averages)) if weights is None else weights
        parts = np.hsplit(averages, np.cumsum(self._widths)[:-1])
        values, nonlinear, start = [], [], 0
        for predictor, part in zip(self.predictors.values(), parts, strict=True):
            expected = predictor.expectations(part, weights)
            values.append(expected.values)
            nonlinear += [replace(each, rows=start + each.rows) for each in expected.nonlinear]
            self.notes += [note for note in expected.notes if note not in self.notes]
            start += len(predictor.measurements)
        measured, errors, bounds = np.hstack([each.targets() for each in self.predictors.values()])
        return Observations.of(
            values[0] if len(values) == 1 else np.hstack(values),
            measured,
            errors,
            bounds=bounds,
            powers=np.concatenate([each.powers for each in self.predictors.values()]),
            sets=[f"{each.file} {each.kind.family or each.kind} {each.medium}" for each in self.measurements],
            sites=[site_name(each) for each in self.measurements],
            labels=[f"{each.kind} {each.label}" for each in self.measurements],
            calibrations=nonlinear,
        )

    def to_stated(self, predicted: Floats) -> Floats:
        """Predictions (..., measurements) of `observations`, in the measurements' own units: r⁻⁶ becomes Å."""
        return np.concatenate([each.to_stated(part) for each, part in self._shared_out(predicted)], axis=-1)

    def _shared_out(self, values: Floats) -> Iterator[tuple[Predictor, Floats]]:
        predictors = self.predictors.values()
        ends = np.cumsum([len(each.measurements) for each in predictors])
        return zip(predictors, np.split(values, ends[:-1], axis=-1), strict=True)

    def _parts(self, xyz: Floats, columns: Mapping[str, Floats]) -> list[Floats]:
        sites, parts = self.sites, []
        frames = Frames(sites.completed(xyz) if sites else xyz, columns)
        for (_, is_symmetric), predictor in self.predictors.items():
            total = predictor.quantities(frames)
            if sites and is_symmetric:
                for order in sites.exchanges:
                    total = total + predictor.quantities(Frames(sites.completed(xyz[:, order]), columns))
                total = total / (1 + len(sites.exchanges))
            parts.append(total)
        return parts

    def _matched(self, dataset: Dataset) -> Dataset:
        """Numbered as the molecule is, and within the residues that the settings ask for."""
        if self.sites:
            dataset = with_fitting_numbers(dataset, self.sites)
        dataset = renumber(dataset, residues=self._settings.chosen_residues)
        return checked_numbering(dataset, self.sites, self._settings.residue_offset) if self.sites else dataset

    def _prepare(self, sources: Sequence[Dataset]) -> None:
        """Give each measurement to its predictor, or leave it out."""
        datasets = [source.emptied() for source in sources]
        shares: dict[Predictor, list[tuple[Dataset, Measurement]]] = {}
        for dataset, source in zip(datasets, sources, strict=True):
            for measurement in source.measurements:
                with entry(dataset, measurement.line):
                    shares.setdefault(self._predictor_of(measurement), []).append((dataset, measurement))
        for predictor, share in shares.items():
            reviewed = predictor.reviewed([measurement for _, measurement in share])
            for (dataset, _), measurement in zip(share, reviewed, strict=True):
                with entry(dataset, measurement.line):
                    predictor.prepare(measurement)
                    predictor.measurements.append(measurement)
                    dataset.measurements.append(measurement)
        for dataset in datasets:
            if not dataset.measurements:
                raise InputError(f"{dataset.file}: no measurement can be predicted. It has {dataset.left_out()}.")
            if dataset.skipped:
                self.notes.append(f"{dataset.file}: left out {dataset.left_out()}.")
            self.notes += [f"{dataset.file}: {note}" for note in dict.fromkeys(dataset.notes)]
        self.notes += dict.fromkeys(note for predictor in shares for note in predictor.notes)

    def _predictor_of(self, measurement: Measurement) -> Predictor:
        kind = measurement.kind
        # A kind with no sites, such as a SAXS curve, is predicted from coordinates unless a table has its column.
        has_column = not measurement.sites and (kind.sites > 0 or measurement.label in self._columns)
        if kind.predictor is None or has_column:
            if not self._is_ensemble:
                raise UnusableError(f"are of the kind {kind}, which no model's coordinates predict")
            return self.predictors.setdefault((Tabulated, False), Tabulated(self._columns))
        if self.sites is None:
            raise InputError(
                "this needs coordinates. With discrete trajectories, give a label and a --per-frame table."
            )
        predictor = kind.predictor if self._is_ensemble else kind.for_one_model or kind.predictor
        is_symmetric = not predictor.finds_own_sites and self.sites.are_in_every_chain(measurement.sites)
        if (predictor, is_symmetric) not in self.predictors:
            self.predictors[predictor, is_symmetric] = predictor(self.sites, self._settings)
            if is_symmetric:
                chains = len(self.sites.exchanges) + 1
                self.notes.append(f"{measurement.file}: data with no chain are averaged over {chains} like chains.")
        return self.predictors[predictor, is_symmetric]

    def _complete(self, predictor: Predictor) -> None:
        """Give each of its measurements a label, and an error that allows for the forward model's own."""
        completed = []
        changes: dict[tuple[str, str, str], list[float]] = {}
        errors = zip(predictor.default_errors(), predictor.least_errors(), strict=True)
        for measurement, (default, least) in zip(predictor.measurements, errors, strict=True):
            file, kind, widening = measurement.file, measurement.kind.name, measurement.weight**-0.5
            error = (measurement.error or float(default)) * widening
            if measurement.error is None:
                changes.setdefault((file, kind, "no error"), []).append(error)
            elif error < least and self._settings.errors == "auto":
                error = float(least)
                changes.setdefault((file, kind, "a smaller error"), []).append(error)
            label = measurement.label or self._label(measurement)
            completed.append(replace(measurement, error=error, label=label, weight=1))
        predictor.measurements = completed
        for (file, kind, stated), given in changes.items():
            size = " to ".join(dict.fromkeys(f"{error:.2g}" for error in (min(given), max(given))))
            self.notes.append(f"{file}: {len(given)} {kind} have {stated}, and get the forward model's own, {size}.")

    def _label(self, measurement: Measurement) -> str:
        assert self.sites
        label = " - ".join(
            f"{self.sites.name_of(self.sites.residue(site))} {site.atom}".strip() for site in measurement.sites
        )
        if len(measurement.assignments) > 1:
            label += " etc."
        if measurement.point is not None:
            label += f" at {measurement.point:g} {measurement.kind.axis}"
        return f"{label} in {measurement.medium}" if measurement.medium else label or measurement.kind.name


def site_name(measurement: Measurement) -> str:
    """The same for one bond in every medium: its forward model errs alike in all, so they are no test of each other."""
    atoms = sorted(f"{site.chain} {site.number:7} {site.atom}" for site in measurement.sites)
    kind = measurement.kind
    name = kind.family if kind.bound else kind.name  # nor are the two bounds of one distance
    return f"{name} {measurement.label if kind.axis or not atoms else atoms}"
