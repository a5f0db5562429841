"""What a finished refinement's numbers amount to. The page and the terminal both take their words from this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePath
from typing import Literal

import numpy as np

from emenda.results.refinement import DataFit, Model, NativeComparison, Results

GOOD_CONFIDENCE, POOR_CONFIDENCE = 70, 50
_GOOD_GDT, _POOR_GDT = 80, 50
_DOUBTFUL_SHARE = 0.2  # of the residues, as in loose ends and loops
_SAME_MISFIT = 0.05  # as a share of the start's

Change = Literal["better", "same", "worse", "mixed"]
Quality = Literal["good", "partial", "poor"]


@dataclass(frozen=True)
class Comparison:
    """One measure, of the start and of model 1. It is judged by its values as they are shown."""

    name: str
    before: float
    after: float
    style: str
    """The format of a value."""
    least_gain: float
    """The smallest change that counts as an improvement. It is negative if lower is better."""

    @property
    def change(self) -> Change:
        before, after = (float(format(value, self.style)) for value in (self.before, self.after))
        gain = round((after - before) / self.least_gain, 6)
        return "better" if gain >= 1 else "worse" if gain <= -1 else "same"

    def __str__(self) -> str:
        return f"{self.before:{self.style}} → {self.after:{self.style}}"


@dataclass(frozen=True)
class Trial:
    """The start and model 1, set against one sort of outside evidence."""

    against: str
    """Words such as "the map"."""
    comparisons: Sequence[Comparison]
    is_fair: bool = True
    """False for data that were fitted."""

    @property
    def change(self) -> Change:
        changes = {each.change for each in self.comparisons} - {"same"}
        return "mixed" if len(changes) > 1 else changes.pop() if changes else "same"


class Recommendation(Enum):
    """What to do with model 1. There is only ever one, and of those that apply it is the first here."""

    CHECK_PLACEMENT = auto()
    KEEP_START = auto()
    CHECK_FAULTS = auto()
    DISTRUST = auto()
    USE_WITH_CARE = auto()
    USE = auto()


@dataclass(frozen=True)
class Assessment:
    recommendation: Recommendation
    trial: Trial | None
    """The fairest test that there is: the native; or else the map and held-out data; or else the fitted data."""
    lesser: Sequence[Comparison]
    """The experiments that are no part of `trial`."""
    quality: Quality | None
    """By the native if there is one, or else by the confidence."""
    confidence: Quality | None
    is_vouched_for: bool
    """Whether its quality is good or, where that is unknown, whether it beats the start in a fair trial."""
    faults: Comparison
    has_evidence: bool
    """Whether anything but a repair can have moved the start."""
    sampling: Literal["longer", "sure", "enough"] | None
    """In water: whether to sample longer, or else why not."""


def assess(results: Results) -> Assessment:
    best = results.models[0]
    trial, lesser = _trials(results)
    confidence = _confidence(best) if results.has_confidence else None
    quality = _accuracy(results.native) if results.native else confidence
    before, after = (sum(each.geometry_faults.values()) for each in (results.start, best))
    faults = Comparison("faults of geometry", before, after, ".0f", -1)
    has_evidence = bool(results.ensemble.members or results.map or results.data or results.sampling)
    change = trial.change if trial else "same"
    is_vouched_for = quality == "good" if quality else bool(trial and trial.is_fair and change == "better")
    has_doubts = (
        not is_vouched_for
        or change == "mixed"
        or any(each.confidence < POOR_CONFIDENCE for each in best.interfaces)
        or any(each.change == "worse" for each in lesser)
        or bool(results.warnings or (results.placement and results.placement.rivals))
        or not has_evidence
    )
    applies = {
        Recommendation.CHECK_PLACEMENT: results.placement is not None and not results.placement.is_clear,
        Recommendation.KEEP_START: change == "worse",
        Recommendation.CHECK_FAULTS: faults.after > 0,
        Recommendation.DISTRUST: quality == "poor",
        Recommendation.USE_WITH_CARE: has_doubts,
        Recommendation.USE: True,
    }
    recommendation = next(each for each in Recommendation if applies[each])
    return Assessment(
        recommendation, trial, lesser, quality, confidence, is_vouched_for, faults, has_evidence, _sampling(results)
    )


def data_name(fit: DataFit, data: Sequence[DataFit]) -> str:
    """With its file, if that is needed to tell it from the rest of `data`."""
    is_alone = sum(each.title == fit.title for each in data) == 1
    return fit.title if is_alone else f"{fit.title} in {PurePath(fit.file).name}"


def compared(fit: DataFit, data: Sequence[DataFit]) -> Comparison:
    name = f"{fit.measure_in_words}, {data_name(fit, data)}"
    least = 1 if fit.measure == "unmet" else max(_SAME_MISFIT * fit.before, 1e-3)
    return Comparison(name, fit.before, fit.after, fit.style, -least)


def _trials(results: Results) -> tuple[Trial | None, list[Comparison]]:
    in_map = []
    if fit := results.map:
        in_map = [Comparison("correlation with the map", fit.correlation_before, fit.correlation_after, ".2f", 0.01)]
    held_out = [compared(each, results.data) for each in results.data if each.role == "validate"]
    fitted = [compared(each, results.data) for each in results.data if each.role == "fit"]
    if results.native:
        return Trial("the native", list(_with_native(results.native))), [*in_map, *held_out, *fitted]
    if in_map or held_out:
        names = [name for name, found in (("the map", in_map), ("the held-out data", held_out)) if found]
        return Trial(" and ".join(names), [*in_map, *held_out]), fitted
    return Trial("the data", fitted, is_fair=False) if fitted else None, []


def _with_native(native: NativeComparison) -> Iterator[Comparison]:
    """Of the fold, of how chains meet, and of the ligands' poses."""
    start, model = native.initial, native.top1
    yield Comparison("GDT_TS against the native", start.gdt_ts, model.gdt_ts, ".1f", 0.5)
    if start.dockq is not None and model.dockq is not None:
        yield Comparison("DockQ against the native", start.dockq, model.dockq, ".2f", 0.03)
    if start.ligand_rmsd is not None and model.ligand_rmsd is not None:
        yield Comparison("ligand RMSD, in Å", start.ligand_rmsd, model.ligand_rmsd, ".1f", -0.5)


def _accuracy(native: NativeComparison) -> Quality:
    """DockQ's limits are CAPRI's for a medium and an acceptable model, and 2 Å is the usual one for a ligand."""
    model = native.top1
    dockq, ligand_rmsd = 1 if model.dockq is None else model.dockq, model.ligand_rmsd or 0
    if model.gdt_ts < _POOR_GDT or dockq < 0.23:
        return "poor"
    return "good" if model.gdt_ts >= _GOOD_GDT and dockq >= 0.49 and ligand_rmsd <= 2 else "partial"


def _confidence(model: Model) -> Quality:
    """A good mean can hide a doubtful domain, or a ligand in the wrong place."""
    if round(model.mean_confidence) < POOR_CONFIDENCE:
        return "poor"
    most_are_good = min(np.quantile(model.confidence, _DOUBTFUL_SHARE), model.mean_confidence) >= GOOD_CONFIDENCE
    parts_meet = all(each.confidence >= POOR_CONFIDENCE for each in model.interfaces)
    return "good" if most_are_good and parts_meet else "partial"


def _sampling(results: Results) -> Literal["longer", "sure", "enough"] | None:
    if results.sampling is None:
        return None
    blend = results.selection and results.selection.blend
    if blend and blend.is_sure:
        return "sure"
    return "longer" if results.sampling.is_short or (blend and blend.longer_helps) else "enough"
