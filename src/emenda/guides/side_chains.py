"""Side chains that the data place in another rotamer, which no minimisation would find."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats
from emenda.observables.likelihood import Likelihood
from emenda.structure.building import rotamers_of
from emenda.structure.chemistry.amino_acids import AMINO_ACIDS
from emenda.structure.chemistry.connectivity import metal_sites
from emenda.structure.model import Structure

_LEAST_PULL = 1.0  # of the loss, for each Å
_MOST_TRIED, _MOST_ROTAMERS = 100, 18
_CLEAR_GAIN = 5.0
_ROOM, _OVERLAP = 3.0, 3.0  # Å, and the loss for each Å² of overlap, which neighbours can still ease
_SAME_ROTAMER = 1.0  # Å


def turned_side_chains(model: Structure, likelihood: Likelihood, free: Flags) -> tuple[Floats, list[int]]:
    """(N, 3) with each side chain in any rotamer that fits the data clearly better; and those residues."""
    xyz, evaluate, turned = model.xyz.copy(), likelihood.near(model.xyz, likelihood.counts), []
    can_turn = model.is_standard & (model.residue_names != "PRO")
    for held in (~free, model.links, metal_sites(model)):
        can_turn[model.residue_of[held]] = False
    beyond_cb = model.is_side_chain & (model.atom_names != "CB") & can_turn[model.residue_of]
    pulls = np.bincount(model.residue_of, np.linalg.norm(evaluate(xyz).gradient, axis=1) * beyond_cb)
    for residue in np.argsort(-pulls)[: min(_MOST_TRIED, np.sum(pulls > _LEAST_PULL))]:
        acid = AMINO_ACIDS[model.residues[residue].name]
        atoms = model.atoms_named(acid.atoms)[residue]
        rotamers = rotamers_of(acid, np.where(beyond_cb[atoms, None], np.nan, xyz[atoms]))
        rotamers = rotamers[np.linalg.norm(rotamers - xyz[atoms], axis=-1).max(axis=1) > _SAME_ROTAMER]
        choices = np.concatenate([xyz[None, atoms], rotamers])
        gaps = KDTree(xyz[model.residue_of != residue]).query(choices[:, beyond_cb[atoms]], 4)[0]
        costs = _OVERLAP * np.sum(np.maximum(_ROOM - gaps, 0) ** 2, axis=(1, 2))
        costs[0] = -_CLEAR_GAIN  # the first choice is to stay, which another must clearly beat
        tried = np.argsort(costs, kind="stable")[:_MOST_ROTAMERS]
        for choice in tried:
            xyz[atoms] = choices[choice]
            costs[choice] += likelihood.counts @ evaluate(xyz).losses
        best = tried[costs[tried].argmin()]
        xyz[atoms] = choices[best]
        if best > 0:
            turned.append(int(residue))
    return xyz, turned
