"""A whole map as a guide: domains go to their places first, and every model is judged by the map as it was given."""

from dataclasses import dataclass

import numpy as np

from emenda.arrays import Floats
from emenda.cryoem.agreement import correlations, q_scores, residue_fits
from emenda.cryoem.confidence import confidence_in_map
from emenda.cryoem.docking import Docking
from emenda.cryoem.maps import DensityMap
from emenda.guides.density import MapGuide
from emenda.results.maps import MapFit
from emenda.selection.blind import Candidate
from emenda.simulation.regularising import regularise
from emenda.simulation.relaxation import Relaxer
from emenda.structure.model import Structure

_TETHER, _HINGE_TETHER = 50.0, 1.0  # kJ/mol/Å²


@dataclass(frozen=True, eq=False, kw_only=True)
class DockedMapGuide(MapGuide):
    """Its `density`, which the model is fitted to, is without the neighbours'."""

    structure: Structure
    measured: DensityMap
    """With the neighbours."""
    docking: Docking | None = None

    def move(self, model: Structure, relax: Relaxer, rng: np.random.Generator) -> list[Candidate]:
        if self.docking is not None and self.docking.moves:
            xyz, at_hinges = self.docking.arranged(model)
            model = model.moved(regularise(relax.ideal, xyz, np.where(at_hinges, _HINGE_TETHER, _TETHER)))
        return super().move(model, relax, rng)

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
            residues=residue_fits(model, correlation, q_score),
        )
        return [fit]

    def confidence(self, model: Structure, prior: Floats | None) -> Floats | None:
        return confidence_in_map(self.measured, model, prior)
