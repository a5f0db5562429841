"""Data that are fitted beside data that only test the fit, and how both compare with an ensemble's predictions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from emenda.arrays import Floats, Ints
from emenda.errors import InputError
from emenda.observables.agreement import agreement, residuals
from emenda.observables.forward import ForwardModel
from emenda.observables.measurements import Dataset, Measurement, stated_values
from emenda.observables.settings import DataSettings
from emenda.results.fit import DataSetFit, Interval, Misfit, Observable, Role
from emenda.structure.model import Structure


@dataclass(frozen=True)
class Roles:
    """The forward models of one job. Their quantities stand side by side, and their measurements in turn."""

    fitted: ForwardModel
    held_out: ForwardModel
    kinetic: ForwardModel
    """Dispersion curves, from whichever flag: they are never fitted."""
    own_notes: Sequence[str] = ()
    """On data whose role is not the one that their flag asked for."""

    @classmethod
    def of(
        cls,
        fit: Sequence[Dataset],
        held_out: Sequence[Dataset],
        structure: Structure | None,
        settings: DataSettings,
        columns: Collection[str] = (),
    ) -> "Roles":
        if not _part(fit, is_kinetic=False):
            raise InputError("--data has only dispersion curves, which are predicted but not fitted. Add other data.")
        notes = [f"{each.file}: dispersion curves are predicted, never fitted." for each in _part(fit, is_kinetic=True)]
        fitted = {_identity(one) for each in fit for one in each.measurements}
        tests = []
        for each in held_out:
            unseen = [one for one in each.measurements if one.kind.is_kinetic or _identity(one) not in fitted]
            if again := len(each.measurements) - len(unseen):
                notes.append(f"{each.file}: {again} measurements are also in --data, and so are not held out.")
            if unseen or not again:
                tests.append(replace(each, measurements=unseen))
        return cls(
            fitted=ForwardModel(_part(fit, is_kinetic=False), structure, settings, columns),
            held_out=ForwardModel(_part(tests, is_kinetic=False), structure, settings, columns),
            kinetic=ForwardModel(_part([*fit, *tests], is_kinetic=True), structure, settings, columns),
            own_notes=notes,
        )

    @property
    def models(self) -> tuple[ForwardModel, ForwardModel, ForwardModel]:
        return self.fitted, self.held_out, self.kinetic

    @property
    def notes(self) -> list[str]:
        return [*self.own_notes, *(note for model in self.models for note in model.notes)]

    @property
    def measurements(self) -> list[Measurement]:
        return [each for model in self.models for each in model.measurements]

    def predict(self, means: Floats, prior_mean: Floats) -> Floats:
        """Fitted and held-out measurements in their own units, for each row of averaged quantities (rows, width)."""
        rows, parts, start = np.vstack([prior_mean, means]), [], 0
        for model in (self.fitted, self.held_out):
            if model.measurements:
                observations = model.observations(rows[:, start : start + model.width], np.eye(1, len(rows))[0])
                each = (observations.among(np.array([row])).predict(np.ones(1)) for row in range(1, len(rows)))
                parts.append(model.to_stated(np.array(list(each))))
            start += model.width
        return np.hstack(parts)

    def data_set_fits(self, prior: Floats, reweighted: Floats) -> list[DataSetFit]:
        """Both are (1 + draws, measurements): the estimate's predictions, and then those of each posterior draw."""
        fits, count = [], len(self.fitted.measurements)
        roles: list[tuple[Role, slice]] = [("fit", slice(count)), ("validate", slice(count, None))]
        for role, own in roles:
            measurements = self.measurements[own]
            errors = stated_values(measurements)[1]
            squares = [(residuals(measurements, each[:, own]) / errors) ** 2 for each in (prior, reweighted)]
            draws = [each[1:] if len(each) > 1 else each for each in squares]  # with none, the estimates serve
            agreements = [agreement(measurements, each[0, own]) for each in (prior, reweighted)]
            for before, after in zip(*agreements, strict=True):
                old, new = (each[:, before.rows].sum(axis=1) for each in draws)
                fit = DataSetFit(
                    file=before.file,
                    kind=before.kind,
                    medium=before.medium,
                    role=role,
                    count=before.count,
                    unit=before.unit,
                    prior=Misfit(**vars(before.misfit)),
                    reweighted=Misfit(**vars(after.misfit)),
                    log_bayes_factor=log_bayes_factor(new, old) if role == "validate" else None,
                )
                fits.append(fit)
        return fits

    def observables(
        self, prior: Floats, reweighted: Floats, multipliers: Floats, strengths: Floats, out_of_reach: Ints
    ) -> list[Observable]:
        """`prior` and `reweighted` are as for `data_set_fits`. The rest are of the fitted measurements."""
        rows, before, after = [], Interval.of(prior), Interval.of(reweighted)
        for index, each in enumerate(self.measurements):
            is_fitted = index < len(multipliers)
            row = Observable(
                file=each.file,
                kind=each.kind.name,
                role="fit" if is_fitted else "validate",
                experiment=each.value,
                sigma=each.error or np.nan,
                label=f"{each.label} at {each.field:g} Hz" if each.field and each.kind.is_kinetic else each.label,
                prior=before.value[index],
                prior_low=before.low[index],
                prior_high=before.high[index],
                reweighted=after.value[index],
                reweighted_low=after.low[index],
                reweighted_high=after.high[index],
                residue=each.sites[0].number if each.sites else None,
                partner=each.sites[1].number if len(each.sites) > 1 else None,
                medium=each.medium,
                point=each.point,
                axis=each.kind.axis,
                is_bound=bool(each.kind.bound),
                multiplier=multipliers[index] if is_fitted else None,
                strength=strengths[index] if is_fitted else None,
                out_of_reach=index in out_of_reach if is_fitted else None,
            )
            rows.append(row)
        return rows


def log_bayes_factor(chi_squares: Floats, against: Floats) -> float:
    """In nats, from the χ² of held-out data under each posterior draw of one model, and of another. 4.6 is 100 to 1."""
    return float(logsumexp(-chi_squares / 2, b=1 / len(chi_squares)) - logsumexp(-against / 2, b=1 / len(against)))


def _part(datasets: Sequence[Dataset], is_kinetic: bool) -> list[Dataset]:
    """The kinetic measurements, or else the rest. An empty data set goes with the rest, whose model says why."""
    parts = []
    for each in datasets:
        own = [one for one in each.measurements if one.kind.is_kinetic == is_kinetic]
        if own or not (each.measurements or is_kinetic):
            parts.append(replace(each, measurements=own))
    return parts


def _identity(measurement: Measurement) -> tuple:
    return measurement.kind, measurement.value, measurement.assignments, measurement.label
