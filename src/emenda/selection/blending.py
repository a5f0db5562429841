"""A model between the one that a run began from and the average of its frames.

Their errors are partly independent, so the best place is between them: the nearer to the first, the surer that is and
the less well the average is known.
"""

import numpy as np

from emenda.arrays import Floats
from emenda.results.sampling import Blend
from emenda.selection.averaging import average
from emenda.selection.blind import Candidate
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.model import Structure

_CONFIDENCES, _SHARES = (78, 92), (0.6, 0.0)  # a force field does not better a prediction that is sure
_MEMORY = 50.0  # ps between frames that count as independent
_FORCE_FIELD_ERROR = 0.55  # Å, which no length of sampling removes


def blend(reference: Structure, frames: Floats, duration: float, confidence: Floats | None) -> tuple[Candidate, Blend]:
    """From (F, N, 3) frames that span `duration` ps in all, and any (R,) `confidence` in `reference`."""
    frames = core_superposed(frames, reference.xyz, reference.ca)
    unknown = np.zeros(len(reference.residues))
    possible = np.interp(unknown if confidence is None else confidence, _CONFIDENCES, _SHARES)
    shares = possible * certainties(reference, frames, duration)
    weights = np.vstack([1 - shares, np.tile(shares / len(frames), (len(frames), 1))])
    xyz = average(reference, np.concatenate([reference.xyz[None], frames]), weights)
    share, possible_share = (round(each[reference.amino_acids].mean(), 3) for each in (shares, possible))
    origin = f"quick's model, moved {share:.0%} of the way to the average of {len(frames):,} frames"
    return Candidate(xyz, origin), Blend(share=share, possible_share=possible_share)


def certainties(reference: Structure, frames: Floats, duration: float) -> Floats:
    """(R,) How well the superposed `frames` tell each residue's mean place, from 0 to 1."""
    counted = ~reference.is_side_chain
    owners = reference.residue_of[counted]
    variances = np.bincount(owners, frames[:, counted].var(axis=0).sum(axis=1)) / np.bincount(owners)
    noise = variances / (1 + duration / _MEMORY)
    return _FORCE_FIELD_ERROR**2 / (_FORCE_FIELD_ERROR**2 + noise)
