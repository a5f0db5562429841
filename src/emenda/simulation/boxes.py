"""The periodic box for a solute. Its edges are the rows of a (3, 3) array, in Å and in OpenMM's reduced form."""

import itertools
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from emenda.arrays import Floats
from emenda.structure.geometry.vectors import even_directions

Shape = Literal["cube", "dodecahedron", "fitted"]

_REGULAR = {"cube": np.eye(3), "dodecahedron": np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]])}
_SHRINKAGE = 1.03  # by which an edge may change at constant pressure
_LEAST_GIRTH = 4.5  # Å, as the RMS distance from the long axis
_DIRECTIONS, _TRIES = 2000, 16
# One of each opposite pair of the nearby images.
_IMAGES = np.array([step for step in itertools.product(range(-2, 3), repeat=3) if step > (0, 0, 0)])
_LOWER = np.tril_indices(3)


def box_for(xyz: Floats, shape: Shape, clearance: float, cutoff: float) -> Floats:
    """One that keeps the (atoms, 3) solute `clearance` Å from its images.

    In a cube or a dodecahedron the solute may turn. A fitted box has about half the volume, and there it must not.
    """
    hull, thinnest = xyz[ConvexHull(xyz, qhull_options="QJ").vertices], 2 * cutoff * _SHRINKAGE
    edges = _REGULAR["dodecahedron" if shape == "fitted" else shape]
    regular = edges * max(pdist(hull).max() + clearance, thinnest / edges[2, 2])
    if shape != "fitted":
        return regular
    return min([regular, *_fitted_boxes(hull, clearance, thinnest)], key=lambda box: box.diagonal().prod())


def can_be_kept_from_turning(xyz: Floats) -> bool:
    """A thin solute cannot. As it bends, its turn about the long axis is lost, and the force that holds it diverges."""
    _, *across = np.linalg.svd(xyz - xyz.mean(axis=0), compute_uv=False)
    return bool(np.linalg.norm(across) / np.sqrt(len(xyz)) >= _LEAST_GIRTH)


def _fitted_boxes(hull: Floats, clearance: float, thinnest: float) -> list[Floats]:
    """Small ones in which a slab `clearance` Å thick parts the solute from each image, searched from random shears."""
    directions, rng = even_directions(_DIRECTIONS), np.random.default_rng(0)
    widths = np.ptp(hull @ directions.T, axis=0) + clearance

    def spare_room(box: Floats) -> Floats:
        gaps = (_IMAGES @ box @ directions.T - widths).max(axis=1)
        return np.concatenate([gaps, box.diagonal() - thinnest])

    def shrunk(box: Floats) -> Floats:
        found = minimize(
            lambda lower: np.linalg.slogdet(_triangle(lower))[1],
            box[_LOWER],
            method="SLSQP",
            constraints={"type": "ineq", "fun": lambda lower: spare_room(_triangle(lower)) - 0.01},
        )
        return _reduced(_triangle(found.x))

    shears = np.eye(3) + np.tril(rng.uniform(-0.5, 0.5, (_TRIES, 3, 3)), -1)
    boxes = [shrunk(shear * (np.ptp(hull, axis=0) + clearance)) for shear in shears]
    return [box for box in boxes if spare_room(box).min() >= 0]


def _triangle(lower: Floats) -> Floats:
    box = np.zeros((3, 3))
    box[_LOWER] = lower
    return box


def _reduced(box: Floats) -> Floats:
    a, b, c = box
    c = c - b * np.rint(c[1] / b[1])
    return np.array([a, b - a * np.rint(b[0] / a[0]), c - a * np.rint(c[0] / a[0])])
