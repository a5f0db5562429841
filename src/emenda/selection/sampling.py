"""What a tempered run has sampled: its frames, their statistics, and an ensemble at room temperature."""

from pathlib import Path

import numpy as np

from emenda.arrays import Flags, Ints
from emenda.results.sampling import Exchanges, Sampling, Walk, WindowTimes
from emenda.reweighting.frames import effective_frames
from emenda.selection.blind import MODEL_COUNT, settled
from emenda.selection.clustering import evenly
from emenda.simulation.checkpoints import Checkpoint, energies_of, new_frame
from emenda.simulation.driver import ns_per_day
from emenda.simulation.images import touches_image
from emenda.simulation.protocols import Protocol
from emenda.tempering.diagnostics import expected_shares
from emenda.tempering.ensemble import Energy, windows
from emenda.tempering.mean_energy import EnergySamples
from emenda.tempering.reweighting import cold_weights

_TEMPERATURE_BINS = 20
_POINTS_OF_A_WALK = 600
_FRAMES_CHECKED = 20


def sampled_frames(folder: Path, state: Checkpoint, interval: float) -> np.ndarray:
    """The saved frames; in a run too short to have five, the copies' last states as well."""
    frames = state.frames(folder)
    if len(frames) >= MODEL_COUNT:
        return frames
    with_last = [frames]
    for copy, end in enumerate(state.snapshots):
        time, xyz = state.moves * interval, end.xyz[state.saved_particles]
        last = new_frame(frames.dtype, time, state.temperatures[copy], Energy(np.nan), xyz)
        last["copy"], last["window"] = copy, state.windows[copy]
        with_last.append(last)
    return np.concatenate(with_last)


def describe_sampling(frames: np.ndarray, state: Checkpoint, protocol: Protocol) -> Sampling:
    copies, time = len(state.snapshots), state.moves * protocol.walk_interval
    edges = np.linspace(protocol.span.coldest, protocol.span.hottest, _TEMPERATURE_BINS + 1)
    times, temperatures, copy_of, window_of = (np.array(frames[x]) for x in ("time", "temperature", "copy", "window"))
    walks, spacing = [], np.zeros(len(frames))
    for copy in range(copies):
        own = np.flatnonzero(copy_of == copy)
        # Early frames are saved more often, so each counts for the time since the one before.
        spacing[own] = np.diff(times[own], prepend=0)
        shown = own[evenly(len(own), _POINTS_OF_A_WALK)]
        walks.append(
            Walk(
                time=times[shown].round(2).tolist(),
                temperature=temperatures[shown].round(2).tolist(),
                window=window_of[shown].tolist(),
            )
        )
    window_times = [
        WindowTimes(
            time_ps=np.histogram(temperatures, edges, weights=spacing * (window_of == index))[0].tolist(),
            expected_share=expected_shares(window, edges).tolist(),
        )
        for index, window in enumerate(windows(copies))
    ]
    return Sampling(
        time_per_copy_ps=time,
        copies=copies,
        atoms=len(state.snapshots[0].xyz),
        frames=len(frames),
        ns_per_day=ns_per_day(time * copies, state.seconds) if state.seconds else 0.0,
        crossings=state.crossings,
        exchanges=Exchanges(tried=state.exchanges_tried, made=state.exchanges_made),
        walks=walks,
        temperature_edges=edges.tolist(),
        windows=window_times,
    )


def share_touching_images(frames: np.ndarray, state: Checkpoint, atoms: Flags) -> float:
    """The share of the frames in which some of these `atoms` are too near their images for water to part them."""
    box = state.snapshots[0].box
    checked = frames["xyz"][evenly(len(frames), _FRAMES_CHECKED)][:, atoms]
    return float(np.mean([touches_image(xyz, box) for xyz in checked]))


def reweightable(frames: np.ndarray) -> Ints:
    """The frames that have forgotten the start, and whose energy is known."""
    return np.flatnonzero(settled(frames["time"]) & ~np.isnan(frames["energy"]))


def draw_cold_frames(frames: np.ndarray, state: Checkpoint, protocol: Protocol, most: int) -> tuple[Ints, float]:
    """Equally likely frames of the unrestrained protein at the coldest temperature, and the effective size."""
    usable = reweightable(frames)
    mean = EnergySamples(protocol.span, protocol.fading, state.sums).fit()
    weights = cold_weights(energies_of(frames, usable), windows(len(state.snapshots)), mean)
    count = min(most, len(usable))
    return usable[np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)], effective_frames(weights)
