"""Measurements as a guide, through the forward models that `validate`, `reweight` and `augment` use."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.guides.following import STEPS, Follower
from emenda.guides.guide import Guide
from emenda.observables.agreement import Agreement, agreement, residuals
from emenda.observables.forward import ForwardModel
from emenda.observables.likelihood import Likelihood
from emenda.observables.measurements import Measurement, grouped, stated_values
from emenda.results.refinement import DataFit, DataPoints, Miss
from emenda.reweighting.weights import fit_weights
from emenda.runs.progress import note
from emenda.selection.blind import Candidate
from emenda.simulation.pulling import Forces, Pull
from emenda.simulation.relaxation import Relaxer
from emenda.structure.geometry.vectors import core_superposed, rmsd
from emenda.structure.model import Structure

_MOST_SAY = 30
"""In choosing among members, one kind in one file counts as at most so many independent measurements."""
_KT, _MOST_PER_RESIDUE = 2.5, 10
"""In water, a unit of loss costs kT in kJ/mol, but the data count as no more than so many for each residue."""
_MAP_TETHER = 40.0
"""Over the square of a map's resolution, the stiffness at which heat moves an atom by a quarter of that."""
_LOCAL_TETHER = 1.0
"""In kJ/mol/Å², for data that say nothing of the fold. Without it, mending one angle would swing all that follows."""
_MISSES_KEPT = 15

Role = Literal["fit", "validate"]


class DataGuide(Guide):
    """The data to fit, and any that are held out, as forward models of one structure.

    `resolution` is that of any map which moves the model first, in Å. The (N,) atoms that are `fixed` never move.
    """

    moves_averages = True

    def __init__(
        self, models: Mapping[Role, ForwardModel], resolution: float | None = None, fixed: Flags | None = None
    ) -> None:
        self._models, self._likelihood = models, Likelihood(models["fit"])
        self._tether = _MAP_TETHER / resolution**2 if resolution else 0.0
        if all(each.kind.is_local for each in self._likelihood.measurements):
            self._tether = max(self._tether, _LOCAL_TETHER)
        self._fixed = fixed
        self._own_notes = [
            f"{each[0].file}: with these settings, its {len(each)} {each[0].kind} can judge a model, but not move it."
            for each in self._likelihood.idle
        ]

    @property
    def notes(self) -> list[str]:
        return [*dict.fromkeys(line for model in self._models.values() for line in model.notes), *self._own_notes]

    def misfits(self, start: Structure, members: Floats) -> Floats:
        say = self._likelihood.counts.copy()
        for rows in grouped(self._likelihood.measurements, "file", "kind"):
            say[rows] *= min(1, _MOST_SAY / say[rows].sum())
        return np.array([say @ self._likelihood.at(_filled_in(xyz, start)).losses for xyz in members])

    def move(self, model: Structure, relax: Relaxer, rng: np.random.Generator) -> list[Candidate]:
        """As far as cross-validation finds worth while, which may be not at all."""
        free = np.ones(len(model.xyz), bool) if self._fixed is None else ~self._fixed
        if not free.any():
            return []
        follower = Follower(self._likelihood, relax, free, self._tether)
        start = follower.relaxed(np.where(free[:, None], model.xyz, relax.ideal.structure.xyz))
        if (followed := follower.follow(start, rng)) is None:
            self._tell("Moving the model would predict the data no better, so they leave it as it is.")
            return []
        xyz, steps, turned, is_met = followed
        distance = rmsd(xyz[model.ca], start[model.ca])
        self._tell(
            f"The data move the backbone by {distance:.2f} Å, in {steps} of {len(STEPS)} possible steps"
            + (f", and turn {turned} of the side chains." if turned else ".")
        )
        if not is_met:
            self._tell("The data still disagree with the model. The sample may have several shapes, or other parts.")
        if free.all() and not self._tether:
            xyz = core_superposed(xyz, start, model.ca)
        return [Candidate(xyz, "moved by the data")]

    def pull(self, model: Structure) -> Pull:
        """Cross-links that `model` takes for false do not pull."""
        weights = self._likelihood.counts * ~self._likelihood.false_ones(model.xyz)
        share = min(1, _MOST_PER_RESIDUE * len(model.residues) / max(weights.sum(), 1))
        return partial(_forces_near, self._likelihood, _KT * share * weights)

    def weights(self, frames: Floats) -> Floats:
        """(F,) The least change from equal weights that the fitted data call for."""
        model = self._models["fit"]
        return fit_weights(np.zeros(len(frames)), model.observations(model.quantities(frames).astype(float))).weights

    def fits(self, before: Floats, after: Floats) -> list[DataFit]:
        """For each file and kind, how well two single conformations predict it. Each gets tensors of its own."""
        rows = []
        for role, model in self._models.items():
            measurements, predictions = model.measurements, [model.predict(xyz) for xyz in (before, after)]
            for sets in zip(*(agreement(measurements, each, by_medium=False) for each in predictions), strict=True):
                first, own = sets[0], [measurements[row] for row in sets[0].rows]
                (measure, old), (_, new) = (
                    _figure(each, own, predicted[each.rows]) for each, predicted in zip(sets, predictions, strict=True)
                )
                unmet = _unmet(own, predictions[1][first.rows]) if own[0].kind.has_false_ones else {}
                names = {"file": first.file, "kind": first.kind, "role": role, "measure": measure}
                fit = DataFit(**names, count=first.count, before=old, after=new, unmet=unmet, unit=first.unit)
                rows.append(_in_detail(fit, own, *(each[first.rows] for each in predictions)))
        return rows

    def _tell(self, outcome: str) -> None:
        self._own_notes.append(outcome)
        note(outcome)


def _forces_near(likelihood: Likelihood, weights: Floats, near: Floats) -> Forces:
    evaluate = likelihood.near(near, weights)
    return lambda xyz: -evaluate(xyz).gradient


def _figure(found: Agreement, measurements: list[Measurement], predicted: Floats) -> tuple[str, float]:
    """The measure by which the field judges a kind, and its value."""
    kind, misfit = measurements[0].kind, found.misfit
    if kind.has_false_ones:
        return "unmet", len(_unmet(measurements, predicted))
    measure, value = ("χ²", misfit.chi2) if kind.axis else ("RMS", misfit.rms) if misfit.q is None else ("Q", misfit.q)
    return measure, round(float(np.nan_to_num(value)), 4)


def _in_detail(fit: DataFit, measurements: list[Measurement], before: Floats, after: Floats) -> DataFit:
    """With each measurement, for plots, and with those that are missed by most."""
    kind, (measured, errors, _) = measurements[0].kind, stated_values(measurements)
    values = np.array([measured, before, after])
    if not np.isfinite(values).all():
        return fit
    given, old, new = ([float(f"{value:.4g}") for value in row] for row in values)
    places = [each.point or 0 for each in measurements] if kind.axis else []
    points = DataPoints(measured=given, before=old, after=new, places=places, axis=kind.axis, bound=kind.bound)
    deviations = np.abs(residuals(measurements, after)) / errors
    misses = [
        Miss(label=measurements[at].label, measured=given[at], predicted=new[at], deviation=round(deviations[at], 1))
        for at in np.argsort(-deviations, kind="stable")[:_MISSES_KEPT]
        if deviations[at] > 2 and not kind.axis
    ]
    return fit.changed(points=points, misses=misses)


def _unmet(measurements: list[Measurement], predicted: Floats) -> dict[str, float]:
    """The predictions for those that are off by more than their errors, by their labels."""
    misses = np.abs(residuals(measurements, predicted))
    found = zip(measurements, predicted.tolist(), misses, strict=True)
    return {each.label: round(value, 1) for each, value, miss in found if miss > (each.error or 0)}


def _filled_in(member: Floats, start: Structure) -> Floats:
    """(N, 3) With the start's atoms for those that it lacks. Where it has a residue's Cα, they go with that."""
    is_missing = np.isnan(member)
    if not is_missing.any():
        return member.astype(float)
    placed, shifts = core_superposed(start.xyz, member.astype(float), start.ca), np.zeros((len(start.residues), 3))
    shifts[start.amino_acids] = np.nan_to_num(member[start.ca] - placed[start.ca])
    return np.where(is_missing, placed + shifts[start.residue_of], member)
