"""How well a model, and each of its residues, agrees with a map. Density away from the model does not count."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.cryoem.maps import DensityMap
from emenda.cryoem.simulated import atoms_transform, gaussian, low_pass
from emenda.results.maps import ResidueFit
from emenda.structure.geometry.vectors import even_directions
from emenda.structure.model import Structure

# Of an atom, as multiples of the usual width: in a map that is cut off at its resolution, and in one that is not.
_FILTERED_WIDTHS, _PLAIN_WIDTHS = (0.0, 0.7, 1.0, 1.3), (0.75, 1.0, 1.3, 1.7, 2.2)
_REACH, _REACH_PER_RESOLUTION = 2.5, 0.5  # Å from an atom, or this share of the resolution if that is more
_Q_SIGMA, _Q_RADII = 0.4, np.linspace(0, 2, 21)  # Å, as the wwPDB's validation has them
_Q_NEARNESS = 0.9  # of its radius, that a point of a shell may be from another atom
_Q_DIRECTIONS, _Q_NEIGHBOURS, _ATOMS_AT_ONCE = 32, 12, 2000


class Agreement(NamedTuple):
    overall: float
    by_residue: Floats
    """(R,) 0 where the map is flat."""


def correlations(density: DensityMap, model: Structure) -> Agreement:
    """Pearson's, of the map with the model's density, over the nodes near its heavy atoms.

    The atoms get the one width that suits the map best, so that its sharpening matters little.
    """
    xyz, residue_of = model.xyz[model.is_heavy], model.residue_of[model.is_heavy]
    reach = max(_REACH, _REACH_PER_RESOLUTION * density.resolution)
    nodes, nearest = density.nodes_near(xyz, reach)
    observed, frequencies = density.values[tuple(nodes.T)].astype(float), density.frequencies()
    atoms = atoms_transform(density, xyz)
    forms = (atoms * low_pass(frequencies, density.resolution), _FILTERED_WIDTHS), (atoms, _PLAIN_WIDTHS)
    models = (
        fft.irfftn(transform * gaussian(frequencies, width * density.sigma), density.values.shape)[tuple(nodes.T)]
        for transform, widths in forms
        for width in widths
    )
    as_one = np.zeros(len(nodes), int)
    best = max(models, key=lambda calculated: _pearson(observed, calculated, as_one, 1)[0])
    overall = float(_pearson(observed, best, as_one, 1)[0])
    return Agreement(overall, _pearson(observed, best, residue_of[nearest], len(model.residues)))


def q_scores(density: DensityMap, model: Structure) -> Agreement:
    """How like a sharp Gaussian the map is about each heavy atom (Pintilie et al., 2020), averaged over atoms."""
    xyz, residue_of, count = model.xyz[model.is_heavy], model.residue_of[model.is_heavy], len(model.residues)
    tree = KDTree(xyz)
    parts = np.array_split(xyz, len(xyz) // _ATOMS_AT_ONCE + 1)
    scores = np.concatenate([_atom_q_scores(density, part, tree) for part in parts])
    by_residue = np.bincount(residue_of, scores, count) / np.maximum(np.bincount(residue_of, minlength=count), 1)
    return Agreement(float(scores.mean()), by_residue)


def residue_fits(model: Structure, correlation: Agreement, q_score: Agreement) -> list[ResidueFit]:
    rows = zip(model.residues, correlation.by_residue.round(3), q_score.by_residue.round(3), strict=True)
    return [ResidueFit(residue=str(residue), correlation=own, q_score=q) for residue, own, q in rows]


def _atom_q_scores(density: DensityMap, xyz: Floats, atoms: KDTree) -> Floats:
    """Each shell about an atom counts equally, and is without the points that belong to other atoms."""
    directions = even_directions(_Q_DIRECTIONS)
    others = atoms.query(xyz, k=list(range(2, min(_Q_NEIGHBOURS + 1, atoms.n) + 1)) or [1])[1]
    arms = atoms.data[others] - xyz[:, None]
    # How far each ray runs before it is too near another atom: the lesser root of a quadratic, if it has any.
    squares, along = (arms**2).sum(axis=-1, keepdims=True), arms @ directions.T
    discriminant = along**2 - (1 - _Q_NEARNESS**2) * squares
    ends = squares / np.maximum(along + np.sqrt(np.abs(discriminant)), 1e-9)
    is_own = _Q_RADII[:, None] <= np.where(discriminant > 0, ends, np.inf).min(axis=1)[:, None]
    atom, shell, direction = np.nonzero(is_own)
    values = density.at(xyz[atom] + _Q_RADII[shell, None] * directions[direction]).astype(float)
    reference = np.exp(-((_Q_RADII[shell] / _Q_SIGMA) ** 2) / 2)
    return _pearson(values, reference, atom, len(xyz), 1 / is_own.sum(axis=2)[atom, shell])


def _pearson(x: Floats, y: Floats, groups: Ints, count: int, weights: Floats | None = None) -> Floats:
    """(count,) Within each group."""
    weights = np.ones(len(x)) if weights is None else weights

    def means(values: Floats) -> Floats:
        return np.bincount(groups, weights * values, count) / np.maximum(np.bincount(groups, weights, count), 1e-30)

    x, y = x - means(x)[groups], y - means(y)[groups]
    return means(x * y) / np.sqrt(means(x * x) * means(y * y) + 1e-30)
