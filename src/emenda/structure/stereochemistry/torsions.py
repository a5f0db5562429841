"""The φ, ψ and χ angles of a protein, in groups that are judged by one contour each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.structure.geometry.vectors import measure
from emenda.structure.model import Structure
from emenda.structure.stereochemistry.contours import contour

FAVOURED = 0.02
"""The level above which a residue is favoured, in its backbone or in its side chain."""

_ROTAMER_OUTLIER = 0.003
_BACKBONE_OUTLIER = {"general-noGPIVpreP": 0.0005, "cispro": 0.002}
_OTHER_BACKBONE_OUTLIER = 0.001
# The atoms that follow N, CA and CB along the χ angles.
_CHI_ATOMS = {
    "ARG": "CG CD NE CZ",
    "ASN": "CG OD1",
    "ASP": "CG OD1",
    "CYS": "SG",
    "GLN": "CG CD OE1",
    "GLU": "CG CD OE1",
    "HIS": "CG ND1",
    "ILE": "CG1 CD1",
    "LEU": "CG CD1",
    "LYS": "CG CD CE NZ",
    "MET": "CG SD CE",
    "PHE": "CG CD1",
    "PRO": "CG",
    "SER": "OG",
    "THR": "OG1",
    "TRP": "CG CD1",
    "TYR": "CG CD1",
    "VAL": "CG1",
}
_OTHER_CONTOURS = {"PHE": "rota8000-phetyr", "TYR": "rota8000-phetyr", "ARG": "arg", "LYS": "lys"}


class Torsions(NamedTuple):
    """D dihedrals in each of n residues."""

    contour: str
    outlier_level: float
    residues: Ints
    atoms: Ints
    """(n, D, 4)"""

    def angles(self, xyz: Floats) -> Floats:
        """(n, D) in radians."""
        return measure(xyz, self.atoms.reshape(-1, 4)).reshape(self.atoms.shape[:2])

    def levels(self, xyz: Floats) -> Floats:
        """(n,) on their contour."""
        return contour(self.contour).level(self.angles(xyz))


def backbone_torsions(structure: Structure) -> list[Torsions]:
    """φ and ψ of the L-amino acids and glycines that have both. A proline is cis or trans as it is in `structure`."""
    n, ca, c, cb = structure.atoms_named(["N", "CA", "C", "CB"]).T
    paths = np.column_stack([np.roll(c, 1), n, ca, c, np.roll(n, -1)])
    has_both = structure.linked & np.roll(structure.linked, 1) & (paths >= 0).all(axis=1)
    is_l = (cb >= 0) & (measure(structure.xyz, np.column_stack([c, n, ca, cb])) < 0)
    omegas = measure(structure.xyz, np.column_stack([np.roll(ca, 1), paths[:, :3]]))
    is_cis, names = (np.roll(ca, 1) >= 0) & (np.abs(omegas) < np.pi / 2), structure.parent_names
    kinds = {
        "gly-sym": names == "GLY",
        "cispro": (names == "PRO") & is_cis,
        "transpro": names == "PRO",
        "prepro-noGP": np.roll(names, -1) == "PRO",
        "ileval-nopreP": np.isin(names, ["ILE", "VAL"]),
        "general-noGPIVpreP": has_both,
    }
    left, groups = has_both & (structure.is_standard | is_l), []
    for kind, fits in kinds.items():
        if len(residues := np.flatnonzero(left & fits)):
            limit = _BACKBONE_OUTLIER.get(kind, _OTHER_BACKBONE_OUTLIER)
            groups.append(Torsions(f"rama8000-{kind}", limit, residues, _dihedrals(paths[residues])))
        left = left & ~fits
    return groups


def side_chain_torsions(structure: Structure) -> list[Torsions]:
    """The χ angles of the standard amino acids that have all the atoms for them."""
    groups = []
    for name in _CHI_ATOMS:
        table, path = chi_path(name)
        paths = structure.atoms_named(path)
        if len(residues := np.flatnonzero((structure.residue_names == name) & (paths >= 0).all(axis=1))):
            groups.append(Torsions(table, _ROTAMER_OUTLIER, residues, _dihedrals(paths[residues])))
    return groups


def chi_path(name: str) -> tuple[str, list[str]]:
    """The contour of an amino acid's χ angles, and the atoms along them."""
    return _OTHER_CONTOURS.get(name, f"rota8000-{name.lower()}"), ["N", "CA", "CB", *_CHI_ATOMS[name].split()]


def residues_below(groups: Sequence[Torsions], xyz: Floats, level: float | None = None) -> Ints:
    """The residues that lie below `level` on their contours; by default, the outliers."""
    found = [group.residues[group.levels(xyz) < (level or group.outlier_level)] for group in groups]
    return np.concatenate([np.empty(0, int), *found])


def _dihedrals(paths: Ints) -> Ints:
    return np.lib.stride_tricks.sliding_window_view(paths, 4, axis=1)
