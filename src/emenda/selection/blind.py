"""The paper's selection: keep the cold frames, cluster them, rank the clusters by mean score, and average each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from emenda.arrays import Flags, Floats, Ints
from emenda.selection.averaging import average
from emenda.selection.clustering import cluster, evenly
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.model import Structure

MODEL_COUNT = 5
ENOUGH_FRAMES = 25
MAX_FRAMES = 10_000
_SETTLING_SHARE = 0.2  # of the run, which still remembers the start
_SCORED_PER_CLUSTER = 200
_SMALL_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model before relaxation."""

    xyz: Floats
    origin: str
    """In words."""
    frame_count: int = 0
    scores: tuple[float, ...] = ()
    """Of a sample of its frames, if it is a cluster's average."""
    is_fitted: bool = False
    """Whether an experiment has placed its backbone."""


def settled(times: Floats) -> Flags:
    return times >= _SETTLING_SHARE * times.max()


def cold_frames(times: Floats, temperatures: Floats, threshold: float) -> Ints:
    """The frames at or below `threshold`, in order of time; if they are too few, the coldest there are."""
    cold = np.flatnonzero(temperatures <= threshold)
    coldest = np.argsort(temperatures, kind="stable")[:ENOUGH_FRAMES]
    chosen = next((frames for frames in (cold[settled(times)[cold]], cold) if len(frames) >= ENOUGH_FRAMES), coldest)
    return chosen[np.argsort(times[chosen], kind="stable")][evenly(len(chosen), MAX_FRAMES)]


def select(
    structure: Structure,
    frames: Floats,
    score: Callable[[Floats], Floats],
    clusters: int,
    weights: Floats | None = None,
) -> list[Candidate]:
    """A candidate for each cluster of (F, N, 3) frames, best first, in the frame of `structure`.

    Frames with `weights` count that much in their cluster's average, and the heaviest cluster comes first.
    """
    ca = structure.ca
    traces = core_superposed(frames[:, ca], structure.xyz[ca])
    candidates = []
    for members in cluster(traces, min(clusters, max(MODEL_COUNT, len(frames) // 10))):
        scores = score(frames[members[evenly(len(members), _SCORED_PER_CLUSTER)]])
        own = np.ones(len(members)) if weights is None else weights[members] + 1e-300
        per_residue = np.broadcast_to(own[:, None] / own.max(), (len(members), len(structure.residues)))
        xyz = average(structure, core_superposed(frames[members], structure.xyz, ca), per_residue)
        origin = "one frame" if len(members) == 1 else f"the average of a cluster of {len(members)} frames"
        # A few lucky frames must not outrank a basin.
        rank = (len(members) < _SMALL_SHARE * len(frames), scores.mean() if weights is None else -own.sum())
        candidates.append((rank, Candidate(xyz, origin, len(members), tuple(scores))))
    return [candidate for _, candidate in sorted(candidates, key=lambda ranked: ranked[0])]
