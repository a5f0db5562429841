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
    results, rows = refinement.results, []
    for path, model in zip(refinement.models, results.models, strict=True):
        confidence = f"{model.mean_confidence:.0f}" if results.has_confidence else "unknown"
        rows.append([str(path), f"{model.goap:.0f}", f"{model.rmsd_to_start:.2f}", confidence])
    print_table(["model", "score", "moved/Å", "confidence"], rows)
    for rank, model in enumerate(results.models[1:], 2):
        print(f"Model {rank} differs {model.difference}.")
    if fit := results.map:
        print(f"\nCorrelation with the map: {fit.correlation_before:.3f} → {fit.correlation_after:.3f}")
        print(f"Q-score: {fit.q_score_before:.3f} → {fit.q_score_after:.3f}")
        if fit.half_maps:
            print(fit.half_maps.account())
    for row in results.data:
        print(f"{row.file}, {row.count} {row.kind} ({row.role}): {row.measure} {row.before:.3g} → {row.after:.3g}")
        if row.unmet:
            print(f"  Too long in model 1, and perhaps false: {row.unmet_in_words}")
    if native := results.native:
        scored = {
            "initial": native.initial,
            "best sampled": native.best_sampled,
            "Top-1": native.top1,
            f"Top-5 (rank {native.top5_rank})": native.top5,
        }
        print()
        print_comparisons("", [(name, dict(each)) for name, each in scored.items()])
    print(f"\nReport: {refinement.folder / 'report.html'}")
