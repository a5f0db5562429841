"""Peptide planes that the data place the other way round, which no minimisation would find."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from emenda.arrays import Flags, Floats, Ints
from emenda.observables.likelihood import Likelihood
from emenda.structure.geometry.vectors import unit
from emenda.structure.model import Structure

_CLEAR_GAIN, _CLEAR_SHARE = 5.0, 0.2  # of the loss at a peptide's two residues
_POOR = 0.7  # their mean loss
_SPACING = 3  # between the peptides that are tried together


def flipped_peptides(model: Structure, likelihood: Likelihood, free: Flags, fit: Callable[[Floats], Floats]) -> Floats:
    """(N, 3) with each peptide flipped that then fits clearly better. `fit` eases coordinates toward the data."""
    can_move = np.isin(np.arange(len(model.residues)), model.amino_acids) & (model.parent_names != "PRO")
    can_move[model.residue_of[~free]] = False
    firsts = np.flatnonzero(model.linked[:-1] & can_move[:-1] & can_move[1:])
    at_peptides = likelihood.at_residues[firsts] + likelihood.at_residues[firsts + 1]
    if not at_peptides.nnz:
        return model.xyz
    xyz = fit(model.xyz)  # so that only the flips gain
    for offset in range(_SPACING):
        before = at_peptides @ likelihood.at(xyz).losses
        tried = (firsts % _SPACING == offset) & (before > np.maximum(_POOR * at_peptides.sum(axis=1), _CLEAR_GAIN))
        if tried.any():
            trial = fit(_flipped(model, xyz, firsts[tried]))
            gains = before - at_peptides @ likelihood.at(trial).losses
            kept = firsts[tried & (gains > np.maximum(_CLEAR_SHARE * before, _CLEAR_GAIN))]
            if len(kept):
                xyz = fit(_flipped(model, xyz, kept))
    return xyz


def _flipped(model: Structure, xyz: Floats, firsts: Ints) -> Floats:
    """With the peptide after each of these residues turned by half about the line between its Cα atoms."""
    xyz, (n, ca, c, o) = xyz.copy(), model.atoms_named(["N", "CA", "C", "O"]).T
    origins = xyz[ca[firsts]]
    turns = Rotation.from_rotvec(np.pi * unit(xyz[ca[firsts + 1]] - origins))
    for atoms in (c[firsts], o[firsts], n[firsts + 1]):
        xyz[atoms] = origins + turns.apply(xyz[atoms] - origins)
    return xyz
