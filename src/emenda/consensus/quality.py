"""Signs of a model's local accuracy that need no other model: its energy and stereochemistry."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats
from emenda.runs.progress import progress
from emenda.scoring.potential import Potential
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure
from emenda.structure.stereochemistry.contours import contour
from emenda.structure.stereochemistry.torsions import backbone_torsions

SIGNS = ("energy", "ramachandran", "overlap", "step")
_ENERGY, _RAMACHANDRAN, _OVERLAP, _STEP = range(len(SIGNS))

_TRANS_STEP, _CIS_STEP = 3.81, 2.95  # Å between Cα atoms
_CONTACTS = np.array([3.2, 3.0, 2.5])  # Å: the nearest that two heavy atoms come, if none, one or both are polar


def local_quality(structure: Structure, xyz: Floats, potential: Potential) -> Floats:
    """(M, R, 4) The `SIGNS` for each residue of (M, N, 3) members, NaN where they cannot be told.

    They are the potential of its backbone and Cβ in kT, the log of its Ramachandran contour, how far its atoms overlap
    others in Å, and the error in Å of the step to the next Cα. Side chains are left out of the potential: they tell
    more of a predictor's last step than of its fold.
    """
    quality = np.full((len(xyz), len(structure.residues), len(SIGNS)), np.nan, np.float32)
    with progress("Scoring the ensemble", len(xyz)) as bar:
        quality[:, structure.amino_acids, _ENERGY] = potential.residue_energies(structure, xyz)
        for member, own in zip(xyz, quality, strict=True):
            own[:, _OVERLAP] = _overlaps(structure, member)
            bar.advance()
    for group in backbone_torsions(structure):
        angles = measure(xyz, group.atoms.reshape(-1, 4)).reshape(-1, 2)
        levels = np.where(np.isnan(angles).any(axis=1), np.nan, contour(group.contour).level(np.nan_to_num(angles)))
        quality[:, group.residues, _RAMACHANDRAN] = np.log(levels.reshape(len(xyz), -1) + 0.002)
    n, ca = structure.atoms_named(["N", "CA"]).T
    quality[np.isnan(xyz[:, n, 0]), _ENERGY] = np.nan
    first = np.flatnonzero(structure.linked & (ca >= 0) & (np.roll(ca, -1) >= 0))
    steps = measure(xyz, np.column_stack([ca[first], ca[first + 1]]))
    quality[:, first, _STEP] = np.minimum(np.abs(steps - _TRANS_STEP), np.abs(steps - _CIS_STEP)).clip(max=0.5)
    return quality


def _overlaps(structure: Structure, xyz: Floats) -> Floats:
    """(R,) With residues that are not bonded to it. It counts up to 1 Å."""
    count = len(structure.residues)
    atoms = np.flatnonzero(~np.isnan(xyz[:, 0]) & ~structure.is_metal)
    pairs = atoms[KDTree(xyz[atoms], balanced_tree=False).query_pairs(_CONTACTS[0], output_type="ndarray")]
    first, second = structure.residue_of[pairs].T
    apart = (second - first > 1) | ((second > first) & ~structure.linked[first])
    linked = structure.residue_of[structure.links] @ [count, 1]  # each pair of residues as one number
    pairs = pairs[apart][~np.isin(first[apart] * count + second[apart], linked)]
    polar = np.isin(structure.elements[pairs], ["N", "O"]).sum(axis=1)
    overlaps = np.maximum(_CONTACTS[polar] - measure(xyz, pairs), 0)
    totals = np.bincount(structure.residue_of[pairs].ravel(), np.repeat(overlaps, 2), count).clip(max=1)
    return np.where(np.bincount(structure.residue_of[atoms], minlength=count) > 0, totals, np.nan)
