"""From the frames of a tempered run to its models."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from emenda.errors import InputError
from emenda.guides.guide import Guidance
from emenda.results.sampling import Blend, Cluster, ColdEnsemble, Sampling, Selection
from emenda.runs.atomic import write_text
from emenda.runs.progress import note
from emenda.selection.blending import blend
from emenda.selection.blind import ENOUGH_FRAMES, MODEL_COUNT, Candidate, cold_frames, select, settled
from emenda.selection.clustering import evenly
from emenda.selection.sampling import (
    describe_sampling,
    draw_cold_frames,
    reweightable,
    sampled_frames,
    share_touching_images,
)
from emenda.simulation.checkpoints import Checkpoint, load_checkpoint
from emenda.simulation.protocols import PROTOCOLS, Protocol
from emenda.structure.geometry.vectors import core_superposed
from emenda.structure.model import Structure
from emenda.structure.writing import pdb_text
from emenda.units import format_time
from emenda.workflows.refine.finishing import Finisher
from emenda.workflows.refine.folder import Setup
from emenda.workflows.refine.results import Refinement
from emenda.workflows.refine.settings import SelectionSettings

_ENSEMBLE, _ENSEMBLE_SIZE = "room_temperature.pdb", 50
_MOST_BLENDED = 2000  # frames


def select_models(setup: Setup, state: Checkpoint, finisher: Finisher, platform: str | None = None) -> Refinement:
    protocol = PROTOCOLS[setup.results.protocol]
    frames = sampled_frames(setup.folder, state, protocol.walk_interval)
    if frames["xyz"].shape[1:] != setup.reference.xyz.shape:
        raise InputError("The run's frames do not fit its start. Restore the run's folder, or choose another --out.")
    note(f"Selecting from {len(frames):,} frames.")
    candidates, selection = _candidates(frames, setup.reference, finisher.guidance, finisher.settings)
    if setup.results.protocol != "paper":
        best, blending = _blended(setup, frames, finisher)
        candidates, selection = [best, *candidates], selection.changed(blend=blending)
    sampling = describe_sampling(frames, state, protocol).changed(platform=platform)
    touching = share_touching_images(frames, state, setup.reference.is_protein)
    results = setup.results.changed(
        sampling=sampling,
        selection=selection,
        room_temperature_ensemble=_write_cold_ensemble(frames, state, protocol, setup.reference, finisher.folder),
        warnings=list(_warnings(sampling, selection, touching)),
    )
    return finisher.finish(setup, results, finisher.relaxed(candidates), frames["xyz"])


def hint_to_select(folder: Path) -> str:
    if load_checkpoint(folder) is None:
        return ""
    return f"For models now, run: emenda select {shlex.quote(str(folder))} --out FOLDER"


def _blended(setup: Setup, frames: np.ndarray, finisher: Finisher) -> tuple[Candidate, Blend]:
    """From the frames of all temperatures: the hot ones, though restrained, lean the same way as the cold."""
    reference, guidance, times = setup.reference, finisher.guidance, frames["time"]
    chosen = np.flatnonzero(settled(times))
    duration = np.ptp(times[chosen]) * (frames["copy"].max() + 1)
    confidence = guidance.confidence(reference, setup.members.confidence(setup.given, reference.xyz))
    best, blending = blend(reference, frames["xyz"][chosen[evenly(len(chosen), _MOST_BLENDED)]], duration, confidence)
    best = replace(best, is_fitted=bool(guidance.guides))
    [moved, *_] = guidance.for_averages().follow(reference, [best], finisher.relax, setup.results.seed)
    return best if moved is best else replace(moved, origin=f"{best.origin}, and {moved.origin}"), blending


def _candidates(
    frames: np.ndarray, reference: Structure, guidance: Guidance, settings: SelectionSettings
) -> tuple[list[Candidate], Selection]:
    chosen = cold_frames(frames["time"], frames["temperature"], settings.max_temperature)
    cold = frames["xyz"][chosen]
    candidates = select(
        reference, cold, lambda some: guidance.scores(reference, some), settings.clusters, guidance.weights(cold)
    )
    selection = Selection(
        max_temperature=settings.max_temperature,
        cold_frames=(frames["temperature"] <= settings.max_temperature).sum(),
        frames_used=len(chosen),
        hottest_frame_used=frames["temperature"][chosen].max(),
        clusters=[Cluster(frames=each.frame_count, scores=np.round(each.scores, 1).tolist()) for each in candidates],
    )
    best, is_fitted = candidates[:MODEL_COUNT], bool(guidance.guides)
    return [replace(each, xyz=guidance.place(each.xyz), is_fitted=is_fitted) for each in best], selection


def _write_cold_ensemble(
    frames: np.ndarray, state: Checkpoint, protocol: Protocol, reference: Structure, folder: Path
) -> ColdEnsemble | None:
    if not (count := len(reweightable(frames))):
        return None
    drawn, size = draw_cold_frames(frames, state, protocol, _ENSEMBLE_SIZE)
    xyz = core_superposed(frames["xyz"][drawn], reference.xyz, reference.ca)
    write_text(folder / _ENSEMBLE, pdb_text(reference, frames=xyz))
    return ColdEnsemble(file=_ENSEMBLE, temperature=protocol.span.coldest, frames=count, effective_size=round(size, 1))


def _warnings(sampling: Sampling, selection: Selection, touching: float) -> Iterator[str]:
    if touching:
        yield (
            f"The protein changed its shape so much that it touched its own periodic image in {touching:.0%} of the "
            "frames. Do not trust the parts that moved furthest from the start."
        )
    if selection.cold_frames < min(ENOUGH_FRAMES, sampling.frames):
        yield (
            f"Only {selection.cold_frames} of {sampling.frames} frames were at or below "
            f"{selection.max_temperature:g} K, so the clusters come from the {selection.frames_used} coldest, "
            f"up to {selection.hottest_frame_used:.0f} K."
        )
    if sampling.is_short:
        yield (
            f"This run sampled very little: {format_time(sampling.time_per_copy_ps)} for each copy, with "
            f"{sampling.crossings} crossings of the temperature range. The paper ran 1000 ns."
        )
