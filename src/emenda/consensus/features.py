"""What the networks see of each member. All are of order 1, and 0 where nothing is known."""

import numpy as np
from scipy.spatial import KDTree

from emenda.arrays import Flags, Floats
from emenda.consensus.evidence import START, Evidence

# The differences in each of `SIGNS` that count as large: near one bead, and over a whole member.
_LOCAL_SCALES, _WHOLE_SCALES = np.array([18, 0.7, 0.1, 0.05]), np.array([9, 0.35, 0.05, 0.03])
ABOUT_START = slice(-4, None)
"""The columns of `whole_features` that tell whether a member is the start, or is like it."""
_PLDDT_SCALE = 15
_SMOOTHING = 5.0  # Å


def whole_features(evidence: Evidence, like_start: Floats, novelty: Floats) -> Floats:
    """(M, F) Of whole members, given their (M,) similarity to the start and their novelty."""
    is_start, size = np.arange(len(evidence)) == START, _ensemble_size(novelty)
    means = mean_of(evidence.plddt, axis=1)
    behind = np.nan_to_num(np.tanh((means - np.fmax.reduce(means)) / _PLDDT_SCALE))
    signs, near = _whole_signs(evidence, novelty), _nearness(like_start, START)
    columns = [
        *_kinds_of_confidence(evidence),
        behind,
        np.nan_to_num(mean_of(log_error(evidence.plddt), axis=1)),
        *signs,
        signs[0] * size,
        # The rest are `ABOUT_START`.
        is_start,
        is_start * size,
        near,
        near * size,
    ]
    return np.stack(columns, axis=-1, dtype=np.float32)


def local_features(evidence: Evidence, anchor: int) -> Floats:
    """(M, n, F) Of each member at each bead, for a model in the fold of the member `anchor`."""
    novelty, present = evidence.novelty, evidence.present
    size, members = _ensemble_size(novelty), np.arange(len(evidence))
    votes = novelty[:, None] * present
    votes /= votes.sum(axis=0)
    errors = log_error(evidence.plddt)
    around = _smoothed(np.dstack([errors, evidence.quality[:, evidence.bead_residues]]), evidence, anchor)

    # Agreement with its own kin says nothing for a member.
    independent = (1 - evidence.kinship).astype(np.float32)
    backing = np.einsum("ml,mli,li->mi", independent, evidence.agreement, votes) / (independent @ votes + 0.02)
    backing = 3 * (backing - (backing * votes).sum(axis=0)) * present
    spread = 1 - np.einsum("mi,mli,li->i", votes, evidence.agreement, votes)

    whole_signs, near = _whole_signs(evidence, novelty), _nearness(evidence.similarity[anchor], anchor)
    by_member = [
        *_kinds_of_confidence(evidence),
        np.nan_to_num(mean_of(errors, axis=1)),
        *whole_signs,
        whole_signs[0] * size,
        np.log(novelty * evidence.copies),
        present.mean(axis=1),
        backing.sum(axis=1) / present.sum(axis=1),
        members == START,
        members == anchor,
        (members == anchor) * size,
        near,
        near * size,
    ]
    by_bead = [
        np.nan_to_num(errors),
        np.nan_to_num(around[..., 0]),
        *np.moveaxis(_relative(around[..., 1:], novelty, _LOCAL_SCALES), -1, 0),
        backing,
        3 * spread - 0.7,
        np.array(size),
    ]
    columns = np.broadcast_arrays(*(column[:, None] for column in by_member), *by_bead)
    return np.stack(columns, axis=-1, dtype=np.float32)


def log_error(plddt: Floats) -> Floats:
    """0 at a pLDDT of 88, and rising as that falls."""
    return np.log(1.02 - plddt / 100) + 2


def mean_of(values: Floats, axis: int, weights: Floats | float = 1.0) -> Floats:
    """The weighted mean of the values that are not NaN. It is NaN where there is none."""
    weights = weights * ~np.isnan(values)
    totals = np.sum(weights, axis=axis)
    return (np.nan_to_num(values) * weights).sum(axis=axis) / np.where(totals > 0, totals, np.nan)


def _kinds_of_confidence(evidence: Evidence) -> tuple[Flags, Flags]:
    states_any = ~np.isnan(evidence.plddt).all(axis=1)
    return states_any & ~evidence.from_errors, states_any & evidence.from_errors


def _ensemble_size(novelty: Floats) -> float:
    """0 for about three independent members."""
    return float(np.log(novelty.sum()) - 1) / 2


def _nearness(similarity: Floats, own: int) -> Floats:
    """That a member is like itself says nothing, so it counts as no nearer than the nearest other."""
    return 3 * np.minimum(similarity - np.delete(similarity, own).max(initial=0), 0)


def _whole_signs(evidence: Evidence, novelty: Floats) -> Floats:
    return _relative(mean_of(evidence.quality, axis=1), novelty, _WHOLE_SCALES).T


def _relative(values: Floats, novelty: Floats, scales: Floats) -> Floats:
    """(M, ..., K) How each member's values stand to the ensemble's, from -1 to 1."""
    usual = mean_of(values, axis=0, weights=novelty.reshape(-1, *[1] * (values.ndim - 1)))
    return np.nan_to_num(np.tanh((values - usual) / scales))


def _smoothed(values: Floats, evidence: Evidence, anchor: int) -> Floats:
    """(M, n, K) Averaged over the beads that lie near each in the anchor."""
    # Beads that the anchor lacks are put far from all others.
    alone = 1e4 * np.arange(1, evidence.traces.shape[1] + 1)[:, None]
    tree = KDTree(np.where(evidence.present[anchor, :, None], evidence.traces[anchor], alone))
    closeness = tree.sparse_distance_matrix(tree, 3 * _SMOOTHING, output_type="coo_matrix")
    closeness.data = np.exp(-((closeness.data / _SMOOTHING) ** 2) / 2)
    by_bead = np.moveaxis(values, 1, 0).reshape(len(alone), -1)
    totals = closeness @ ~np.isnan(by_bead)
    means = (closeness @ np.nan_to_num(by_bead)) / np.where(totals > 1e-3, totals, np.nan)
    return np.moveaxis(means.reshape(len(alone), len(values), -1), 0, 1)
