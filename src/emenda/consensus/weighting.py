"""Which member to build on, and how much each member should count at each bead."""

import numpy as np
from scipy.special import softmax

from emenda.arrays import Floats
from emenda.consensus.beads import agreement
from emenda.consensus.evidence import START, Evidence
from emenda.consensus.features import ABOUT_START, local_features, mean_of, whole_features
from emenda.consensus.network import Network

MOST_MEMBERS = 128
_FEWEST_KEPT, _MOST_WORK = 32, 200_000  # members, and members times beads: comparing them all takes its square
_SHARPENING = 1.25  # the networks fit the spread of the truth, and one model should lean to its peak
_AS_ANCHOR, _UNREFUTED = 0.3, 0.15  # the start's least shares of the weight
_PER_RANKING_SCORE = 4.0  # not fitted: a member whose predictor scores it 0.17 higher counts double
_PAE_SCALE = 10.0  # Å
_MOST_MISFIT = 30.0


def thinned(evidence: Evidence, ranking: Network, rng: np.random.Generator) -> Evidence:
    """The start, and as many members as can be compared with one another: a sample that favours the promising."""
    most = int(np.clip(_MOST_WORK // len(evidence.beads), _FEWEST_KEPT, MOST_MEMBERS))
    if len(evidence) <= most:
        return evidence
    like_start = agreement(evidence.traces[:1], evidence.traces)[0].sum(axis=1) / evidence.present.sum(axis=1)
    # Their true novelty would take that very comparison, so they count as ten independent members in all.
    scores = ranking(whole_features(evidence, like_start, np.full(len(evidence), 10 / len(evidence))))
    scores += _advantage(evidence) + rng.gumbel(size=len(evidence))
    scores[START] = np.inf
    return evidence.subset(np.sort(np.argsort(-scores)[:most]))


def member_scores(evidence: Evidence, ranking: Network, favouring_start: bool = True) -> Floats:
    """(M,) The log odds that each member is the best to build on. One that lacks residues of the protein has none."""
    features = whole_features(evidence, evidence.similarity[START], evidence.novelty)
    if not favouring_start:
        features[:, ABOUT_START] = 0
    return np.where(evidence.is_whole, ranking(features) + _advantage(evidence), -np.inf)


def local_weights(evidence: Evidence, anchor: int, weighting: Network) -> Floats:
    """(M, n) Summing to 1 at each bead, for a model in the fold of the member `anchor`."""
    scores = _SHARPENING * weighting(local_features(evidence, anchor))
    scores += (_advantage(evidence) - np.log(evidence.copies))[:, None]
    weights = softmax(np.where(evidence.present, scores, -np.inf), axis=0)
    share, least = weights[START].mean(), _least_share(evidence, anchor)
    if 0 < share < least:
        weights[START] *= least / (1 - least) * (1 - share) / share
    return weights / weights.sum(axis=0)


def support(agreements: Floats, weights: Floats) -> Floats:
    """(..., n) The agreement with the truth that a trace can expect, from that with the members, (..., M, n)."""
    return (agreements * weights).sum(axis=-2)


def _least_share(evidence: Evidence, anchor: int) -> float:
    """That the user chose the start is evidence which no crowd should drown. A pLDDT or data can refute it."""
    if anchor == START:
        return _AS_ANCHOR
    has_plddt = not (evidence.from_errors[START] or np.isnan(evidence.plddt[START]).all())
    return 0 if has_plddt else _UNREFUTED * np.exp(-_excess_misfits(evidence)[START])


def _advantage(evidence: Evidence) -> Floats:
    """(M,) In log odds, from any experiment, and from each member's ranking score, or else its ipTM or its PAE."""
    scores = np.full(len(evidence), np.nan)
    for member, stated in enumerate(evidence.stated):
        score = stated.iptm if stated.ranking is None else stated.ranking
        if score is not None:
            scores[member] = np.clip(score, 0, 1)
        elif stated.pae is not None:
            scores[member] = mean_of(1 / (1 + (stated.pae.ravel().astype(np.float32) / _PAE_SCALE) ** 2), axis=0)
    return _PER_RANKING_SCORE * np.nan_to_num(scores - mean_of(scores, axis=0)) - _excess_misfits(evidence)


def _excess_misfits(evidence: Evidence) -> Floats:
    """(M,) Over the least. They are capped, so that a member still counts where no other has the residue."""
    return np.minimum(evidence.misfits - evidence.misfits.min(), _MOST_MISFIT)
