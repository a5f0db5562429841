"""A refinement in plain words: what changed, how far to trust it, and what to do next."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from emenda.report.page import Verdict
from emenda.results.refinement import Model, Results, Start
from emenda.structure.labels import stretches
from emenda.units import format_time

GOOD_CONFIDENCE, POOR_CONFIDENCE = 70, 50
_FAR = 2.0  # Å
_POOR_FIT = 0.4  # a local correlation
_SAME_GDT = 0.5
_FEW_MEMBERS = 10
_DOUBTFUL_SHARE = 0.2  # of the residues, as in loose ends and loops


def verdict(results: Results) -> Verdict:
    if not results.models:
        return _unfinished(results)
    findings = [*_in_map(results), *_changes(results), *_trust(results), *results.warnings]
    return Verdict(_headline(results), _level(results), findings, list(_advice(results)), list(_key_figures(results)))


def _unfinished(results: Results) -> Verdict:
    advice = ["If it has stopped, repeat its command to go on."]
    if not (sampling := results.sampling):
        return Verdict("This run has not begun to sample", "caution", advice=advice)
    key_figures = [
        (format_time(sampling.time_per_copy_ps), "for each copy so far"),
        (f"{sampling.frames:,}", "frames"),
        (str(sampling.crossings), "crossings of the temperature range"),
    ]
    advice.append("For models from the frames so far, run: emenda select RUN --out FOLDER")
    findings = ["This page shows its last checkpoint."]
    return Verdict("This run has not finished", "caution", findings, advice, key_figures)


def _headline(results: Results) -> str:
    if _is_lost(results):
        return "It is doubtful where the model belongs in the map"
    if results.native:
        gain = results.native.gain
        if abs(gain) < _SAME_GDT:
            return "Model 1 is about as close to the native as the start"
        return f"Model 1 is {'closer to' if gain > 0 else 'further from'} the native than the start"
    best = results.models[0]
    moved = f"Model 1 lies {best.rmsd_to_start:.1f} Å from the start"
    if not results.has_confidence:
        return f"{moved}, with no ensemble to judge it by"
    degree = "well" if _is_well_supported(best) else "partly" if best.mean_confidence >= POOR_CONFIDENCE else "poorly"
    return f"{moved}, and is {degree} supported"


def _is_lost(results: Results) -> bool:
    return results.placement is not None and not results.placement.is_clear


def _is_well_supported(model: Model) -> bool:
    """A good mean can hide a doubtful domain, or a ligand in the wrong place."""
    most_are_good = np.quantile(model.confidence, _DOUBTFUL_SHARE) >= GOOD_CONFIDENCE
    return bool(most_are_good) and all(each.confidence >= POOR_CONFIDENCE for each in model.interfaces)


def _level(results: Results) -> Literal["good", "caution", "poor"]:
    best = results.models[0]
    if _is_lost(results) or _fault_count(best) or (results.has_confidence and best.mean_confidence < POOR_CONFIDENCE):
        return "poor"
    harmed = results.native and results.native.gain <= -_SAME_GDT
    doubtful = results.warnings or not _is_well_supported(best) or any(_worsened(results))
    return "caution" if harmed or doubtful else "good"


def _key_figures(results: Results) -> Iterator[tuple[str, str]]:
    best = results.models[0]
    if native := results.native:
        yield f"{native.initial.gdt_ts:.1f} → {native.top1.gdt_ts:.1f}", "GDT_TS against the native"
    if density := results.map:
        yield f"{density.correlation_before:.2f} → {density.correlation_after:.2f}", "correlation with the map"
    yield f"{best.rmsd_to_start:.2f} Å", "moved, as Cα RMSD"
    if results.has_confidence:
        yield f"{best.mean_confidence:.0f}", "confidence, of 100"
    yield f"{_fault_count(results.start)} → {_fault_count(best)}", "faults of geometry"


def _in_map(results: Results) -> Iterator[str]:
    if results.placement:
        yield from results.placement.account()
    residues = results.map.residues if results.map else []
    if (poor := np.array([each.correlation < _POOR_FIT for each in residues])).any():
        yield f"The map hardly supports {stretches([each.residue for each in residues], poor)}."


def _changes(results: Results) -> Iterator[str]:
    residues, movement = results.start.residues, np.array(results.models[0].movement)
    most = f"{residues[movement.argmax()]}, by {movement.max():.1f} Å"
    if (far := movement > _FAR).any():
        yield f"Moved by more than {_FAR:g} Å: {stretches(residues, far)}. The furthest is {most}."
    else:
        yield f"No residue of model 1 moved by more than {_FAR:g} Å. The furthest is {most}."
    if (native := results.native) and native.top5_rank > 1:
        yield f"The best model is model {native.top5_rank}, with a GDT_TS of {native.top5.gdt_ts:.1f}."
    for name in _worsened(results):
        yield f"Model 1 agrees less well with {name} than the start did."


def _trust(results: Results) -> Iterator[str]:
    if not results.has_confidence:
        return
    doubtful = np.array(results.models[0].confidence) < POOR_CONFIDENCE
    if doubtful.any():
        yield f"Confidence is under {POOR_CONFIDENCE} at {stretches(results.start.residues, doubtful)}."
    else:
        yield f"Every residue has a confidence of {POOR_CONFIDENCE} or more."
    for interface in results.models[0].interfaces:
        if interface.confidence < POOR_CONFIDENCE:
            partners = " and ".join(interface.between)
            yield f"How {partners} meet is in doubt: the confidence is {interface.confidence:.0f}."
    if results.map and results.map.residues:
        yield "Confidence comes from each residue's fit to the map, and from any pLDDT and ensemble."
    elif results.ensemble.members:
        yield "Confidence comes from the members' pLDDT and agreement. It cannot see an error that all of them share."
    else:
        yield "With no ensemble, the confidence is the start's own pLDDT."


def _advice(results: Results) -> Iterator[str]:
    models, members = results.models, len(results.ensemble.members)
    column = " Its B-factor column holds the confidence." if results.has_confidence else ""
    yield f"Use {models[0].file}.{column}"
    if len(models) > 1:
        yield "The other models are less likely. The table of models says where each differs."
    if results.has_confidence and models[0].mean_confidence < GOOD_CONFIDENCE:
        yield "The evidence disagrees with much of this model. Try another start, or leave it out for one to be chosen."
    if (sampling := results.sampling) and sampling.is_short:
        yield "Sample longer, until each copy has been through the range of temperatures and back."
    if drawn := results.room_temperature_ensemble:
        yield f"To see how the protein moves at {drawn.temperature:g} K, open {drawn.file}."
    if 0 < members < _FEW_MEMBERS:
        yield "The ensemble is small. Add predictions from other methods with --ensemble."


def _worsened(results: Results) -> Iterator[str]:
    """The files of experimental data that the start fitted better."""
    if (density := results.map) and density.correlation_after < density.correlation_before:
        yield density.file
    yield from dict.fromkeys(each.file for each in results.data if each.after > each.before)


def _fault_count(model: Model | Start) -> int:
    return sum(model.geometry_faults.values())
