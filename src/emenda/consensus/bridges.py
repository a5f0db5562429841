"""Disulfides that a poor start has by accident."""

import numpy as np

from emenda.arrays import Ints
from emenda.consensus.evidence import Evidence
from emenda.consensus.quick import best_anchor
from emenda.structure.chemistry.connectivity import disulfides
from emenda.structure.geometry.vectors import measure

_TOO_FAR = 9.0  # Å between the Cα atoms, which a bridge holds within 7.5


def refuted_disulfides(evidence: Evidence) -> Ints:
    """(S, 2) The start's pairs of sulfurs that cannot be bonded in the member that the model will be built on.

    `evidence` has only the members that take part.
    """
    structure = evidence.structure
    bridges = disulfides(structure)
    ends = structure.atoms_named("CA")[structure.residue_of[bridges]]
    bridges, ends = bridges[(ends >= 0).all(axis=1)], ends[(ends >= 0).all(axis=1)]
    if not len(bridges) or not (measure(evidence.xyz, ends) > _TOO_FAR).any():
        return np.empty((0, 2), int)
    return bridges[measure(evidence.xyz[best_anchor(evidence)], ends) > _TOO_FAR]
