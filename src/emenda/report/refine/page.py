"""The report of `emenda refine`."""

from collections.abc import Iterator
from pathlib import Path

from emenda.report.page import Block, Page, Plot, Section, Table
from emenda.report.paths import without_folders
from emenda.report.refine import figures
from emenda.report.refine.verdict import verdict
from emenda.report.refine.viewer import viewer
from emenda.results.maps import MapFit
from emenda.results.refinement import Results
from emenda.units import format_time

_MEASURES = {
    "gdt_ts": ("GDT_TS", ".1f"),
    "gdt_ha": ("GDT_HA", ".1f"),
    "rmsd": ("Cα RMSD (Å)", ".2f"),
    "lddt": ("lDDT", ".3f"),
    "tm_score": ("TM-score", ".3f"),
}


def write_report(folder: Path, results: Results) -> Path:
    """Write report.html in `folder`, which holds the structures that `results` name."""
    make_page(folder, results).write(folder / "report.html")
    return folder / "report.html"


def make_page(folder: Path, results: Results) -> Page:
    results = Results(**without_folders(results.model_dump()))
    blocks: dict[str, Iterator[Block]] = {
        "The models" if results.models else "The start": _models(folder, results),
        "Against the native": _native(results),
        "Agreement with experiment": _experiment(results),
        "Geometry": _geometry(results),
        "The ensemble and its restraint": _evidence(results),
        "Sampling": _sampling(results),
        "Selection": _selection(results),
        "Inputs": _inputs(results),
    }
    sections = [Section(title, content) for title, parts in blocks.items() if (content := list(parts))]
    start = results.start
    subtitle = f"{start.file} · {len(start.residues):,} residues · protocol {results.protocol}"
    return Page(f"Refinement of {Path(start.file).name}", subtitle, verdict(results), sections)


def _models(folder: Path, results: Results) -> Iterator[Block]:
    yield viewer(folder, results)
    if not results.models:
        return
    confident = results.has_confidence
    caption = "How far each Cα moved from the start"
    caption += ", and its confidence: an estimate of its lDDT." if confident else "."
    yield Plot(figures.per_residue(results.start.residues, results.models, confident), "residues", caption)
    header = ["File", "Origin", "Differs from model 1", "Score", "Cα RMSD to the start (Å)", "Confidence"]
    rows = [["start", "as given", "", f"{results.start.goap:,.0f}", "", ""]]
    for model in results.models:
        confidence = f"{model.mean_confidence:.0f}" if confident else "unknown"
        figures_of = [f"{model.goap:,.0f}", f"{model.rmsd_to_start:.2f}", confidence]
        rows.append([model.file, model.origin, model.difference, *figures_of])
    caption = (
        "The most likely model is first. The score, of the statistical potential, is only one part of the evidence."
    )
    yield Table(header, rows, caption)
    if interfaces := results.models[0].interfaces:
        rows = [[" and ".join(each.between), f"{each.confidence:.0f}"] for each in interfaces]
        yield Table(["Interface", "Confidence"], rows, "Where the parts of model 1 meet.")


def _native(results: Results) -> Iterator[Table]:
    if native := results.native:
        scored = {"start": native.initial}
        for rank, scores in enumerate(native.models, 1):
            scored[f"model {rank} (the best)" if rank == native.top5_rank else f"model {rank}"] = scores
        scored["best sampled"] = native.best_sampled
        rows = [
            [name, *(format(getattr(scores, key), style) for key, (_, style) in _MEASURES.items())]
            for name, scores in scored.items()
        ]
        caption = f"{native.file} only scores the models. It had no part in making or ranking them."
        yield Table(["", *(name for name, _ in _MEASURES.values())], rows, caption)


def _experiment(results: Results) -> Iterator[Block]:
    if fit := results.map:
        yield from _map(fit)
    if results.data:
        rows = [
            [each.file, each.kind, each.role, each.count, each.measure, f"{each.before:.3g}", f"{each.after:.3g}"]
            for each in results.data
        ]
        header = ["File", "Kind", "Role", "Values", "Measure", "Start", "Model 1"]
        caption = "Lower is better. Only data that were not fitted are a test of the models."
        if unmet := [each.unmet_in_words for each in results.data if each.unmet]:
            caption += f" Too long in model 1, and perhaps false: {', '.join(unmet)}."
        yield Table(header, rows, caption)


def _map(fit: MapFit) -> Iterator[Block]:
    rows = [["correlation", f"{fit.correlation_before:.3f}", f"{fit.correlation_after:.3f}"]]
    if fit.residues:
        rows.append(["Q-score", f"{fit.q_score_before:.3f}", f"{fit.q_score_after:.3f}"])
    caption = f"Agreement with {fit.file}, at {fit.resolution:g} Å: higher is better. The start is as it was placed."
    yield Table(["", "Start", "Model 1"], rows, caption)
    if fit.half_maps:
        yield fit.half_maps.account()
    if fit.residues:
        yield Plot(figures.map_fit(fit.residues), "map_fit", "How well each residue of model 1 fits the map.")
        rows = [[each.residue, f"{each.correlation:.2f}", f"{each.q_score:.2f}"] for each in fit.residues]
        yield Table(["Residue", "Correlation", "Q-score"], rows, "The fit of each residue", folded=True)


def _geometry(results: Results) -> Iterator[Table]:
    rules = list(results.start.geometry_faults)
    named = {"start, as given": results.start.geometry_faults}
    named |= {model.file: model.geometry_faults for model in results.models}
    rows = [[name, *(faults[rule] for rule in rules)] for name, faults in named.items()]
    caption = "A clash is two non-bonded heavy atoms within 2.3 Å. A bad bond is over 0.08 Å from its ideal length."
    yield Table(["", *(rule.replace("_", " ").capitalize() for rule in rules)], rows, caption)


def _evidence(results: Results) -> Iterator[Block]:
    members, left_out = results.ensemble.members, results.ensemble.left_out
    restraint = results.restraint
    yield (
        f"The ensemble has {len(members):,} members. " if members else "There is no ensemble. "
    ) + f"The restraint is the {restraint.kind}, with {restraint.contact_count:,} contacts."
    members = sorted(members, key=lambda member: -member.weight)
    if len({member.weight for member in members}) > 1:
        own = results.start.weight
        caption = "The members that count most." + (f" The start itself has {own:.0%} of the weight." if own else "")
        yield Plot(figures.weights(members), "weights", caption)
    if restraint.examples:
        caption = "Some contacts: their distances in the ensemble, and the depth of the restraint at each distance."
        yield Plot(figures.contacts(restraint.examples), "contacts", caption)
    if members:
        rows = [[member.name, f"{member.weight:.2%}", f"{member.coverage:.0%}"] for member in members]
        yield Table(["Member", "Weight", "Residues covered"], rows, f"All {len(rows):,} members", folded=True)
    if left_out:
        yield Table(["File", "Why"], list(left_out.items()), f"{len(left_out):,} left out", folded=True)


def _sampling(results: Results) -> Iterator[Block]:
    if not (sampling := results.sampling):
        return
    exchanges = sampling.exchanges
    facts = {
        "Copies": sampling.copies,
        "Time for each": format_time(sampling.time_per_copy_ps),
        "Atoms": f"{sampling.atoms:,}",
        "ns/day, all copies": f"{sampling.ns_per_day:,.1f}",
        "Crossings of the range": sampling.crossings,
        "Exchanges made": f"{exchanges.made} of {exchanges.tried}",
    }
    yield Table(list(facts), [list(facts.values())])
    if drawn := results.room_temperature_ensemble:
        yield (
            f"{drawn.file} holds frames drawn by their weights at {drawn.temperature:g} K. "
            f"The weights make {drawn.frames:,} frames count as {drawn.effective_size:,.0f}, "
            "or as fewer if they are correlated."
        )
    if sampling.frames:
        caption = "Each copy's temperature. Marks show where it took over another copy's window."
        yield Plot(figures.walks(sampling), "walks", caption)
        caption = "Where each window spent its time. In a long enough run, the bars follow the target."
        yield Plot(figures.temperatures(sampling), "temperatures", caption)


def _selection(results: Results) -> Iterator[Plot]:
    if selection := results.selection:
        caption = (
            f"{selection.frames_used:,} frames, up to {selection.hottest_frame_used:.0f} K, were clustered. "
            "Clusters are ranked by their mean scores, and the averages of the best are among the models."
        )
        yield Plot(figures.clusters(selection.clusters), "clusters", caption)


def _inputs(results: Results) -> Iterator[Block]:
    if notes := results.notes:
        folded = len(notes) > 10
        yield Table(["What was done to them"], [[line] for line in notes], "Notes" if folded else "", folded)
    settings = [
        ["--" + name.replace("_", "-"), " ".join(map(str, value)) if isinstance(value, list) else value]
        for name, value in results.settings.items()
        if value not in (None, [])
    ]
    settings += [[f"SHA-256 of the {name}", digest] for name, digest in results.input_sha256.items() if digest]
    settings += [[f"version of {name}", version] for name, version in results.versions.items()]
    yield Table(["Setting", "Value"], settings, "Settings and versions", folded=True)
