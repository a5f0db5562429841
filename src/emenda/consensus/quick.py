"""The model that the weighted ensemble supports best, and any real alternatives to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emenda.arrays import Flags, Floats
from emenda.consensus.atoms import build_atoms
from emenda.consensus.beads import agreement
from emenda.consensus.confidence import WeightedMembers
from emenda.consensus.evidence import START, Evidence
from emenda.consensus.network import shipped_networks
from emenda.consensus.tracing import find_trace
from emenda.consensus.weighting import local_weights, member_scores, support, thinned
from emenda.selection.blind import MODEL_COUNT, Candidate
from emenda.selection.differences import differing_residues

_LOYALTY = 6  # an alternative's weights rise as this power of each member's agreement with its anchor
_LIGAND_IMPORTANCE = 10  # against an amino acid's bead
_LEAST_NEW_SUPPORT = 0.004  # that an alternative must add, as a share of all there is
_TRIES = 6


@dataclass(frozen=True, eq=False)
class Weighing:
    """How much each member counts in the best model."""

    evidence: Evidence
    """The members that took part."""
    anchor: int
    """The one that the model is built on."""
    weights: Floats
    """(M, n) At each bead."""

    @cached_property
    def members(self) -> WeightedMembers:
        return WeightedMembers.of(self.evidence, self.weights)

    def shares(self, count: int) -> Floats:
        """(count,) The mean weight of the start and of each member that was given, whether or not it took part."""
        return np.bincount(self.evidence.places, self.weights.mean(axis=1), count).astype(float)


def weigh(evidence: Evidence, seed: int, keep_start: bool = False) -> Weighing:
    """`seed` matters only if the ensemble is so large that it is sampled. `keep_start` makes the start the anchor."""
    if len(evidence) == 1:
        return Weighing(evidence, START, np.ones(evidence.present.shape))
    evidence = taking_part(evidence, seed)
    anchor = START if keep_start else best_anchor(evidence)
    return Weighing(evidence, anchor, local_weights(evidence, anchor, shipped_networks().weighting))


def taking_part(evidence: Evidence, seed: int) -> Evidence:
    """All the members, or a sample if they are too many to compare. A sample is not sampled again."""
    return thinned(evidence, shipped_networks().ranking, np.random.default_rng(seed))


def best_anchor(evidence: Evidence) -> int:
    """Of the members that take part, the one to build the model on."""
    if len(evidence) == 1:
        return START
    return int(member_scores(evidence, shipped_networks().ranking).argmax())


def quick_candidates(
    evidence: Evidence, seed: int, count: int = MODEL_COUNT, fixed: Flags | None = None, names: Sequence[str] = ()
) -> tuple[list[Candidate], Weighing]:
    """At most `count` candidates, the most accurate by expectation first, and the weights in the first.

    The atoms that are flagged in (N,) `fixed` stay. `names` are those of the members, as they were given.
    """
    structure = evidence.structure
    weighing = weigh(evidence, seed, keep_start=fixed is not None)
    if len(evidence) == 1:
        return [Candidate(structure.xyz, "the start, repaired")], weighing
    evidence = weighing.evidence
    fixed_beads = np.zeros(len(evidence.beads), bool) if fixed is None else fixed[evidence.beads]

    def candidate(anchor: int, weights: Floats) -> Candidate:
        name = _name_of(evidence.places[anchor], names)
        trace = find_trace(evidence, anchor, weights, fixed_beads)
        return Candidate(build_atoms(evidence, trace, weights), f"the consensus, built on {name}")

    found = [candidate(weighing.anchor, weighing.weights)]
    if count <= 1 or fixed is not None:
        return found, weighing
    for anchor in _other_anchors(weighing, found[0]):
        weights = weighing.weights * evidence.agreement[anchor] ** _LOYALTY + 1e-9 * evidence.present
        weights[anchor] = np.maximum(weights[anchor], weights.max(axis=0))
        other = candidate(anchor, weights / weights.sum(axis=0))
        if all(differing_residues(structure, other.xyz, earlier.xyz).any() for earlier in found):
            found.append(other)
        if len(found) == count:
            break
    best, *others = found
    return [best, *sorted(others, key=lambda each: -weighing.members.mean_confidence(structure, each.xyz))], weighing


def _name_of(place: int, names: Sequence[str]) -> str:
    if place == START:
        return "the start"
    return names[place - 1] if names else f"member {place}"


def _other_anchors(weighing: Weighing, best: Candidate) -> Iterator[int]:
    """In turn, the member that would explain most of the weight that model 1 and the earlier ones leave unexplained.

    Only beads where some member is confident and well supported count, so that a floppy tail makes no alternatives.
    """
    evidence, weights = weighing.evidence, weighing.weights
    importance = np.nan_to_num(np.fmax.reduce(evidence.plddt) / 100, nan=0.8) ** 3
    importance[np.isin(evidence.bead_residues, evidence.structure.ligands)] = _LIGAND_IMPORTANCE
    importance /= importance.sum()
    explained = agreement(best.xyz[None, evidence.beads], evidence.traces)[0]
    for _ in range(_TRIES):
        gains = support(np.maximum(evidence.agreement - explained, 0), weights) @ importance
        gains[~evidence.is_whole] = 0
        if gains.max() < _LEAST_NEW_SUPPORT:
            return
        explained = np.maximum(explained, evidence.agreement[gains.argmax()])
        yield int(gains.argmax())
