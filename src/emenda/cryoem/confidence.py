"""How far to trust each residue of a model that has been fitted to a map."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats
from emenda.cryoem.agreement import correlations
from emenda.cryoem.maps import DensityMap
from emenda.structure.model import Structure

_NEIGHBOURHOOD = 10.0  # Å
_CORRELATIONS, _LDDT = (0.2, 0.5, 0.6, 0.7, 0.8, 0.88), (28, 38, 48, 73, 90, 95)  # as found in sharp maps
_UNINFORMED = 60  # the lDDT to expect where the map tells nothing
# By the resolution in Å: how much of that holds, and the map's share beside the predictions'.
_RESOLUTIONS, _SURENESS, _MAP_SHARES = (4.5, 7, 12), (1, 0.7, 0.3), (0.8, 0.3, 0.15)


def confidence_in_map(density: DensityMap, model: Structure, prior: Floats | None) -> Floats:
    """(R,) The Cα lDDT to expect, 0-100, from the correlation at and about each residue, and any (R,) `prior`."""
    own = correlations(density, model).by_residue
    centres = np.array([model.xyz[model.atoms_of(residue)].mean(axis=0) for residue in range(len(own))])
    about = np.array([own[near].mean() for near in KDTree(centres).query_ball_point(centres, _NEIGHBOURHOOD)])
    sureness = np.interp(density.resolution, _RESOLUTIONS, _SURENESS)
    map_share = np.interp(density.resolution, _RESOLUTIONS, _MAP_SHARES)
    from_map = _UNINFORMED + sureness * (np.interp((own + about) / 2, _CORRELATIONS, _LDDT) - _UNINFORMED)
    return from_map if prior is None else prior + map_share * (from_map - prior)
