"""What an augmentation changed, how far to trust it, and what to do next, in words."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from emenda.report.augment.assessment import ModelAssessment
from emenda.report.ensembles.sections import agreement_tables
from emenda.report.ensembles.verdict import LEVELS, for_terminal, verdict_on_data
from emenda.report.ensembles.wording import counted, interval_text, range_text
from emenda.report.page import Verdict
from emenda.results.augmentation import Comparison, Details, Summary
from emenda.results.fit import DETAILS
from emenda.units import format_time

NAMES = "MSM", "AMM"
_LEVEL = {
    True: "The implied timescales are level from the lag on",
    False: "The implied timescales still grow with the lag",
    None: "No longer lag could show whether the implied timescales are level",
}


def assess(summary: Summary, details: Details) -> list[ModelAssessment]:
    return [ModelAssessment(summary, *each) for each in zip(summary.simulations, details.simulations, strict=True)]


def verdict(summary: Summary, models: Sequence[ModelAssessment]) -> Verdict:
    verdicts = {model.simulation.name: _verdict_on(model) for model in models}
    worst = max(verdicts, key=lambda name: LEVELS.index(verdicts[name].level))
    is_alike = len({each.headline for each in verdicts.values()}) == 1
    others = [] if is_alike else [named(name, f"{each.headline}.") for name, each in verdicts.items() if name != worst]
    return Verdict(
        headline=named("" if is_alike else worst, verdicts[worst].headline),
        level=verdicts[worst].level,
        findings=[
            *others,
            *map(_comparison, summary.comparisons),
            *_merged({name: each.findings for name, each in verdicts.items()}),
            *metastable_count(summary),
        ],
        advice=_merged({name: each.advice for name, each in verdicts.items()}),
        key_figures=[
            (value, named(name, meaning)) for name, each in verdicts.items() for value, meaning in each.key_figures
        ],
    )


def as_text(summary: Summary, folder: Path) -> str:
    """For the terminal."""
    models = assess(summary, Details.read(folder / DETAILS))
    tables = [
        replace(table, header=[named(model.simulation.name, table.header[0]), *table.header[1:]])
        for model in models
        for table in agreement_tables(model.data, NAMES)
    ]
    return for_terminal(verdict(summary, models), tables, folder)


def markovianity(model: ModelAssessment) -> str:
    """The answer to "Is the model Markovian?"."""
    if not model.is_resolved:
        return "That cannot be told: every process is faster than the lag."
    until = rough_time(model.details.chapman_kolmogorov.times[-1])
    test = {
        True: f"The Chapman-Kolmogorov test passes, out to {until}",
        False: "The Chapman-Kolmogorov test fails",
        None: "The trajectories are too short for the Chapman-Kolmogorov test",
    }[model.simulation.chapman_kolmogorov_passed]
    answer = {True: "Yes", False: "No", None: "That cannot be told"}[model.is_markovian]
    if model.is_markovian and model.is_weakly_tested:
        answer = "Yes, though the tests hardly see the slowest process"
    return f"{answer}. {_LEVEL[model.simulation.timescales_level]}. {test}."


def kinetics(model: ModelAssessment) -> str:
    """The slowest timescale, or why it is not known."""
    times, sampled = model.simulation.timescales_ps, format_time(model.sampled_ps)
    if model.doubt is None:
        before, after = (interval_text(each, rough_time, 0) for each in (times.msm, times.amm))
        return f"The slowest timescale goes from {before} to {after}."
    ends = range_text(times.amm, rough_time, 0)
    reason = {
        "far data": "data that cannot be matched have distorted the rates",
        "collapsed": "too little of the simulation is kept",
        "unresolved": "it is shorter than the lag",
        "unvisited": f"this simulation has no way to metastable state {', '.join(model.unvisited)}",
        "undersampled": f"{sampled} of simulation saw that process only a few times",
        "extrapolated": f"the AMM puts it beyond all {sampled} of simulation",
        "not Markovian": "the model is not Markovian",
        "imprecise": "its interval is too wide" if ends else "--samples 0 gives it no interval",
    }[model.doubt]
    is_meaningful = ends and model.doubt not in ("far data", "collapsed", "unresolved", "unvisited")
    return f"The AMM's slowest timescale is not reliable: {reason}." + (
        f" It may be from {ends}." if is_meaningful else ""
    )


def metastable_count(summary: Summary) -> list[str]:
    """Why --metastable did not give as many states as it asked for, if it did not."""
    asked, found = summary.settings.get("metastable"), len(summary.metastable_states)
    if not isinstance(asked, int) or asked == found:
        return []
    if not all(pair.shared_states for pair in summary.comparisons):
        reason = "simulations that share no state each get an equal number of their own, and at least two"
    elif sum(map(len, summary.metastable_states.values())) == found:
        reason = f"the model has only {found} connected states to group"
    else:
        reason = (
            f"PCCA+ left {counted(asked - found, 'group')} empty, since every state belongs more to another. The "
            f"simulation does not show {asked} separate long-lived states"
        )
    return [f"--metastable {asked} gave {counted(found, 'metastable state')}: {reason}."]


def named(name: str, text: str) -> str:
    return f"{name}: {text}" if name else text


def rough_time(ps: float) -> str:
    return format_time(float(f"{ps:.2g}"))


def _verdict_on(model: ModelAssessment) -> Verdict:
    summary, simulation, times = model.summary, model.simulation, model.simulation.timescales_ps.amm
    key_figures = []
    if model.doubt is None:
        meaning = f"slowest timescale (95% interval {range_text(times, rough_time, 0)})"
        key_figures.append((rough_time(times.value[0]), meaning))
    chosen = "chosen by cross-validation" if summary.settings["theta"] == "auto" else "as given"
    findings = [
        kinetics(model),
        f"Is the model Markovian? {markovianity(model)}",
        f"From {format_time(model.sampled_ps)} in {counted(simulation.trajectories, 'trajectory', 'trajectories')}, "
        f"with {summary.states} states and a lag of {format_time(summary.lag_ps)}. "
        f"θ = {simulation.theta:.3g}, {chosen}.",
    ]
    return verdict_on_data(
        model.data, "model", key_figures, findings, _advice(model), is_brief=len(summary.simulations) > 1
    )


def _advice(model: ModelAssessment) -> list[str]:
    steps, simulation = [], model.simulation
    if not model.is_resolved or model.doubt == "unresolved":
        steps.append(
            "Every process is faster than the lag, so the kinetics mean little. Use a shorter --lag, or save frames "
            "more often. For frames in no order, use `emenda reweight`."
        )
    elif model.unvisited:
        steps.append(f"Sample longer, or start runs from metastable state {', '.join(model.unvisited)}.")
    elif model.is_undersampled:
        steps.append(
            f"Sample several times longer. The slowest process takes about {rough_time(model.slowest_ps)} as "
            "simulated, so populations and passage times are rough."
        )
    elif model.doubt in ("extrapolated", "imprecise") and model.summary.settings["samples"]:
        steps.append("For the kinetics, start more runs from the rarest metastable states and from between them.")
    if model.is_resolved and simulation.timescales_level is False:
        steps.append("Read the timescales as lower bounds, and try a longer --lag. Longer runs allow one.")
    elif model.is_resolved and model.is_markovian is None:
        steps.append("To test whether the model is Markovian, use a shorter --lag or longer runs.")
    if model.is_resolved and simulation.chapman_kolmogorov_passed is False:
        steps.append("To pass the Chapman-Kolmogorov test, try a longer --lag, more --states or other --features.")
    if (dropped := simulation.dropped_frames / simulation.frames) > 0.05:
        steps.append(
            f"Start more runs from the dropped states, or use fewer --states. They hold {dropped:.0%} of the frames."
        )
    return steps


def _comparison(pair: Comparison) -> str:
    names, msm, amm = " and ".join(pair.simulations), pair.jensen_shannon.msm, pair.jensen_shannon.amm
    if not pair.shared_states:
        return f"{names} share no state: they have sampled different conformations."
    before, after = (interval_text(each, "{:.3f}".format) for each in (msm, amm))
    numbers = f"Jensen-Shannon divergence goes from {before} to {after}."
    if amm.high < msm.low:
        return f"The data bring {names} closer: their {numbers}"
    if amm.low > msm.high:
        return f"The data move {names} apart: their {numbers}"
    return f"It is not certain whether the data bring {names} closer: their {numbers}"


def _merged(lines: dict[str, Sequence[str]]) -> list[str]:
    """Each simulation's lines under its name, and then once those that all have."""
    first, *others = lines.values()
    shared = [line for line in first if all(line in each for each in others)] if others else []
    return [named(name, line) for name, own in lines.items() for line in own if line not in shared] + shared
