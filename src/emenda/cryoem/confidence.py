"""How far to trust each residue of a model that has been fitted to a map."""

import numpy as np

from emenda.arrays import Floats
from emenda.cryoem.agreement import correlations
from emenda.cryoem.maps import DensityMap
from emenda.structure.model import Structure

_CORRELATIONS, _LDDT = (0.2, 0.5, 0.65, 0.8, 0.9), (20, 45, 65, 85, 95)
_RESOLUTIONS, _SAY = (4.0, 10.0), (0.75, 0.25)  # Å, and the map's share in the confidence


def confidence_in_map(density: DensityMap, model: Structure, prior: Floats | None) -> Floats | None:
    """(R,) The Cα lDDT to expect, 0-100, from the local correlation and any (R,) `prior` from the predictions."""
    own = correlations(density, model).by_residue
    from_map = np.interp(own, _CORRELATIONS, _LDDT)
    if prior is None:
        return from_map
    return prior + np.interp(density.resolution, _RESOLUTIONS, _SAY) * (from_map - prior)
