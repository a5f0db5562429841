"""How far to trust each residue of a model: the Cα lDDT, 0-100, that it can be expected to have."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from emenda.arrays import Flags, Floats
from emenda.consensus.beads import agreement, beads_of
from emenda.consensus.evidence import START, Evidence
from emenda.consensus.features import log_error, mean_of
from emenda.consensus.network import Network, shipped_networks
from emenda.consensus.weighting import support
from emenda.structure.model import Structure

_NEIGHBOURHOOD = 12.0  # Å
_DISPUTE_SHARE = 0.3  # of the stated error, that grows or shrinks with what independent members dispute
_STATED, _TRUE = (0, 30, 55, 80, 100), (0, 45, 74, 88, 99)  # where others agree, a middling pLDDT is too modest
_FEW, _MANY = 6, 14  # independent members, between which their agreement takes over from their pLDDT
_ENOUGH_STATED = 0.15  # the share of the weight that must come with a pLDDT, for that to count in full
_CONVERTED_WEIGHT = 0.3  # of a pLDDT that was converted from errors in Å


@dataclass(frozen=True, eq=False)
class WeightedMembers:
    """What a run keeps of its evidence, to judge any later model by. The start is the first of the M."""

    traces: Floats
    """(M, n, 3)"""
    weights: Floats
    """(M, n) Summing to 1 at each bead."""
    novelty: Floats
    """(M,) As in `Evidence`."""
    plddt: Floats
    """(M, n) 0-100, or NaN."""
    from_errors: Flags
    """(M,) Whether each one's pLDDT was converted from errors in Å."""

    @classmethod
    def of(cls, evidence: Evidence, weights: Floats) -> "WeightedMembers":
        return cls(evidence.traces, weights, evidence.novelty, evidence.plddt, evidence.from_errors)

    def confidence(self, structure: Structure, xyz: Floats) -> Floats | None:
        """(R,) For the start `structure` at (N, 3) `xyz`. With no other member it is the start's pLDDT, or None."""
        beads = beads_of(structure)
        if len(self.traces) > 1:
            by_bead = self.expected_lddt(xyz[beads], shipped_networks().confidence)
        elif len(self.traces) and not np.isnan(self.plddt[START]).any():
            by_bead = self.plddt[START]
        else:
            return None
        owners, count = structure.residue_of[beads], len(structure.residues)
        counts = np.bincount(owners, minlength=count)
        means = np.bincount(owners, by_bead, count) / np.maximum(counts, 1)
        return np.interp(np.arange(count), np.flatnonzero(counts), means[counts > 0])  # a cap has no bead

    def mean_confidence(self, structure: Structure, xyz: Floats) -> float:
        """Over all residues, or 0 if it is not known."""
        confidence = self.confidence(structure, xyz)
        return 0.0 if confidence is None else float(confidence.mean())

    def expected_lddt(self, trace: Floats, network: Network) -> Floats:
        """(n,) For a (n, 3) trace.

        With few members, nothing that could be learnt beat their pLDDT, once that is discounted by how far the model
        is from each. With many, or with no pLDDT, their agreement tells more, and the network reads that.
        """
        agreements = agreement(trace[None], self.traces)[0]
        # Halfway between the pLDDT of the heaviest members, and the best pLDDT that is left after the discount.
        leading = (self._stated_weights / np.maximum(self._stated_weights.max(axis=0), 1e-9)) ** 4
        error = 100 - (mean_of(self.plddt, 0, leading) + np.fmax.reduce(self.plddt * agreements)) / 2
        backing = support(agreements, self._independence(agreements))
        error += _DISPUTE_SHARE * (np.sqrt(np.maximum(error * 100 * (1 - backing), 0)) - error)
        stated = 100 - np.nan_to_num(error)
        stated += backing * (np.interp(stated, _STATED, _TRUE) - stated)
        learnt = 100 * expit(network(self.features(trace)))
        return self.reliance_on_plddt * stated + (1 - self.reliance_on_plddt) * learnt

    @cached_property
    def reliance_on_plddt(self) -> Floats:
        """(n,) The share of the confidence that comes from the members' pLDDT, and not from the network."""
        stated = (self.weights * ~np.isnan(self.plddt))[~self.from_errors].sum(axis=0)
        return np.minimum(stated / _ENOUGH_STATED, 1) * np.interp(self.novelty.sum(), [_FEW, _MANY], [1, 0])

    @cached_property
    def _stated_weights(self) -> Floats:
        return self.weights * ~np.isnan(self.plddt) * np.where(self.from_errors, _CONVERTED_WEIGHT, 1)[:, None]

    @cached_property
    def _votes(self) -> Floats:
        """(M, n) Weights by novelty alone, summing to 1 at each bead."""
        votes = self.novelty[:, None] * ~np.isnan(self.traces[..., 0])
        return votes / np.maximum(votes.sum(axis=0), 1e-9)

    def _independence(self, agreements: Floats) -> Floats:
        """(M, n) weights. The members most unlike the model on the whole are the best check on any part of it."""
        distance = 1.02 - agreements.sum(axis=1) / np.maximum(np.count_nonzero(self._votes, axis=1), 1)
        weights = self._votes * distance[:, None]
        return weights / np.maximum(weights.sum(axis=0), 1e-9)

    def features(self, trace: Floats) -> Floats:
        """(n, F) What the network sees of each bead of a (n, 3) trace."""
        agreements, votes, stated_weights = agreement(trace[None], self.traces)[0], self._votes, self._stated_weights
        errors, states, independent = log_error(self.plddt), ~np.isnan(self.plddt), self._independence(agreements)
        local = [
            2 * support(agreements, self.weights) - 1.5,
            2 * support(agreements, votes) - 1.5,
            2 * support(agreements, independent) - 1.5,
            np.nan_to_num(mean_of(errors, 0, stated_weights)),
            np.nan_to_num(mean_of(self.plddt * agreements, 0, stated_weights) / 50 - 1.5),
            np.nan_to_num(np.fmax.reduce(self.plddt * agreements) / 50 - 1.5),
            np.nan_to_num(mean_of(errors, 0, votes)),
        ]
        tree = KDTree(trace)
        near = tree.sparse_distance_matrix(tree, _NEIGHBOURHOOD, output_type="coo_matrix")
        near.data[:] = 1
        neighbours = near @ np.ones(len(trace))
        others = [
            np.ones(len(trace)),
            states.any(axis=0),
            (self.weights * states).sum(axis=0),
            neighbours / 15 - 2,
            (self.weights**2).sum(axis=0),
            np.log(self.novelty.sum()) / 2 - 0.5,
        ]
        around = [near @ column / neighbours for column in (local[0], local[2], local[3])]
        overall = [column.mean() for column in (local[0], local[2], local[3])]
        return np.stack(np.broadcast_arrays(*local, *others, *around, *overall), axis=-1, dtype=np.float32)
