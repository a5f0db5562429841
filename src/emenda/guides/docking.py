"""A whole map as a guide: domains go to their places first, and every model is judged by the map as it was given."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.cryoem.agreement import correlations, q_scores, residue_fits
from emenda.cryoem.confidence import confidence_in_map
from emenda.cryoem.docking import Docking
from emenda.cryoem.halves import Halves
from emenda.cryoem.maps import DensityMap, Reconstruction
from emenda.cryoem.neighbours import ownership
from emenda.guides.density import MapGuide
from emenda.realspace.energy import Prior
from emenda.realspace.fitting import Fitter
from emenda.results.maps import HalfMapCheck, MapFit
from emenda.selection.blind import Candidate
from emenda.simulation.regularising import regularise
from emenda.simulation.relaxation import Relaxer
from emenda.structure.geometry.ideal import IdealGeometry
from emenda.structure.model import Structure

_TETHER, _HINGE_TETHER = 50.0, 1.0  # kJ/mol/Å²
# The correlations that bear out a doubtful placement. Rebuilding can reach 0.65 in a shapeless cloud of atoms.
_BORNE_OUT, _BORNE_OUT_BY_REBUILDING = 0.5, 0.7
_WEIGHTS = (1.0, 0.5, 0.25, 0.1)  # of the map's pull, among which half maps choose


@dataclass(frozen=True, eq=False, kw_only=True)
class DockedMapGuide(MapGuide):
    """Its `density`, which the model is fitted to, is without the neighbours'."""

    structure: Structure
    measured: DensityMap
    """With the neighbours."""
    docking: Docking | None
    halves: Halves | None
    checks: list[HalfMapCheck] = field(default_factory=list)
    """What the half maps said, once a model has been moved."""

    @classmethod
    def of(
        cls,
        file: str,
        measured: DensityMap,
        structure: Structure,
        docking: Docking | None,
        fixed: Flags | None,
        halves: Halves | None,
    ) -> Self:
        """With no `docking`, `structure` lies in the map already."""
        own = ownership(measured, structure.moved(docking.assembly.xyz) if docking else structure)
        return cls(
            file,
            measured.holding(own * measured.values),
            fixed=fixed,
            structure=structure,
            measured=measured,
            docking=docking,
            halves=None if halves is None else halves._replace(work=measured.holding(own * halves.work.values)),
        )

    def move(self, model: Structure, relax: Relaxer, rng: np.random.Generator) -> list[Candidate]:
        """No candidates if the placement is doubtful and no fit bears it out: another's density would spoil it."""
        if self.docking is None or self.docking.placement.is_clear:
            return self._fitted(model, relax, rng)
        if self.docking.placement.is_guess:
            return []
        found = self._fitted(model, relax, rng)
        # The last candidate was only bent, or is no different from the one that was.
        best, bent = (correlations(self.measured, model.moved(each.xyz)).overall for each in (found[0], found[-1]))
        return found if min(best, bent) >= _BORNE_OUT or best >= _BORNE_OUT_BY_REBUILDING else []

    def _fitted(self, model: Structure, relax: Relaxer, rng: np.random.Generator) -> list[Candidate]:
        if self.docking is not None and self.docking.moves:
            xyz, at_hinges = self.docking.arranged(model)
            model = model.moved(regularise(relax.ideal, xyz, np.where(at_hinges, _HINGE_TETHER, _TETHER), self.fixed))
        if self.halves is None:
            return super().move(model, relax, rng)
        check, best = self._cross_validated(self.halves, model, relax, rng)
        self.checks.append(check)
        final = MapGuide(self.file, self.density, check.weight, self.fixed)
        if check.refuses_rebuilding:
            return [replace(best, xyz=final.polish(model.moved(best.xyz), relax))]
        return final.move(model, relax, rng)

    def _cross_validated(
        self, halves: Halves, model: Structure, relax: Relaxer, rng: np.random.Generator
    ) -> tuple[HalfMapCheck, Candidate]:
        """Of the fits to one half, with and without rebuilding and at each weight, the best by the other half."""
        working, trials = MapGuide(self.file, halves.work, fixed=self.fixed), []
        for rank, candidate in enumerate(working.move(model, relax, rng)):
            for weight in _WEIGHTS:
                fitted = model.moved(replace(working, weight=weight).polish(model.moved(candidate.xyz), relax))
                work, free = (round(correlations(half, fitted).overall, 4) for half in halves)
                check = HalfMapCheck(weight=weight, refuses_rebuilding=rank > 0, work=work, free=free)
                trials.append((check, replace(candidate, xyz=fitted.xyz)))
        return max(trials, key=lambda trial: trial[0].free)

    def fits(self, before: Floats, after: Floats) -> list[MapFit]:
        start, model = self.structure.moved(before), self.structure.moved(after)
        correlation, q_score = correlations(self.measured, model), q_scores(self.measured, model)
        fit = MapFit(
            file=self.file,
            resolution=self.measured.resolution,
            correlation_before=round(correlations(self.measured, start).overall, 4),
            correlation_after=round(correlation.overall, 4),
            q_score_before=round(q_scores(self.measured, start).overall, 3),
            q_score_after=round(q_score.overall, 3),
            half_maps=self.checks[-1] if self.checks else None,
            residues=residue_fits(model, correlation, q_score),
        )
        return [fit]

    def confidence(self, model: Structure, prior: Floats | None) -> Floats | None:
        return confidence_in_map(self.measured, model, prior)


def fit_when_bent(whole: Reconstruction, resolution: float, ideal: IdealGeometry, model: Structure) -> float:
    """The correlation that a placed model reaches with nothing rebuilt."""
    density = whole.around(model.xyz, resolution)
    own = density.holding(density.values * ownership(density, model))
    return correlations(density, model.moved(Fitter(Prior.of(ideal, None), model, own).elastic(model.xyz))).overall
