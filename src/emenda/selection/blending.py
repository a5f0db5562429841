"""A model between the one that a run began from and the average of its frames.

Their errors are partly independent, so the best place is between them: the nearer to the first, the surer that is and
the less well the average is known.
"""

import numpy as np

from emenda.arrays import Floats
from emenda.selection.averaging import average
from emenda.selection.blind import Candidate
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.model import Structure

_CONFIDENCES, _SHARES = (78, 92), (0.6, 0.0)  # a force field does not better a prediction that is sure
_MEMORY = 50.0  # ps between frames that count as independent
_FORCE_FIELD_ERROR = 0.55  # Å, which no length of sampling removes


def blend(reference: Structure, frames: Floats, duration: float, confidence: Floats | None) -> Candidate:
    """From (F, N, 3) frames that span `duration` ps in all, and any (R,) `confidence` in `reference`."""
    frames = core_superposed(frames, reference.xyz, reference.ca)
    shares = supported_shares(reference, frames, duration, confidence)
    weights = np.vstack([1 - shares, np.tile(shares / len(frames), (len(frames), 1))])
    xyz = average(reference, np.concatenate([reference.xyz[None], frames]), weights)
    share = shares[reference.amino_acids].mean()
    return Candidate(xyz, f"quick's model, moved {share:.0%} of the way to the average of {len(frames):,} frames")


def supported_shares(reference: Structure, frames: Floats, duration: float, confidence: Floats | None) -> Floats:
    """(R,) How much of the way to the mean of the superposed `frames` each residue should go."""
    counted = ~reference.is_side_chain
    owners = reference.residue_of[counted]
    variances = np.bincount(owners, frames[:, counted].var(axis=0).sum(axis=1)) / np.bincount(owners)
    noise = variances / (1 + duration / _MEMORY)
    most = _SHARES[0] if confidence is None else np.interp(confidence, _CONFIDENCES, _SHARES)
    return most * _FORCE_FIELD_ERROR**2 / (_FORCE_FIELD_ERROR**2 + noise)
