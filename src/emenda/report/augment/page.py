"""The report of `emenda augment`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from emenda.report.augment import figures
from emenda.report.augment.assessment import ModelAssessment
from emenda.report.augment.terms import TERMS
from emenda.report.augment.verdict import (
    NAMES,
    assess,
    kinetics,
    markovianity,
    metastable_count,
    named,
    rough_time,
    verdict,
)
from emenda.report.ensembles import sections
from emenda.report.ensembles.measured import MOST_PANELS, agreement_figure, dispersion_panel
from emenda.report.ensembles.wording import counted, interval_text, percent, some
from emenda.report.page import Block, Page, Plot, Section, Table
from emenda.report.viewer import Colouring, Molecule, Viewer
from emenda.results.augmentation import Both, Details, Summary
from emenda.results.fit import DETAILS, Interval


def write_report(folder: Path) -> Path:
    """Make report.html from the results stored in `folder`."""
    build_page(folder).write(folder / "report.html")
    return folder / "report.html"


def build_page(folder: Path) -> Page:
    summary = Summary.in_folder(folder)
    models, parts = assess(summary, Details.read(folder / DETAILS)), list(_comparison(summary))
    for model in models:
        name = model.simulation.name
        own = {
            "Agreement with experiment": [*sections.agreement(model.data, NAMES), *_dispersion(model)],
            "The worst measurements": sections.worst_measurements(model.data, NAMES),
            "Metastable states": _states(model, folder / name),
            "Kinetics": _kinetics(model),
            "Is the model Markovian?": _markovianity(model),
            "The correction": _correction(model),
        }
        parts += [_section(name, title, blocks) for title, blocks in own.items()]
    parts.append(Section("Inputs", list(sections.inputs(summary))))
    subtitle = (
        f"{folder.resolve().name} · Arrows go from the MSM, your simulation alone, to the AMM, corrected by the data. "
        "Ranges are 95% intervals."
    )
    return Page("Augmented Markov model", subtitle, verdict(summary, models), parts, TERMS)


def _section(simulation: str, title: str, blocks: Iterable[Block]) -> Section:
    """The figures of a named simulation have its name before their own."""
    prefix = f"{simulation}_" if simulation else ""
    renamed = [replace(each, name=prefix + each.name) if isinstance(each, Plot) else each for each in blocks]
    return Section(named(simulation, title), renamed)


def _comparison(summary: Summary) -> Iterator[Section]:
    rows = [
        [
            " and ".join(pair.simulations),
            pair.shared_states,
            " and ".join(f"{share:.0%}" for share in pair.shared_population),
            *_intervals(pair.jensen_shannon, "{:.3f}".format),
        ]
        for pair in summary.comparisons
    ]
    if rows:
        header = ["Simulations", "Shared states", "Population in them", "MSMs", "AMMs"]
        caption = "The last two columns are the Jensen-Shannon divergence over the shared states: lower is more alike."
        yield Section("The simulations compared", [Table(header, rows, caption)])


def _dispersion(model: ModelAssessment) -> Iterator[Plot]:
    if not (curves := model.details.curves):
        return
    rows = model.details.observables
    drawn = [dispersion_panel([rows[index] for index in each.rows], each.fields) for each in curves[:MOST_PANELS]]
    before, after = (
        " to ".join(dict.fromkeys([f"{min(scales):.2g}", f"{max(scales):.2g}"]))
        for scales in ([each.scales.msm for each in curves], [each.scales.amm for each in curves])
    )
    caption = (
        "Relaxation dispersion, which the fit never saw. Each predicted curve is shifted, and scaled by a factor α, to "
        f"meet the data. Ideally α is 1: it is {before} for the MSM and {after} for the AMM."
    )
    if len(curves) > MOST_PANELS:
        caption += f" These are the first {MOST_PANELS} of {len(curves)} curves."
    yield Plot(agreement_figure(drawn, NAMES), "dispersion", caption)


def _correction(model: ModelAssessment) -> Iterator[str | Plot]:
    simulation = model.simulation
    by_states = simulation.kept if simulation.kept_by_states is None else simulation.kept_by_states
    sentences = [f"With the states reweighted at θ = {simulation.theta:.3g}, {percent(by_states)} of the MSM is kept."]
    if simulation.frame_theta is not None:
        sentences.append(
            f"Frames are reweighted within the states too, at θ = {simulation.frame_theta:.3g}. That leaves the "
            f"populations and kinetics as they are, and keeps {percent(simulation.kept)} in all."
        )
    if simulation.kept_of_raw_frames is not None:
        sentences.append(
            f"Against equal weights for all {simulation.frames:,} frames, {percent(simulation.kept_of_raw_frames)} is "
            f"kept, with {simulation.effective_frames:,.0f} effective frames."
        )
    if dropped := simulation.dropped_states:
        sentences.append(
            f"No weight goes to {counted(len(dropped), 'dropped state')}, with "
            f"{simulation.dropped_frames / simulation.frames:.1%} of the frames: {some(dropped)}."
        )
    yield " ".join(sentences)
    yield from sections.correction(model.details.cross_validation, simulation.theta, model.details.observables)


def _states(model: ModelAssessment, home: Path) -> Iterator[Block]:
    names, shares = list(model.summary.metastable_states), model.simulation.metastable_populations
    yield from metastable_count(model.summary)
    if model.details.maps:
        caption = "Free energy along the two slowest coordinates. Letters mark the metastable states."
        yield Plot(figures.free_energy(model.details.maps), "free_energy", caption)
    yield Plot(figures.populations(shares), "populations", "Black lines are 95% intervals.")
    caption = "Areas follow the populations. Any labels give the mean time between jumps one way along a line."
    yield Plot(figures.network(model.details.fluxes, shares), "network", caption)
    rows = [[name, *_intervals(shares, "{:.1%}".format, index)] for index, name in enumerate(names)]
    yield Table(["Population of", *NAMES], rows)
    yield from _structures(names, home)


def _kinetics(model: ModelAssessment) -> Iterator[str | Table]:
    names, simulation = list(model.summary.metastable_states), model.simulation
    yield kinetics(model) + (" Its other times share that doubt." if model.doubt else "")
    timescales = simulation.timescales_ps
    rows = [[f"{index + 1}", *_intervals(timescales, rough_time, index)] for index in range(len(timescales.msm.value))]
    yield Table(["Process", *NAMES], rows, "The timescales of the slowest processes.")
    rows = [
        [f"{names[i]} → {names[j]}", *_intervals(simulation.passage_times_ps, rough_time, i, j)]
        for i, j in permutations(range(len(names)), 2)
    ]
    yield Table(["Passage", *NAMES], rows, "Mean first passage times", folded=len(rows) > 6)
    msm, amm = ({" → ".join(each.route): each.share for each in routes} for _, routes in simulation.pathways.items())
    rows = [[route, f"{msm.get(route, 0):.0%}", f"{amm.get(route, 0):.0%}"] for route in amm | msm]
    if len(names) > 2 and rows:
        yield Table(["Pathway", *NAMES], rows, "Pathways to the state that is hardest to reach", folded=True)


def _structures(names: list[str], home: Path) -> Iterator[Viewer]:
    molecules, residues = [], 0
    for index, name in enumerate(names):
        if (path := home / f"state_{name}.pdb").exists():
            pdb, residues = sections.some_models(path.read_text("utf-8", "replace"), 5)
            molecules.append(Molecule(f"State {name}", pdb, index < 2, figures.state_colour(index)))
    if molecules:
        colourings = [Colouring("state"), Colouring("sequence", "sequence"), Colouring("chain", "chain")]
        yield Viewer(molecules, colourings, "Frames drawn from each state by their weights.", sticks=residues < 15)


def _markovianity(model: ModelAssessment) -> Iterator[str | Plot]:
    yield markovianity(model)
    implied = model.details.implied_timescales
    caption = "The slowest implied timescales should be level from the dashed lag on. Grey is too fast to resolve."
    if implied.low is not None:
        caption += " Bands are 95% intervals."
    yield Plot(figures.implied_timescales(implied, model.summary.lag_ps), "implied_timescales", caption)
    caption = (
        "The Chapman-Kolmogorov test: the chance of being in a metastable state, having started there. The MSM's line "
        "should pass through the bars, which are two standard errors, or within 0.1 of the points."
    )
    yield Plot(figures.chapman_kolmogorov(model.details.chapman_kolmogorov), "chapman_kolmogorov", caption)


def _intervals(quantity: Both[Interval], style: Callable[[float], str], *index: int) -> list[str]:
    return [interval_text(each, style, *index) for _, each in quantity.items()]
