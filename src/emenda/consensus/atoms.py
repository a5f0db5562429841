"""All heavy atoms for a trace, borrowed residue by residue from the members that have its shape there."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Floats, Ints
from emenda.consensus.evidence import START, Evidence
from emenda.selection.averaging import average
from emenda.structure.geometry.vectors import superposition

_BEADS_SUPERPOSED = 6
_MOST_DONORS = 40
_LOOSE_FIT = 0.5  # Å, root mean square
_SAME_SHAPE = 0.6  # Å, likewise


def build_atoms(evidence: Evidence, trace: Floats, weights: Floats) -> Floats:
    """(N, 3) for a (n, 3) trace, from members with (M, n) `weights`."""
    structure, owners = evidence.structure, evidence.bead_residues
    best = np.argsort(-weights.max(axis=1), kind="stable")[:_MOST_DONORS]
    members = np.union1d(best, START)  # the start has every atom
    donors, traces = evidence.xyz[members].astype(float), evidence.traces[members].astype(float)

    # Each residue of each donor is placed by superposing the beads around it on the trace.
    own = _first_beads(evidence)
    gaps, nearest = KDTree(trace).query(trace[own], min(_BEADS_SUPERPOSED, len(trace)))
    importance = np.where(owners[nearest] == np.arange(len(own))[:, None], 1, 1 / (1 + (gaps / 4) ** 4))
    for residue in structure.ligands:  # a ligand's own beads, however far apart, place it
        beads = np.flatnonzero(owners == residue)[: nearest.shape[1]]
        if len(beads) > 2:
            nearest[residue], importance[residue] = np.resize(beads, nearest.shape[1]), 1
    rotation, shift = superposition(traces[:, nearest], trace[nearest], importance)
    squares = ((traces[:, nearest] @ rotation + shift - trace[nearest]) ** 2).sum(axis=-1)
    misfit = (np.nan_to_num(squares, nan=4) * importance).sum(axis=-1) / importance.sum(axis=-1)
    placed = (donors[:, :, None] @ rotation[:, structure.residue_of] + shift[:, structure.residue_of])[:, :, 0]
    has_one_bead = np.bincount(owners, minlength=len(own)) == 1
    onto_trace = np.where(has_one_bead[:, None], trace[own] - placed[:, evidence.beads[own]], 0)
    placed += onto_trace[:, structure.residue_of]

    # A donor counts the less, the worse it fits there, and the more unusual the shape of its residue is.
    shares = (weights[members][:, own] + 1e-6) / (1 + misfit / _LOOSE_FIT**2) ** 2
    oxygens = structure.atoms_named("O")
    for residue in range(len(own)):
        is_peptide = structure.is_standard[residue] and oxygens[residue] >= 0
        atoms = oxygens[residue, None] if is_peptide else structure.atoms_of(residue)
        shares[:, residue] *= _likeness_to_commonest(placed[:, atoms], shares[:, residue])
    return average(structure, placed, shares)


def _first_beads(evidence: Evidence) -> Ints:
    """(R,) Each residue's first bead or, for a cap, the nearest bead in the start."""
    structure = evidence.structure
    centres = structure.xyz[np.searchsorted(structure.residue_of, np.arange(len(structure.residues)))]
    own = KDTree(structure.xyz[evidence.beads]).query(centres)[1]
    residues, firsts = np.unique(evidence.bead_residues, return_index=True)
    own[residues] = firsts
    return own


def _likeness_to_commonest(shapes: Floats, weights: Floats) -> Floats:
    """(D,) For (D, atoms, 3) `shapes`. The mean of a flipped peptide and an unflipped one would be neither."""
    squares = np.nan_to_num(((shapes[:, None] - shapes) ** 2).sum(axis=-1).mean(axis=-1), nan=np.inf)
    likeness = np.exp(-np.minimum(squares, 1e3) / (2 * _SAME_SHAPE**2))
    return likeness[(likeness @ weights).argmax()] + 1e-3
