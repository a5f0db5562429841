"""A refinement in plain words: what changed, how far to trust it, and what to do next."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from emenda.report.page import Verdict
from emenda.report.refine.assessment import GOOD_CONFIDENCE, POOR_CONFIDENCE, Assessment, Recommendation, assess
from emenda.results.refinement import Results
from emenda.structure.labels import stretches
from emenda.units import format_time

POOR_FIT = 0.4  # a local correlation
_FAR = 2.0  # Å
_FEW_MEMBERS = 10
_MOST_COMPARISONS = 3

_LEVELS: dict[Recommendation, Literal["good", "caution", "poor"]] = {
    Recommendation.CHECK_PLACEMENT: "poor",
    Recommendation.KEEP_START: "poor",
    Recommendation.CHECK_FAULTS: "poor",
    Recommendation.DISTRUST: "poor",
    Recommendation.USE_WITH_CARE: "caution",
    Recommendation.USE: "good",
}
_TO_NATIVE = {
    "better": "is closer to the native than the start",
    "same": "is about as close to the native as the start",
    "worse": "is further from the native than the start",
    "mixed": "is closer to the native in one respect, and further in another",
}
_TO_EXPERIMENT = {
    "better": "fits {} better than the start",
    "same": "fits {} about as well as the start",
    "worse": "fits {} worse than the start",
    "mixed": "fits {} partly better than the start, and partly worse",
}
_SUPPORT = {"good": "well supported", "partial": "partly supported", "poor": "poorly supported"}


def verdict(results: Results) -> Verdict:
    if not results.models:
        return _unfinished(results)
    found = assess(results)
    findings = [*_doubts(results), *_outcomes(results, found), *_in_map(results), *_trust(results, found)]
    return Verdict(
        _headline(results, found),
        _LEVELS[found.recommendation],
        findings,
        [_first_advice(results, found), *_further_advice(results, found)],
        list(_key_figures(results, found)),
    )


def _unfinished(results: Results) -> Verdict:
    advice = ["If it has stopped, repeat its command to go on."]
    if not (sampling := results.sampling):
        return Verdict("This run has not begun to sample", "caution", _doubts(results), advice)
    key_figures = [
        (format_time(sampling.time_per_copy_ps), "for each copy so far"),
        (f"{sampling.frames:,}", "frames"),
        (str(sampling.crossings), "crossings of the temperature range"),
    ]
    advice.append("For models from the frames so far, run: emenda select RUN --out FOLDER")
    findings = ["This page shows its last checkpoint.", *_doubts(results)]
    return Verdict("This run has not finished", "caution", findings, advice, key_figures)


def _headline(results: Results, found: Assessment) -> str:
    if found.recommendation is Recommendation.CHECK_PLACEMENT:
        return "It is doubtful where the model belongs in the map"
    if trial := found.trial:
        outcome = _TO_NATIVE[trial.change] if results.native else _TO_EXPERIMENT[trial.change].format(trial.against)
    elif not found.has_evidence:
        outcome = "is only the start, repaired"
    else:
        support = f"and is {_SUPPORT[found.quality]}" if found.quality else "with nothing to judge it by"
        outcome = f"lies {results.models[0].rmsd_to_start:.2f} Å from the start, {support}"
    if found.recommendation is Recommendation.CHECK_FAULTS:
        return f"Model 1 {outcome}; its geometry still has faults"
    if found.recommendation is Recommendation.DISTRUST and "supported" not in outcome:
        return f"Model 1 {outcome}, but is {'still far from right' if results.native else 'poorly supported'}"
    return f"Model 1 {outcome}"


def _key_figures(results: Results, found: Assessment) -> Iterator[tuple[str, str]]:
    """First those that the headline rests on. If they are many, a worse one and a better one are among those shown."""
    best = results.models[0]
    comparisons = list(found.trial.comparisons if found.trial else ())
    telling = {each.change: each for each in reversed(comparisons) if each.change != "same"}.values()
    shown = list(dict.fromkeys([*telling, *comparisons, *found.lesser]))[:_MOST_COMPARISONS]
    yield from ((str(each), each.name) for each in dict.fromkeys([*comparisons, *found.lesser]) if each in shown)
    yield f"{best.rmsd_to_start:.2f} Å", "moved, as Cα RMSD"
    if results.has_confidence:
        yield f"{best.mean_confidence:.0f}", "confidence, of 100"
    yield str(found.faults), found.faults.name


def _doubts(results: Results) -> list[str]:
    placement = results.placement.doubts() if results.placement else ()
    return list(dict.fromkeys([*filter(None, [results.caveat]), *placement, *results.warnings]))


def _outcomes(results: Results, found: Assessment) -> Iterator[str]:
    comparisons = [*(found.trial.comparisons if found.trial else ()), *found.lesser]
    if worse := [f"{each.name} ({each})" for each in comparisons if each.change == "worse"]:
        more = f"; and {len(worse) - _MOST_COMPARISONS} more" if len(worse) > _MOST_COMPARISONS else ""
        yield f"Worse than in the start: {'; '.join(worse[:_MOST_COMPARISONS])}{more}."
    if (native := results.native) and native.top5.gdt_ts >= native.top1.gdt_ts + 0.5:
        yield f"Of the models, number {native.top5_rank} is closest to the native, at GDT_TS {native.top5.gdt_ts:.1f}."
    if results.data and all(each.role == "fit" for each in results.data):
        yield "No data were held out. Agreement with data that were fitted is no test of a model."
    for fit in results.data:
        if fit.unmet:
            yield f"Model 1 does not meet {len(fit.unmet)} of the {fit.count} cross-links in {fit.file}."
    residues, movement = results.start.residues, np.array(results.models[0].movement)
    most = f"The furthest is {residues[movement.argmax()]}, by {movement.max():.1f} Å."
    if (far := movement > _FAR).any():
        yield f"Moved by more than {_FAR:g} Å: {stretches(residues, far)}. {most}"
    else:
        yield f"No residue moved by more than {_FAR:g} Å. {most}"


def _in_map(results: Results) -> Iterator[str]:
    if results.placement:
        yield from results.placement.account()
    residues = results.map.residues if results.map else []
    if (poor := np.array([each.correlation < POOR_FIT for each in residues])).any():
        yield f"The map hardly supports {stretches([each.residue for each in residues], poor)}."


def _trust(results: Results, found: Assessment) -> Iterator[str]:
    if not results.has_confidence:
        return
    best = results.models[0]
    if (doubtful := np.array(best.confidence) < POOR_CONFIDENCE).any():
        yield f"Confidence is under {POOR_CONFIDENCE} at {stretches(results.start.residues, doubtful)}."
    for interface in best.interfaces:
        if interface.confidence < POOR_CONFIDENCE:
            partners = " and ".join(interface.between)
            yield f"How {partners} meet is in doubt: the confidence is {interface.confidence:.0f}."
    if found.quality == "good" and found.confidence != "good":
        yield "The native shows that model 1 is more accurate than its confidence suggests."
    elif found.confidence == "good" and found.quality != "good":
        yield "The native shows that model 1 is less accurate than its confidence suggests."
    if results.map and results.map.residues:
        yield "Confidence comes from each residue's fit to the map, and from any pLDDT and ensemble."
    elif results.ensemble.members:
        yield "Confidence comes from the predictions' pLDDT and agreement. It cannot see an error that they all share."
    else:
        yield "Confidence is the start's B-factor column, read as pLDDT. If the start is no prediction, ignore it."


def _first_advice(results: Results, found: Assessment) -> str:
    """Which structure to take."""
    best = results.models[0]
    column = " Its B-factor column holds the confidence." if results.has_confidence else ""
    match found.recommendation:
        case Recommendation.CHECK_PLACEMENT:
            return f"Do not rely on {best.file} yet. Check that the map holds this protein, and check its voxel size."
        case Recommendation.KEEP_START:
            assert found.trial
            return f"Keep the start: it agrees better with {found.trial.against} than {best.file} does."
        case Recommendation.CHECK_FAULTS:
            return f"Do not rely on {best.file} until you have looked at its faults. The start may be tangled."
        case Recommendation.DISTRUST:
            return f"Do not rely on {best.file}: much of it {'is' if results.native else 'may be'} wrong."
    if found.trial and found.trial.change == "mixed":
        return f"Compare {best.file} with the start, and take the one that is better by the measure that you need."
    if found.quality == "partial" and results.native:
        return f"Use {best.file} with care: parts of it still differ from the native.{column}"
    if found.quality == "partial":
        return f"Use {best.file}, but trust only the parts whose confidence is {GOOD_CONFIDENCE} or more.{column}"
    if found.recommendation is Recommendation.USE_WITH_CARE:
        if found.quality is None and not found.is_vouched_for:
            return f"Use {best.file}, but nothing here shows that it is more accurate than the start."
        return f"Use {best.file}, but mind the cautions above.{column}"
    return f"Use {best.file}.{column}"


def _further_advice(results: Results, found: Assessment) -> Iterator[str]:
    recommendation, placement = found.recommendation, results.placement
    if recommendation is Recommendation.CHECK_PLACEMENT:
        yield "If model 1 does lie in the right place, refine it in turn, to fit it there."
        return
    if placement and placement.rivals:
        yield "If you know which pose is right, dock the start that way and refine again."
    is_usable = recommendation in (Recommendation.USE, Recommendation.USE_WITH_CARE)
    if recommendation in (Recommendation.DISTRUST, Recommendation.CHECK_FAULTS):
        yield "Try another start, or give only an ensemble, from which one is then chosen."
    if (
        found.has_evidence
        and not (found.is_vouched_for or results.map)
        and len(results.ensemble.members) < _FEW_MEMBERS
    ):
        yield "More predictions, from other programs, may help. Add them with --ensemble."
    if not is_usable:
        return
    if len(results.models) > 1 and not results.native:
        yield "The other models are less likely alternatives."
    yield from _on_sampling(results, found)


def _on_sampling(results: Results, found: Assessment) -> Iterator[str]:
    if found.sampling == "longer":
        flag = "--budget" if results.settings.get("budget") else "--time"
        how = f"Repeat the refine command with a larger {flag} to extend the run."
        if results.native and found.quality == "good":
            yield f"The sampling has not settled, though model 1 is accurate already. {how}"
        else:
            yield f"Sampling longer is likely to help. {how}"
    elif found.sampling == "sure":
        yield "Sampling longer will not help: the prediction is surer than a force field."
    elif found.sampling == "enough":
        yield "There is little more to gain from sampling longer."
    if (drawn := results.room_temperature_ensemble) and results.sampling and not results.sampling.is_short:
        yield f"To see how the protein moves at {drawn.temperature:g} K, open {drawn.file}."
