"""The conformations that residues take, and what each costs in kJ/mol: from the contours of crystal structures."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from emenda.arrays import Floats
from emenda.realspace.target import KT
from emenda.structure.building import rotamers_of
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS, CA, CB, C, N
from emenda.structure.geometry.vectors import axes, dihedral
from emenda.structure.stereochemistry.contours import contour
from emenda.structure.stereochemistry.torsions import chi_path

_RAREST_BACKBONE, _RAREST_ROTAMER = 0.002, 0.03  # levels on the contours
_OUTLIER_SLOPE = 4.0  # kT for each radian from the allowed regions
_MOST_ROTAMERS = 30


class Rotamers(NamedTuple):
    """K conformations of a side chain."""

    xyz: Floats
    """(K, A, 3) Its atoms beyond Cβ, in the axes of Cα, N and C."""
    chis: Floats
    """(K, D)"""
    costs: Floats


@cache
def ramachandran_costs(name: str) -> Floats:
    """On the cells of the contour of that name. Among outliers it slopes down to the nearest allowed region."""
    levels = ndimage.gaussian_filter(contour(name).levels.astype(float), 1.5, mode="wrap")
    size = len(levels)
    outside = ndimage.distance_transform_edt(np.pad(levels < _RAREST_BACKBONE, size // 2, "wrap"))
    outside = outside[size // 2 : -size // 2, size // 2 : -size // 2] * 2 * np.pi / size
    return KT * ndimage.gaussian_filter(_OUTLIER_SLOPE * outside - np.log(levels + _RAREST_BACKBONE), 1, mode="wrap")


@cache
def rotamers(name: str) -> Rotamers:
    """Those of a standard amino acid, the commonest first."""
    acid = AMINO_ACIDS[name]
    known = acid.ideal[:-1].copy()
    known[CB + 1 :] = np.nan
    xyz = rotamers_of(acid, known)
    local = (xyz[:, CB + 1 :] - known[CA]) @ axes(known[CA], known[N], known[C]).T
    if not local.size:
        return Rotamers(local, np.empty((1, 0)), np.zeros(1))
    table, path = chi_path(name)
    points = xyz[:, [acid.atoms.index(atom) for atom in path]]
    chis = dihedral(points[:, :-3], points[:, 1:-2], points[:, 2:-1], points[:, 3:])
    levels = contour(table).level(chis)
    kept = np.argsort(-levels)[: min(max((levels > _RAREST_ROTAMER).sum(), 1), _MOST_ROTAMERS)]
    return Rotamers(local[kept], chis[kept], -KT * np.log(levels[kept] / levels.max()))
