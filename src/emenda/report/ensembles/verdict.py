"""An assessment of the agreement with data, in words."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from emenda.report.ensembles.assessment import (
    LARGE_CHI2,
    NOTABLE_SIGMAS,
    Assessment,
    Change,
    Direction,
    is_unreachable,
    ranked,
)
from emenda.report.ensembles.wording import (
    change_text,
    counted,
    data_set_name,
    measurement_name,
    percent,
    short,
    sigmas,
    some,
)
from emenda.report.page import Table, Verdict
from emenda.results.fit import DataSetFit, Observable

Level = Literal["good", "caution", "poor"]
LEVELS: tuple[Level, ...] = ("good", "caution", "poor")

_MOST_NAMED, _POOR_CHI2 = 3, 2
_FITS = {
    "better": "now fits the data better",
    "same": "fits the data no better than before",
    "worse": "fits the data worse than before",
}


def verdict_on_data(
    assessment: Assessment,
    subject: str,
    key_figures: Sequence[tuple[str, str]] = (),
    findings: Sequence[str] = (),
    advice: Sequence[str] = (),
    is_brief: bool = False,
) -> Verdict:
    """`subject` is what was corrected. The sequences are added to the data's own. A brief one names no data set."""
    sentence, level = _headline(assessment, subject)
    steps = [*_advice(assessment), *advice]
    return Verdict(
        headline=sentence,
        level="caution" if level == "good" and steps else level,
        findings=[*([] if is_brief else _on_data_sets(assessment)), *_on_the_worst(assessment), *findings],
        advice=steps,
        key_figures=[*_key_figures(assessment), *key_figures],
    )


def for_terminal(verdict: Verdict, tables: Sequence[Table], folder: Path) -> str:
    """The page's own verdict, so that the two cannot differ."""
    key_figures = [[f"  {meaning}:", value] for value, meaning in verdict.key_figures]
    paragraphs = [
        f"{verdict.headline}.\n{_aligned(key_figures)}",
        "\n".join(verdict.findings),
        *(_aligned([table.header, *table.rows]) for table in tables),
        "\n".join(f"- {step}" for step in verdict.advice),
        f"Report: {folder / 'report.html'}",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _headline(assessment: Assessment, subject: str) -> tuple[str, Level]:
    if assessment.has_few_frames:
        return f"The result rests on about {assessment.effective_frames:.0f} of {assessment.frames:,} frames", "poor"
    if assessment.has_collapsed:
        return "Fitting the data discards nearly all of the simulation", "poor"
    if far := assessment.far:
        lie = counted(len(far), "measurement lies", "measurements lie")
        return f"Do not use this {subject} yet: {lie} far from anything that was simulated", "poor"
    if assessment.is_unchanged:
        return _headline_if_unchanged(assessment)
    ending, level = _held_out_clause(assessment)
    sentence = f"The {subject} {_FITS[assessment.fitted.direction]}{ending}"
    if level != "poor" and assessment.largest_chi2 > LARGE_CHI2:
        return f"{sentence}. The misfit is still large", "caution"
    return sentence, level


def _headline_if_unchanged(assessment: Assessment) -> tuple[str, Level]:
    if assessment.fitted.after >= _POOR_CHI2:
        return "The simulation disagrees with the data, and reweighting cannot mend that", "poor"
    if assessment.largest_chi2 >= _POOR_CHI2:
        return "The simulation is nearly unchanged. It matches the fitted data, but not the held-out data", "caution"
    if missed := assessment.missed_sets:
        share = f"{len(missed)} of {len(assessment.fits)}"
        return f"The simulation is nearly unchanged, and disagrees with {share} data sets", "caution"
    return "The simulation agrees with the data, and is nearly unchanged", "good"


def _held_out_clause(assessment: Assessment) -> tuple[str, Level]:
    held_out, fits_better = assessment.held_out, assessment.fitted.direction == "better"
    but = "but" if fits_better else "and"
    if held_out is None:
        return f", {but} no held-out data have tested it", "caution"
    if held_out.direction == "worse" and held_out.is_within_errors:
        return f", {but} predicts held-out data worse, though still within their errors", "caution"
    if held_out.direction == "worse":
        return f", {but} predicts held-out data worse", "poor"
    better, worse = (len(assessment.held_out_sets(direction)) for direction in ("better", "worse"))
    sets = len(assessment.sets("validate"))
    if held_out.direction == "better" and worse:
        return f". It predicts held-out data better overall, but worse in {worse} of {sets} sets", "caution"
    if held_out.direction == "same" and (better or worse):
        counts = " and ".join(f"{word} in {count}" for word, count in (("better", better), ("worse", worse)) if count)
        return f". It predicts held-out data no better overall, but {counts} of {sets} sets", "caution"
    if held_out.direction == "same":
        return f", {but} predicts held-out data no better", "caution"
    if fits_better:
        return ", and predicts held-out data better too", "good"
    return ", but predicts held-out data better", "caution"


def _key_figures(assessment: Assessment) -> list[tuple[str, str]]:
    changes = {"fitted data": assessment.fitted, "held-out data": assessment.held_out}
    return [
        *((change_text(each.before, each.after), f"χ² of {name}") for name, each in changes.items() if each),
        (percent(assessment.kept), "of the simulation kept"),
    ]


def _on_data_sets(assessment: Assessment) -> list[str]:
    lines = []
    if assessment.held_out and len(assessment.sets("validate")) > 1:
        if assessment.held_out.direction != "better":
            lines.append(_changed_sets(assessment, "better"))
        lines.append(_changed_sets(assessment, "worse"))
    if (missed := assessment.missed_sets) and len(assessment.fits) > 1:
        misfits = [f"{data_set_name(each)} {short(each.reweighted.chi2, '.2f')}" for each in missed]
        lines.append(f"Data sets whose χ² is still over {LARGE_CHI2}: {some(misfits, _MOST_NAMED)}.")
    return list(filter(None, lines))


def _on_the_worst(assessment: Assessment) -> list[str]:
    lines = []
    for name, rows in (("fitted", assessment.ranked("fit")), ("held-out", assessment.ranked("validate"))):
        if notable := [_deviation(row) for row in rows[:_MOST_NAMED] if abs(row.deviation) >= NOTABLE_SIGMAS]:
            lines.append(f"The worst predictions of {name} data: {', '.join(notable)}.")
        elif rows and rows[0].deviation:
            lines.append(f"All {name} data are predicted within {NOTABLE_SIGMAS}σ. The worst is {_deviation(rows[0])}.")
    return lines


def _changed_sets(assessment: Assessment, direction: Direction) -> str:
    sets = assessment.held_out_sets(direction)
    changes = [f"{data_set_name(each)} {change_text(each.prior.chi2, each.reweighted.chi2)}" for each in sets]
    comfort = ", though still within their errors" if direction == "worse" and _are_within_errors(sets) else ""
    return f"Held-out sets whose χ² got {direction}{comfort}: {some(changes, _MOST_NAMED)}." if sets else ""


def _are_within_errors(sets: Sequence[DataSetFit]) -> bool:
    return all(Change.of([each]).is_within_errors for each in sets)


def _deviation(row: Observable) -> str:
    side = "high" if row.deviation > 0 else "low"
    reach = ", out of reach" if is_unreachable(row) else ""
    return f"{measurement_name(row)} ({sigmas(row.deviation)} too {side}{reach})"


def _advice(assessment: Assessment) -> list[str]:
    steps, held_out = [], assessment.held_out
    if unreachable := assessment.far or assessment.unreachable:
        names = [measurement_name(row) for row in ranked(unreachable)]
        steps.append(
            f"Check the numbering, units and forward model of {some(names, _MOST_NAMED)}, which no weights can match. "
            "If those are right, the simulation misses a conformation."
        )
    elif assessment.has_outliers or assessment.missed_sets or assessment.largest_chi2 >= _POOR_CHI2:
        steps.append(
            "Check the worst measurements, and whether their errors allow for the forward model's own. If so, the "
            "simulation is further from experiment than reweighting can mend."
        )
    if assessment.far:
        steps.append("Until then, leave out what cannot be matched. It pulls the weights to the simulation's edge.")
    if assessment.has_collapsed:
        steps.append("The result rests on few frames. Sample more where the weight now lies, or raise --theta.")
    if held_out is None:
        if not assessment.is_unchanged:
            steps.append("Hold some data out with --validate, to test the correction.")
    elif held_out.direction == "worse":
        steps.append("The correction does not carry over to other data. Fit more kinds of data, or raise --theta.")
    elif not _are_within_errors(assessment.held_out_sets("worse")):
        steps.append("Do not rely on the correction for what the worsened sets measure. Consider fitting them too.")
    return steps


def _aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
