"""The sections on how a refinement's models agree with a map and with measurements."""

from collections.abc import Iterator

from emenda.report.page import Block, Plot, Table
from emenda.report.refine import figures
from emenda.report.refine.assessment import compared, data_name
from emenda.report.refine.residues import Residues
from emenda.results.refinement import DataFit

_MOST_PANELS, _MOST_MISSES = 12, 15


def map_blocks(residues: Residues) -> Iterator[Block]:
    if not (fit := residues.results.map):
        return
    rows = [["correlation", f"{fit.correlation_before:.2f}", f"{fit.correlation_after:.2f}"]]
    if fit.q_score_before is not None:
        rows.append(["Q-score", f"{fit.q_score_before:.2f}", f"{fit.q_score_after:.2f}"])
    caption = f"Agreement with {fit.file}, at {fit.resolution:g} Å: higher is better. The start is as it was placed."
    yield Table(["", "Start", "Model 1"], rows, caption)
    if fit.half_maps:
        yield fit.half_maps.account()
    if fit.residues:
        worst = sorted(fit.residues, key=lambda each: each.correlation)
        rows = [[each.residue, f"{each.correlation:.2f}", f"{each.q_score:.2f}"] for each in worst]
        yield Table(["Residue", "Correlation", "Q-score"], rows, "The fit of each residue, worst first", folded=True)


def data_blocks(data: list[DataFit]) -> Iterator[Block]:
    if not data:
        return
    rows = []
    for each in data:
        before, after = (format(value, each.style) for value in (each.before, each.after))
        change = compared(each, data).change
        rows.append([each.title, each.file, each.count, each.measure_in_words, before, after, change])
    caption = "Lower is better. Only held-out data are a test of the models."
    yield Table(["Data", "File", "Values", "Measure", "Start", "Model 1", "Change"], rows, caption)
    if unmet := [each.unmet_in_words for each in data if each.unmet]:
        yield f"Too long in model 1, and perhaps false: {', '.join(unmet)}."
    if detailed := [each for each in data if each.points]:
        caption = "What the start and model 1 predict, beside what was measured."
        if any(each.points and each.points.bound for each in detailed):
            caption += " Where a measurement is only a limit, any point on the allowed side of the line agrees."
        if len(detailed) > _MOST_PANELS:
            caption += f" Only the first {_MOST_PANELS} data sets are drawn."
        yield Plot(figures.agreement(detailed[:_MOST_PANELS]), "data", caption)
    misses = [(miss, each) for each in data for miss in each.misses]
    rows = [
        [miss.label, data_name(each, data), f"{miss.measured:.3g}", f"{miss.predicted:.3g}", f"{miss.deviation:.1f}"]
        for miss, each in sorted(misses, key=lambda pair: -pair[0].deviation)[:_MOST_MISSES]
    ]
    if rows:
        caption = "The measurements that model 1 misses most, worst first. Check how they were assigned."
        yield Table(["Measurement", "Data", "Measured", "Model 1", "Miss, in errors"], rows, caption)
