"""What the models say, MSM beside AMM, with 95% intervals. Times are in ps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from emenda.arrays import Floats, Ints
from emenda.markov.comparison import jensen_shannon
from emenda.markov.counting import Segments
from emenda.markov.estimation import Estimate, Estimates
from emenda.markov.kinetics import passage_times, pathways, set_fluxes, shared_sets
from emenda.markov.markovianity import PROCESSES, ImpliedTimescales, chapman_kolmogorov
from emenda.markov.model import MarkovModel
from emenda.markov.posterior import draw_models, with_errors_of_averages
from emenda.markov.states import frame_weights, state_averages
from emenda.nmr.dispersion import Curves
from emenda.results.augmentation import (
    Both,
    Comparison,
    Curve,
    Maps,
    ModelFit,
    ModelObservable,
    Pathway,
    SimulationDetails,
    SimulationSummary,
    StayingTest,
    TimescalesByLag,
)
from emenda.results.fit import Interval, ThetaScan
from emenda.reweighting.frames import effective_frames, kept_share
from emenda.runs.progress import progress

_MAP_BINS = 48


@dataclass(frozen=True)
class Analysis:
    sets: Sequence[Ints]
    """The metastable states, which all simulations share."""
    summaries: list[SimulationSummary]
    details: list[SimulationDetails]
    comparisons: list[Comparison]


class _Values(NamedTuple):
    """Of the MSM or of the AMM. Along the first axis, once stacked: the estimate, and then each posterior draw."""

    populations: Floats
    metastable: Floats
    timescales: Floats
    passage_times: Floats
    means: Floats
    """Of the forward models' quantities."""
    rates: Floats
    """At the points of dispersion curves."""
    rate_scales: Floats


def analyse(estimates: Estimates, metastable: int | None, samples: int, seed: int) -> Analysis:
    sets = shared_sets([each.amm.counts.matrix for each in estimates.members], metastable)
    summaries, details, values = [], [], []
    for member in estimates.members:
        rng = np.random.default_rng([seed, *member.simulation.name.encode()])
        values.append(_evaluate(member, sets, estimates, samples, rng))
        summary, detail = _describe(member, *values[-1], sets, estimates, rng)
        summaries.append(summary)
        details.append(detail)
    pairs = combinations(zip(estimates.members, values, strict=True), 2)
    return Analysis(sets, summaries, details, [_compare(*first, *second) for first, second in pairs])


def _evaluate(
    member: Estimate, sets: Sequence[Ints], estimates: Estimates, samples: int, rng: np.random.Generator
) -> tuple[_Values, _Values]:
    simulation, lag = member.simulation, estimates.lag_ps
    plain = tilted = state_averages([simulation.quantities], [member.assigned], estimates.states)
    if member.ensemble.within:
        tilted = state_averages([simulation.quantities], [member.assigned], estimates.states, member.ensemble.weights)

    def values(model: MarkovModel, averages: Floats) -> _Values:
        kinetic = simulation.roles.kinetic
        curves = Curves(kinetic.measurements, averages[:, averages.shape[1] - kinetic.width :])
        rates, scales = curves.predict(*model.processes(lag)) if curves.points else np.empty((2, 0))
        return _Values(
            populations=model.populations,
            metastable=np.array([model.populations[states].sum() for states in sets]),
            timescales=lag * model.timescales(PROCESSES),
            passage_times=lag * passage_times(model, sets),
            means=model.populations @ averages,
            rates=rates,
            rate_scales=scales,
        )

    msm, amm = [values(member.amm.msm, plain)], [values(member.amm, tilted)]
    if samples:
        segments = Segments.of(member.trajectories, estimates.lag, estimates.states)
        with progress("Drawing from the posterior", samples) as bar:
            for draw in draw_models(member.amm, samples, rng, segments):
                msm.append(values(draw.msm, plain))
                amm.append(values(draw.amm, tilted))
                bar.advance()

    def stacked(each: list[_Values], averages: Floats, weights: Floats) -> _Values:
        result = _Values(*map(np.array, zip(*each, strict=True)))
        if samples:
            result.means[1:] = with_errors_of_averages(
                result.means[1:], simulation.quantities, member.assigned, averages, weights, rng
            )
        return result

    in_msm = frame_weights(member.amm.msm.populations, member.assigned)
    return stacked(msm, plain, in_msm), stacked(amm, tilted, member.ensemble.weights)


def _predictions(member: Estimate, msm: _Values, amm: _Values, rng: np.random.Generator) -> list[Floats]:
    """Of the MSM; of the AMM; and of the AMM with the errors within states that the fit leaves, for its intervals."""
    roles, refitted, erring = member.simulation.roles, amm.means, amm.means
    if member.ensemble.within and len(amm.means) > 1:
        response = member.ensemble.response(member.simulation.quantities, member.assigned)
        refitted, erring = (np.vstack([amm.means[0], each]) for each in response.draw(amm.means[0], amm.means[1:], rng))
    pairs = (msm.means, msm.rates), (refitted, amm.rates), (erring, amm.rates)
    return [np.hstack([roles.predict(means, msm.means[0]), rates]) for means, rates in pairs]


def _describe(
    member: Estimate, msm: _Values, amm: _Values, sets: Sequence[Ints], estimates: Estimates, rng: np.random.Generator
) -> tuple[SimulationSummary, SimulationDetails]:
    def intervals(quantity: Callable[[_Values], Floats]) -> Both[Interval]:
        return Both[Interval](msm=Interval.of(quantity(msm)), amm=Interval.of(quantity(amm)))

    model, roles, assigned, lag = member.amm, member.simulation.roles, member.assigned, estimates.lag
    weights, within, fit = member.ensemble.weights, member.ensemble.within, member.amm.reweighting
    prior, refitted, erring = _predictions(member, msm, amm, rng)
    beyond = within.out_of_reach if within else model.out_of_reach
    test = chapman_kolmogorov(model.msm, member.trajectories, lag, sets)
    source = int(np.argmax(msm.metastable[0] > 0))
    ends = source, int(np.argmax(np.nan_to_num(amm.passage_times[0, source], nan=-1)))
    summary = SimulationSummary(
        name=member.simulation.name,
        trajectories=len(member.trajectories),
        frames=len(assigned),
        dropped_states=np.intersect1d(model.dropped, assigned).tolist(),
        dropped_frames=int(np.isin(assigned, model.dropped).sum()),
        timescales_level=member.implied.is_level_at(lag),
        chapman_kolmogorov_passed=test.passed,
        theta=model.theta,
        kept=kept_share(weights, frame_weights(model.msm.populations, assigned)),
        frame_theta=within.theta if within else None,
        kept_by_states=model.kept,
        kept_of_raw_frames=kept_share(weights, np.full(len(weights), 1 / len(weights))),
        effective_frames=effective_frames(weights),
        out_of_reach=[fit.observations.labels[index] for index in beyond],
        agreement=[ModelFit(**dict(each)) for each in roles.data_set_fits(prior, refitted)],
        divergence_of_amm_from_msm=jensen_shannon(model.populations, model.msm.populations),
        metastable_populations=intervals(lambda each: each.metastable),
        timescales_ps=intervals(lambda each: each.timescales),
        passage_times_ps=intervals(lambda each: each.passage_times),
        pathways=Both[list[Pathway]](msm=_routes(model.msm, sets, *ends), amm=_routes(model, sets, *ends)),
    )
    rows = roles.observables(prior, erring, fit.multipliers, fit.strengths(model.log_prior), beyond)
    details = SimulationDetails.model_validate(
        {
            "observables": [ModelObservable(**dict(each)) for each in rows],
            "populations": intervals(lambda each: each.populations),
            "fluxes": {
                "msm": set_fluxes(model.msm, sets) / estimates.lag_ps,
                "amm": set_fluxes(model, sets) / estimates.lag_ps,
            },
            "cross_validation": ThetaScan(**vars(fit.cross_validation)) if fit.cross_validation else None,
            "implied_timescales": _in_ps(member.implied, estimates.timestep),
            "chapman_kolmogorov": StayingTest(**vars(test), times=test.multiples * estimates.lag_ps),
            "maps": _maps(member, sets, estimates),
            "curves": _curves(member, len(rows), msm.rate_scales[0], amm.rate_scales[0]),
        }
    )
    return summary, details


def _in_ps(implied: ImpliedTimescales, timestep: float) -> TimescalesByLag:
    return TimescalesByLag(
        lags=implied.lags * timestep,
        timescales=implied.timescales * timestep,
        low=implied.low * timestep,
        high=implied.high * timestep,
    )


def _routes(model: MarkovModel, sets: Sequence[Ints], source: int, target: int) -> list[Pathway]:
    routes = pathways(model, sets, source, target) if target != source else []
    return [Pathway(route=[ascii_uppercase[each] for each in route], share=share) for route, share in routes]


def _curves(member: Estimate, observables: int, msm_scales: Floats, amm_scales: Floats) -> list[Curve]:
    points = member.simulation.roles.kinetic.measurements
    return [
        Curve(
            rows=(group + observables - len(points)).tolist(),
            label=points[group[0]].label,
            fields=[points[index].field or 0 for index in group],
            scales=Both[float](msm=msm_scales[group[0]], amm=amm_scales[group[0]]),
        )
        for group in Curves(points, np.empty(0)).groups()
    ]


def _maps(member: Estimate, sets: Sequence[Ints], estimates: Estimates) -> Maps | None:
    if member.coordinates is None:
        return None
    everywhere = np.vstack([each.coordinates for each in estimates.members if each.coordinates is not None])
    edges = np.linspace(everywhere.min(axis=0), everywhere.max(axis=0), _MAP_BINS + 1).T
    x, y = member.coordinates.T
    msm, amm = (
        np.histogram2d(x, y, list(edges), weights=weights)[0]
        for weights in (frame_weights(member.amm.msm.populations, member.assigned), member.ensemble.weights)
    )
    inside = (member.coordinates[np.isin(member.assigned, states)] for states in sets)
    return Maps(
        edges=edges, msm=msm, amm=amm, centres=[np.median(each, axis=0) if len(each) else None for each in inside]
    )


def _compare(first: Estimate, its: Sequence[_Values], second: Estimate, others: Sequence[_Values]) -> Comparison:
    shared = np.intersect1d(first.amm.active, second.amm.active)
    msm, amm = (
        Interval.of(np.array(list(map(jensen_shannon, one.populations, other.populations))))
        for one, other in zip(its, others, strict=True)
    )
    return Comparison(
        simulations=[first.simulation.name, second.simulation.name],
        shared_states=len(shared),
        shared_population=[each.amm.msm.populations[shared].sum() for each in (first, second)],
        jensen_shannon=Both[Interval](msm=msm, amm=amm),
    )
