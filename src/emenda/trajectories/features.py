"""The internal coordinates in which states are sought."""

from collections.abc import Callable

import numpy as np

from emenda.errors import InputError
from emenda.nmr.geometry import dihedrals, lengths
from emenda.nmr.molecule import Molecule

_MOST_LANDMARKS = 40

Featuriser = Callable[[np.ndarray], np.ndarray]
"""From coordinates (frames, atoms, 3) to features (frames, features)."""


def featuriser(molecule: Molecule, name: str = "auto") -> Featuriser:
    """ "dihedrals": the cosine and sine of every φ and ψ. "distances": those among up to 40 evenly spread residues.

    "auto" takes dihedrals if there are any.
    """
    angles = [angle for each in molecule.residues for angle in (each.phi, each.next and each.psi) if angle]
    if name == "dihedrals" and not angles:
        raise InputError(f"{molecule.source} has no protein backbone. Pass --features distances.")
    if name != "distances" and angles:
        quartets = np.array(angles)
        return lambda xyz: dihedrals(xyz, quartets).reshape(len(xyz), -1)

    atoms = [each.atoms.get("CA", each.atoms.get("C4'", min(each.atoms.values()))) for each in molecule.residues]
    atoms = atoms if len(atoms) > 3 else list(range(len(molecule.reference)))
    landmarks = np.array(atoms)[np.linspace(0, len(atoms) - 1, min(len(atoms), _MOST_LANDMARKS)).round().astype(int)]
    first, second = landmarks[np.array(np.triu_indices(len(landmarks), 1))]
    return lambda xyz: lengths(xyz[:, first] - xyz[:, second])
