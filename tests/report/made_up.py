"""Results of `augment` and `reweight` that no run made."""

import numpy as np

from emenda.data.kinds import KINDS
from emenda.results import augmentation, reweighting
from emenda.results.fit import DETAILS, SUMMARY, Interval

HEAD = {"versions": {}, "seed": 0, "trajectories": {}, "inputs": {}}


def data_set(kind, measured, errors, before, after, role="fit", file="data.csv", **columns):
    """Its fit and its rows, as plain data. Each of `columns` has a value for each row."""
    measured, errors, before, after = np.broadcast_arrays(measured, errors, before, after)
    about, rows = KINDS[kind], []
    for index, (value, error) in enumerate(zip(measured, errors, strict=True)):
        row = {"file": file, "kind": kind, "role": role, "experiment": value, "sigma": error, "axis": about.axis}
        row |= {"label": f"ALA{index + 1}", "residue": index + 1, "is_bound": bool(about.bound), "strength": error}
        for name, predicted in (("prior", before[index]), ("reweighted", after[index])):
            row |= {name: predicted, f"{name}_low": predicted - error, f"{name}_high": predicted + error}
        rows.append(row | {name: column[index] for name, column in columns.items()})

    def misfit(predicted):
        misses = np.where((predicted - measured) * about.bound < 0, 0, predicted - measured)
        q = np.linalg.norm(misses) / np.linalg.norm(measured) if about.has_q_factor else np.nan
        return {"rms": np.sqrt(np.mean(misses**2)), "chi2": np.mean((misses / errors) ** 2), "q": q}

    fit = {"file": file, "kind": kind, "medium": rows[0].get("medium", ""), "role": role, "count": len(rows)}
    return fit | {
        "unit": about.unit,
        "prior": misfit(before),
        "reweighted": misfit(after),
        "log_bayes_factor": None,
    }, rows


def with_chi2(before, after, role, file="data.csv", count=4):
    return data_set("3j_hn_ha", np.full(count, 6.0), 1, 6 + before**0.5, 6 + after**0.5, role, file)


def interval(value, spread):
    return Interval(value=value, low=np.divide(value, spread), high=np.multiply(value, spread))


def reweighted(sets, kept=0.5, effective_frames=300):
    """A summary and its details."""
    summary = reweighting.Summary(
        **HEAD,
        job="reweight",
        settings={"theta": "auto"},
        frames=1000,
        theta=3,
        is_limited=False,
        kept=kept,
        effective_frames=effective_frames,
        prior_effective_frames=1000,
        out_of_reach=[],
        agreement=[fit for fit, _ in sets],
        radius_of_gyration={"prior": interval(21, 1.05), "reweighted": interval(19, 1.05)},
        subset=None,
    )
    details = reweighting.Details(
        observables=[row for _, rows in sets for row in rows],
        cross_validation=None,
        cumulative_weights={"at": [1, 1000], "prior": [0.001, 1], "reweighted": [0.01, 1]},
        sizes=None,
    )
    return summary, details


def augmented(sets, kept=0.5, slowest=(100, 200), spread=1.5, level=True, passed=True):
    """A summary and its details: 100 ns at a lag of 10 ps. `slowest` is the MSM's and the AMM's timescale, in ps."""

    def both(quantity):
        return {"msm": quantity, "amm": quantity}

    simulation = augmentation.SimulationSummary(
        name="",
        trajectories=10,
        frames=100_000,
        dropped_states=[],
        dropped_frames=0,
        timescales_level=level,
        chapman_kolmogorov_passed=passed,
        theta=3,
        kept=kept,
        out_of_reach=[],
        agreement=[fit for fit, _ in sets],
        divergence_of_amm_from_msm=0.1,
        metastable_populations=both(interval([0.7, 0.3], 1.1)),
        timescales_ps={"msm": interval([slowest[0]], spread), "amm": interval([slowest[1]], spread)},
        passage_times_ps=both(interval([[0, 300], [100, 0]], 2)),
        pathways=both([]),
    )
    summary = augmentation.Summary(
        **HEAD,
        job="augment",
        settings={"theta": "auto", "samples": 100, "metastable": None},
        timestep_ps=1,
        lag_ps=10,
        states=4,
        metastable_states={"A": [0, 1], "B": [2, 3]},
        simulations=[simulation],
        comparisons=[],
    )
    staying = np.array([[0.9, 0.9], [0.8, 0.5]])
    details = augmentation.SimulationDetails(
        observables=[row for _, rows in sets for row in rows],
        populations=simulation.metastable_populations,
        fluxes=both(1 - np.eye(2)),
        cross_validation=None,
        implied_timescales={"lags": [10, 20], "timescales": np.full((2, 4), slowest[0])},
        chapman_kolmogorov={
            "multiples": [1, 20],
            "predicted": staying,
            "observed": staying,
            "errors": staying / 20,
            "times": [10, 200],
        },
        maps=None,
        curves=[],
    )
    return summary, augmentation.Details(simulations=[details])


def store(results, folder):
    for record, name in zip(results, (SUMMARY, DETAILS), strict=True):
        record.write(folder / name)
    return folder


def every_kind(rng):
    """A data set for each way of showing one. In each, the corrected prediction of the fourth row is 6σ too high."""

    def near(kind, truth, error, **rest):
        truth = np.asarray(truth, float)
        misses = np.clip(rng.normal(size=len(truth)), -1.8, 1.8)
        misses[min(3, len(truth) - 1)] = 6
        measured = truth - misses * error
        return data_set(kind, measured, error, truth + 0.2 * np.ptp([*truth, 0]) * rng.random() + error, truth, **rest)

    def curve(kind, points, truth, error, names, **rest):
        labels = [f"{name} at {point:g} {KINDS[kind].axis}" for name in names for point in points]
        return near(kind, np.tile(truth, len(names)), error, point=np.tile(points, len(names)), label=labels, **rest)

    residues, held_out = np.arange(1, 41), {"role": "validate", "file": "held_out.csv"}
    q, time, distance = np.linspace(0.01, 0.3, 60), np.linspace(0, 3, 60), np.linspace(20, 60, 41)
    pairs = [f"LYS{number} CA - LYS{number + 30} CA" for number in residues]
    protons = {"residue": [20] * 40, "partner": residues, "label": [f"CYS20 - ALA{number}" for number in residues]}
    shifts = {"residue": [*residues] * 2, "label": [f"ALA{n} {atom}" for atom in ("CA", "N") for n in residues]}
    scattering = 1 / (1 + (20 * q) ** 2)
    return [
        curve("saxs", q, scattering, 0.03 * scattering, [""]),
        near("3j_hn_ha", rng.uniform(4, 10, 40), 0.4),
        near("rdc", rng.normal(0, 10, 40), 1, medium=["gel"] * 40),
        near("rdc", rng.normal(0, 10, 40), 1, medium=["phage"] * 40),
        near("pre", 1 - 0.8 * np.exp(-(((residues - 20) / 8) ** 2)), 0.03, **protons),
        near("noe_upper", rng.uniform(3, 6, 40), 0.3, label=pairs),
        near("shift", np.r_[rng.normal(56, 4, 40), rng.normal(120, 4, 40)], 1, **shifts),
        curve("deer", time, 0.6 + 0.4 * np.exp(-time) * np.cos(5 * time), 0.01, ["A5 - A30", "A9 - A40"], **held_out),
        curve("deer_distribution", distance, np.exp(-(((distance - 38) / 5) ** 2)), 0.05, ["A5 - A30"], **held_out),
        data_set(
            "crosslink",
            30,
            3,
            *[np.r_[20, 20, 20, 48, rng.uniform(8, 33, 36)] * f for f in (1.1, 1)],
            label=pairs,
            **held_out,
        ),
        near("s2", rng.uniform(0.7, 0.9, 40), 0.05, **held_out),
        near("pre_rate", 5 + 40 * np.exp(-(((residues - 20) / 8) ** 2)), 1, **protons, **held_out),
        near("fret", [0.5, 0.7], 0.05, label=pairs, **held_out),
        near("rg", [19], 0.5, label=["rg"], residue=[None], **held_out),
    ]
