"""The report of `emenda refine`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from emenda.report.ensembles.wording import counted
from emenda.report.page import Block, Page, Plot, Section, Table
from emenda.report.paths import without_folders
from emenda.report.refine import figures
from emenda.report.refine.experiments import data_blocks, map_blocks
from emenda.report.refine.residues import Residues
from emenda.report.refine.terms import TERMS
from emenda.report.refine.verdict import verdict
from emenda.report.refine.viewer import viewer
from emenda.results.refinement import Results
from emenda.units import format_time

_MEASURES = {
    "gdt_ts": ("GDT_TS", ".1f"),
    "gdt_ha": ("GDT_HA", ".1f"),
    "lddt": ("lDDT", ".3f"),
    "tm_score": ("TM-score", ".3f"),
    "dockq": ("DockQ", ".2f"),
    "rmsd": ("Cα RMSD (Å)", ".2f"),
    "ligand_rmsd": ("Ligand RMSD (Å)", ".1f"),
}


def write_report(folder: Path, results: Results) -> Path:
    """Write report.html in `folder`, which holds the structures that `results` name."""
    make_page(folder, results).write(folder / "report.html")
    return folder / "report.html"


def make_page(folder: Path, results: Results) -> Page:
    results = Results(**without_folders(results.model_dump()))
    residues = Residues.read(folder, results)
    blocks: dict[str, Iterator[Block]] = {
        "The models" if results.models else "The start": _models(folder, residues),
        "Ligands and interfaces": _parts(residues),
        "Against the native": _native(results),
        "Fit to the map": map_blocks(residues),
        "Agreement with the measurements": data_blocks(results.data),
        "Geometry": _geometry(results),
        "The ensemble and its restraint": _evidence(results),
        "Sampling": _sampling(results),
        "Selection": _selection(results),
        "Inputs": _inputs(results),
    }
    sections = [Section(title, content) for title, parts in blocks.items() if (content := list(parts))]
    start = results.start
    subtitle = f"{start.file} · {residues.polymer_count:,} residues · protocol {results.protocol}"
    return Page(f"Refinement of {Path(start.file).name}", subtitle, verdict(results), sections, TERMS)


def _models(folder: Path, residues: Residues) -> Iterator[Block]:
    yield viewer(folder, residues)
    if not (results := residues.results).models:
        return
    caption = "How far each residue moved from the start" + (", and its confidence." if results.has_confidence else ".")
    caption += " Point at the plot to find a residue in the 3D view, and click to go there."
    figure = figures.per_residue(residues)
    if figure.axes[0].get_yscale() != "linear":
        caption += " The axis of movement is compressed toward its top."
    yield Plot(figure, "residues", caption)
    yield _model_table(results)


def _model_table(results: Results) -> Table:
    models, caption = results.models, "The score is that of a statistical potential."
    # The last cell of each is the start's.
    columns = {
        "File": [*(each.file for each in models), "start"],
        "How it was made": [*(each.origin for each in models), "as given"],
    }
    if len(models) > 1:
        columns["Differs from model 1"] = [*(each.difference for each in models), ""]
        caption = f"Models are numbered by all the evidence for them, and are not sorted by score. {caption}"
    columns["Moved, as Cα RMSD (Å)"] = [*(f"{each.rmsd_to_start:.2f}" for each in models), ""]
    if results.has_confidence:
        columns["Confidence"] = [*(f"{each.mean_confidence:.0f}" for each in models), ""]
    columns["Score"] = [_cell(goap, ",.0f") for goap in [*(each.goap for each in models), results.start.goap]]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _parts(residues: Residues) -> Iterator[Table]:
    if not residues.results.models:
        return
    if residues.ligands:
        columns = {"Moved (Å)": (residues.movement[0], ".2f"), "Confidence": (residues.confidence[0], ".0f")}
        if (fit := residues.map_fit) is not None:
            columns |= {"Correlation with the map": (fit[0], ".2f"), "Q-score": (fit[1], ".2f")}
        rows = [
            [residues.labels[at], *(_cell(values[at], style) for values, style in columns.values())]
            for at in residues.ligands
        ]
        yield Table(["Ligand or ion", *columns], rows, "In model 1. The 3D view has a menu that goes to each.")
    if interfaces := residues.results.models[0].interfaces:
        ranked = sorted(interfaces, key=lambda each: each.confidence)
        rows = [[" and ".join(each.between), f"{each.confidence:.0f}"] for each in ranked]
        yield Table(["Interface", "Confidence"], rows, "Where the parts of model 1 meet, least sure first.")


def _native(results: Results) -> Iterator[Table]:
    if native := results.native:
        measures = {key: each for key, each in _MEASURES.items() if getattr(native.initial, key) is not None}
        rows = [
            [name, *(_cell(getattr(scores, key), style) for key, (_, style) in measures.items())]
            for name, scores in results.accuracies().items()
        ]
        caption = (
            f"Higher is better, but for RMSD. The native, {native.file}, had no part in making or ranking the models."
        )
        yield Table(["", *(name for name, _ in measures.values())], rows, caption)


def _cell(value: float | None, style: str) -> str:
    return "–" if value is None or np.isnan(value) else format(value, style)


def _geometry(results: Results) -> Iterator[Table]:
    rules = list(results.start.geometry_faults)
    named = {"start, as given": results.start.geometry_faults}
    named |= {model.file: model.geometry_faults for model in results.models}
    rows = [[name, *(faults[rule] for rule in rules)] for name, faults in named.items()]
    caption = "A clash is two non-bonded heavy atoms within 2.3 Å. A bad bond is over 0.08 Å from its ideal length."
    yield Table(["", *(rule.replace("_", " ").capitalize() for rule in rules)], rows, caption)


def _evidence(results: Results) -> Iterator[Block]:
    members, left_out = results.ensemble.members, results.ensemble.left_out
    if not (members or left_out or results.restraint.contact_count):
        return
    restraint = results.restraint
    yield f"The ensemble has {counted(len(members), 'member')}." if members else "There is no ensemble."
    if restraint.contact_count:
        yield f"The restraint is the {restraint.kind}, with {restraint.contact_count:,} contacts."
    members = sorted(members, key=lambda member: -member.weight)
    if len({member.weight for member in members}) > 1:
        own = results.start.weight
        caption = "The members that count most." + (f" The start itself has {own:.0%} of the weight." if own else "")
        yield Plot(figures.weights(members), "weights", caption)
    if restraint.examples:
        caption = (
            "Some contacts: their distances in the ensemble, and how strongly the restraint favours each distance."
        )
        reference = "model 1" if results.protocol == "quick" else "before sampling"
        yield Plot(figures.contacts(restraint.examples, reference), "contacts", caption)
    if members:
        rows = [[member.name, f"{member.weight:.2%}", f"{member.coverage:.0%}"] for member in members]
        yield Table(["Member", "Weight", "Residues covered"], rows, "All members, heaviest first", folded=True)
    if left_out:
        yield Table(["File", "Why"], list(left_out.items()), f"{len(left_out):,} left out", folded=True)


def _sampling(results: Results) -> Iterator[Block]:
    if not (sampling := results.sampling):
        return
    exchanges = sampling.exchanges
    facts = {
        "Copies": sampling.copies,
        "Time for each copy": format_time(sampling.time_per_copy_ps),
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
            f"Clusters are numbered by {'how much the data favour them' if results.data else 'their mean scores'}, "
            "but very small ones come last. The averages of the first few are among the models."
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
