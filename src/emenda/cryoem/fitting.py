"""A model in a map: as a rigid body, and as an energy that draws each atom into the density."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from emenda.arrays import Floats
from emenda.cryoem.correlation import Correlation
from emenda.cryoem.maps import DensityMap

_COARSE_RESOLUTION = 12.0  # Å; a blurred map pulls from further away
_ATOM_VOLUME = 18  # Å³


def rigid_fit(xyz: Floats, density: DensityMap) -> Floats:
    """The nearby placement that puts the atoms in most density."""
    centre = xyz.mean(axis=0)
    radius = np.sqrt(((xyz - centre) ** 2).sum(axis=1).mean())

    def placed(pose: Floats) -> Floats:
        return Rotation.from_rotvec(pose[:3] / radius).apply(xyz - centre) + centre + pose[3:]

    def fitted(pose: Floats, correlation: Correlation) -> Floats:
        return minimize(lambda p: -100 * correlation(placed(p)), pose, method="L-BFGS-B", options={"eps": 0.02}).x

    # The blurred map can lead a model that is already right astray, so the sharp one gets its own try.
    sharp, coarse = Correlation(density), fitted(np.zeros(6), Correlation(density.blurred(_COARSE_RESOLUTION)))
    return max((placed(fitted(pose, sharp)) for pose in (np.zeros(6), coarse)), key=sharp)


def grid_energies(density: DensityMap, atom_count: int) -> Floats:
    """An energy for each grid point: about -1 where the atoms belong, and 0 in the solvent.

    The unit is the mean of the densest voxels that so many atoms would fill, whatever the map's own scale.
    """
    filled = min(int(_ATOM_VOLUME * atom_count / density.spacing**3) + 1, density.values.size)
    return -np.maximum(density.values, 0) / np.sort(density.values, axis=None)[-filled:].mean()
