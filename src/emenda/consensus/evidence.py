"""The start and its ensemble, with all that can be known of each member without the native."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.consensus.beads import agreement, beads_of
from emenda.consensus.quality import local_quality
from emenda.scoring.potential import Potential
from emenda.structure.confidence import StatedConfidence
from emenda.structure.ensemble import is_copy
from emenda.structure.model import Structure

START = 0
"""The start is the first member."""
_IDENTICAL = 0.003  # the disagreement of two members that differ by about 0.05 Å


@dataclass(frozen=True, eq=False)
class Evidence:
    structure: Structure
    xyz: Floats
    """(M, N, 3), NaN where a member lacks an atom."""
    stated: tuple[StatedConfidence, ...]
    quality: Floats
    """(M, R, 4) As `local_quality` gives it."""
    places: Ints
    """(M,) Each member's place among those that were given, the start being 0."""
    misfits: Floats
    """(M,) The log odds that the user's experiment gives against each, or zeros."""

    def __len__(self) -> int:
        return len(self.xyz)

    def subset(self, members: Ints) -> "Evidence":
        """Those members, of which the first is then the start."""
        stated = tuple(self.stated[member] for member in members)
        xyz, quality = self.xyz[members], self.quality[members]
        return Evidence(self.structure, xyz, stated, quality, self.places[members], self.misfits[members])

    @cached_property
    def beads(self) -> Ints:
        """(n,) The atoms that stand for the structure, as `beads_of` chooses them."""
        return beads_of(self.structure)

    @cached_property
    def bead_residues(self) -> Ints:
        """(n,) The residue of each bead."""
        return self.structure.residue_of[self.beads]

    @cached_property
    def traces(self) -> Floats:
        """(M, n, 3) Each member's beads."""
        return np.ascontiguousarray(self.xyz[:, self.beads], np.float32)

    @cached_property
    def present(self) -> Flags:
        """(M, n) Whether each member has each bead."""
        return ~np.isnan(self.traces[..., 0])

    @cached_property
    def is_whole(self) -> Flags:
        """(M,) Whether each member has every amino acid."""
        return np.asarray(self.present[:, : len(self.structure.ca)].all(axis=1))

    @cached_property
    def plddt(self) -> Floats:
        """(M, n) 0-100, or NaN."""
        return np.where(self.present, np.array([each.plddt for each in self.stated])[:, self.bead_residues], np.nan)

    @cached_property
    def from_errors(self) -> Flags:
        """(M,) Whether each one's pLDDT was converted from errors in Å."""
        return np.array([each.from_errors for each in self.stated])

    @cached_property
    def agreement(self) -> Floats:
        """(M, M, n) Of each two members, around each bead."""
        return agreement(self.traces)

    @cached_property
    def similarity(self) -> Floats:
        """(M, M) Their mean agreement, over the beads that both have."""
        shared = self.present.astype(np.float32) @ self.present.T.astype(np.float32)
        return self.agreement.sum(axis=-1) / np.maximum(shared, 1)

    @cached_property
    def kinship(self) -> Floats:
        """(M, M) Near 1 for members far more alike than most, as one predictor's samples are; otherwise near 0."""
        differences = 1.001 - self.similarity
        usual = np.quantile(differences[~np.eye(len(self), dtype=bool)], 0.75) if len(self) > 1 else 0
        return np.exp(-((differences / (usual / 2 + 0.005)) ** 2))

    @cached_property
    def novelty(self) -> Floats:
        """(M,) One over the size of each member's kin, so that five samples of one predictor count about once."""
        return 1 / np.maximum(self.kinship.sum(axis=1), 1)

    @cached_property
    def copies(self) -> Floats:
        """(M,) How many members are all but identical to each, itself included. They share one weight."""
        return np.maximum(np.exp(-(((1 - self.similarity) / _IDENTICAL) ** 2)).sum(axis=1), 1)


def gather_evidence(
    start: Structure, ensemble: Floats, potential: Potential, stated: Sequence[StatedConfidence] = ()
) -> Evidence:
    """From (M, N, 3) members, and what the start and then each of them states of itself, if that is known.

    A member that is a copy of the start is left out, and gives the start any scores that came with it.
    """
    xyz = np.concatenate([start.xyz[None], ensemble], dtype=np.float32)
    stated = list(stated) or [StatedConfidence(np.full(len(start.residues), np.nan))] * len(xyz)
    beads, kept = beads_of(start), [START]
    for member in range(1, len(xyz)):
        if not is_copy(xyz[member, beads], xyz[START, beads]):
            kept.append(member)
        elif stated[START].ranking is None and stated[member].ranking is not None:
            own = stated[START].plddt
            stated[START] = replace(stated[member], plddt=np.where(np.isnan(own), stated[member].plddt, own))
    xyz = xyz[kept]
    quality = local_quality(start, xyz, potential)
    return Evidence(start, xyz, tuple(stated[member] for member in kept), quality, np.array(kept), np.zeros(len(kept)))
