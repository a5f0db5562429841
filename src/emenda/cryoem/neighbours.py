"""A map without the density of the molecules about a model, which would draw its loose parts in.

Density belongs to whichever it is joined to by stronger density: the residues of the model that fit, or what lies too
far from every residue to be its own. This is Grady's random walker.
"""

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats, Ints
from emenda.cryoem.agreement import correlations
from emenda.cryoem.maps import DensityMap
from emenda.structure.model import Structure

_OWN = 1.5  # Å from the atoms
_FITS, _STRAYS = (0.45, 0.85), (10.0, 4.0)  # a residue's correlation over the best's, and the Å that it may be off
_FAINTEST = 0.3  # of the density at the average atom
_LEAST_FOREIGN = 0.2  # of the model's own volume. Less is taken for a part that the model has in the wrong place.
_FITTING = 0.7  # of the best residues' correlation, for a residue to claim the density that it lies in
_STEEPNESS = 4
_LOST, _KEPT = 0.15, 0.5  # chances of reaching the model first


def ownership(density: DensityMap, model: Structure) -> Floats:
    """For each node, from 0 in a neighbour's density to 1 in the model's. It is 1 throughout in a masked map."""
    smooth = density.smoothed(0.7)
    level = max(float(np.median(smooth.at(model.xyz))), 1e-12)
    strength = np.minimum(smooth.values / level, 1)
    is_dense = strength > _FAINTEST
    points = density.origin + density.spacing * np.argwhere(is_dense)
    reach, is_strong = max(_OWN, density.spacing), strength[is_dense] > 2 * _FAINTEST
    gaps = KDTree(model.xyz).query(points, distance_upper_bound=max(_STRAYS))[0]
    foreign_volume, own_volume = (is_strong & np.isinf(gaps)).sum(), (gaps < reach).sum()
    if foreign_volume <= _LEAST_FOREIGN * own_volume:
        return np.ones_like(density.values)
    # The worse a residue fits, the further off its own density may be.
    fits = uniform_filter1d(correlations(density, model).by_residue, 3)
    fits = (fits / max(np.quantile(fits, 0.8), 0.1))[model.residue_of]
    is_own = _within(points, model.xyz[fits > _FITTING], reach)
    strays = np.maximum(np.interp(fits, _FITS, _STRAYS).round(), 2 * reach)
    could_be_own = np.any([_within(points, model.xyz[strays == each], each) for each in np.unique(strays)], axis=0)
    is_foreign = is_strong & ~could_be_own
    lost = np.zeros_like(density.values)
    chances = _chances(_links(is_dense, strength), is_own, is_foreign)
    lost[is_dense] = np.interp(chances, [_LOST, _KEPT], [1, 0])
    # The faint skirts of the density go with what they surround.
    lost, dense = (density.holding(each).smoothed(0.8 * reach).values for each in (lost, is_dense.astype(np.float32)))
    return 1 - lost / (dense + 1e-3)


def _within(points: Floats, xyz: Floats, reach: float) -> Flags:
    return np.isfinite(KDTree(xyz).query(points, distance_upper_bound=reach)[0])


def _links(is_dense: Flags, strength: Floats) -> sparse.csr_array:
    """The conductance between each two dense nodes that are side by side."""
    count, numbers = int(is_dense.sum()), np.full(is_dense.shape, -1)
    numbers[is_dense] = np.arange(count)
    sides = [np.moveaxis(numbers, axis, 0) for axis in range(3)]
    pairs: Ints = np.concatenate([np.stack([side[:-1], side[1:]]).reshape(2, -1) for side in sides], axis=1)
    pairs = pairs[:, (pairs >= 0).all(axis=0)]
    links = sparse.csr_array((strength[is_dense][pairs].min(axis=0) ** _STEEPNESS, pairs), (count, count), float)
    return links + links.T


def _chances(links: sparse.csr_array, is_own: Flags, is_foreign: Flags) -> Floats:
    """Of a walk from each node reaching the model first. An island of density counts as the model's."""
    leak, is_open = 1e-5, ~is_own & ~is_foreign
    degrees, rows = links.sum(axis=1)[is_open] + leak, links[is_open]
    laplacian = sparse.diags_array(degrees) - rows[:, is_open]
    chances = is_own.astype(float)
    jacobi = sparse.diags_array(1 / degrees)
    chances[is_open], _ = cg(laplacian, rows @ chances + leak, rtol=1e-3, maxiter=300, M=jacobi)
    return chances
