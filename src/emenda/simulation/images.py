"""How near a solute comes to its periodic images."""

import itertools

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats

# One of each opposite pair of the neighbouring images.
_NEIGHBOURS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])
_TOUCHING = 5.0  # Å between heavy atoms


def touches_image(xyz: Floats, box: Floats) -> bool:
    """Whether any of the (atoms, 3) heavy atoms are too near an image of them for water to part the two."""
    return image_distance(xyz, box) < _TOUCHING


def image_distance(xyz: Floats, box: Floats) -> float:
    """The least distance from any of (atoms, 3) `xyz` to an image of any of them, in Å."""
    tree, shifts = KDTree(xyz), _NEIGHBOURS @ box
    nearest = np.linalg.norm(shifts, axis=1).min()
    for shift in shifts:
        nearest = min(nearest, tree.query(xyz + shift, distance_upper_bound=nearest)[0].min())
    return float(nearest)
