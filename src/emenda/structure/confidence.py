"""What a model says of its own accuracy, in its B factors and in the files beside it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.structure.files.predictors import Scores
from emenda.structure.model import Structure

_NEIGHBOURHOOD = 10.0  # Å
_CLEARLY_FALLING = -0.25  # the correlation with burial of a figure that measures error
_SURELY_PLDDT = 70  # as a median
_LARGEST_ERROR_ESTIMATE = 12.0  # Å, as a median


@dataclass(frozen=True, eq=False)
class StatedConfidence:
    """One model's, for the R residues of some structure."""

    plddt: Floats
    """(R,) 0-100, or NaN where it states none."""
    from_errors: bool = False
    """Whether `plddt` was converted from estimated errors in Å, as RoseTTAFold and ImmuneBuilder give."""
    pae: Floats | None = None
    """(R, R) The predicted aligned error in Å, or NaN."""
    iptm: float | None = None
    ranking: float | None = None

    @classmethod
    def of(cls, model: Structure) -> Self:
        """From its B factors, which may be pLDDT on a scale of 1 or 100, errors in Å, true B factors or nothing.

        Only pLDDT is higher in the core than on the surface.
        """
        values, nothing = model.b_factors[model.amino_acids], cls(np.full(len(model.residues), np.nan))
        if model.is_experimental or len(values) < 3 or np.ptp(values) == 0 or values.min() < 0:
            return nothing
        median = np.median(values)
        if values.max() <= 100 and median > _SURELY_PLDDT:
            return cls(model.b_factors)
        trace = model.xyz[model.ca]
        burial = KDTree(trace).query_ball_point(trace, _NEIGHBOURHOOD, return_length=True)
        is_error = np.ptp(burial) > 0 and np.corrcoef(burial, np.argsort(np.argsort(values)))[0, 1] < _CLEARLY_FALLING
        if values.max() <= 1 and not is_error:
            return cls(100 * model.b_factors)
        if median < _LARGEST_ERROR_ESTIMATE:
            # The inverse of RoseTTAFold's own conversion.
            errors = np.maximum(model.b_factors, 0.05)
            return cls(100 * np.clip(0.7 - np.log(errors / 1.5) / 4, 0, 0.99), from_errors=True)
        return nothing if is_error or values.max() > 100 else cls(model.b_factors)

    def with_scores(self, scores: Scores, tokens: dict[int, Ints]) -> Self:
        """With what the files beside the model add. `tokens` is as `tokens_of` gives it, for these residues."""
        plddt, pae = self.plddt, self.pae
        if np.isnan(plddt).all() and scores.plddt is not None and (own := tokens.get(len(scores.plddt))) is not None:
            plddt = np.where(own >= 0, scores.plddt[own] * (100 if scores.plddt.max() <= 1 else 1), np.nan)
        if scores.pae is not None and (own := tokens.get(len(scores.pae))) is not None:
            pae = np.where((own >= 0) & (own >= 0)[:, None], scores.pae[np.ix_(own, own)], np.nan).astype(np.float16)
        return replace(self, plddt=plddt, pae=pae, iptm=scores.iptm or None, ranking=scores.ranking)

    def on(self, partners: Ints) -> Self:
        """For another structure, whose residues have these (R,) `partners` here, or -1."""
        return replace(self, plddt=np.where(partners >= 0, self.plddt[partners], np.nan))


def tokens_of(model: Structure, partners: Ints) -> dict[int, Ints]:
    """The first token of each of `partners`, under each way of counting tokens, by their number in all.

    Predictors give a ligand a token for each atom, and some do so for a modified residue too.
    """
    atoms = np.bincount(model.residue_of)
    is_ligand = np.isin(np.arange(len(atoms)), model.ligands)
    found = {}
    for counts in (np.where(is_ligand, atoms, 1), np.where(model.is_standard, 1, atoms)):
        found[int(counts.sum())] = np.where(partners >= 0, (counts.cumsum() - counts)[partners], -1)
    return found
