"""`emenda refine`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from emenda.cli.output import print_comparisons, print_table
from emenda.workflows.refine.settings import RefineSettings

if TYPE_CHECKING:
    from emenda.workflows.refine.results import Refinement


def command(start: Path | None = None, *, settings: Annotated[RefineSettings, Parameter(name="*")]) -> None:
    """Refine a predicted protein structure, with the help of other predictions of it.

    Parameters
    ----------
    start
        The model to refine: PDB, mmCIF or CASP TS. A folder or archive is the ensemble, from which one is chosen.
    """
    from emenda.workflows.refine.run import run_refinement

    print_refinement(run_refinement(start, settings))


def print_refinement(refinement: "Refinement") -> None:
    from emenda.report.refine.verdict import verdict

    results, rows = refinement.results, []
    for path, model in zip(refinement.models, results.models, strict=True):
        confidence = f"{model.mean_confidence:.0f}" if results.has_confidence else "unknown"
        rows.append([str(path), f"{model.goap:.0f}", f"{model.rmsd_to_start:.2f}", confidence])
    print_table(["model", "score", "moved/Å", "confidence"], rows)
    for rank, model in enumerate(results.models[1:], 2):
        print(f"Model {rank} differs {model.difference}.")
    if fit := results.map:
        print(f"\nCorrelation with the map: {fit.correlation_before:.2f} → {fit.correlation_after:.2f}")
        print(f"Q-score: {fit.q_score_before:.2f} → {fit.q_score_after:.2f}")
        if fit.half_maps:
            print(fit.half_maps.account())
    for row in results.data:
        change = f"{row.before:{row.style}} → {row.after:{row.style}}"
        print(f"{row.file}, {row.count} {row.kind} ({row.role}): {row.measure} {change}")
        if row.unmet:
            print(f"  Too long in model 1, and perhaps false: {row.unmet_in_words}")
    if accuracies := results.accuracies():
        print()
        print_comparisons("", [(name, dict(each)) for name, each in accuracies.items()])
    found = verdict(results)
    print(f"\n{found.headline}.")
    for step in found.advice:
        print(f"- {step}")
    print(f"\nReport: {refinement.folder / 'report.html'}")
