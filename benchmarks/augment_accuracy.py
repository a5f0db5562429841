"""The accuracy figures of docs/augment-accuracy.md.

python benchmarks/augment_accuracy.py synthetic|within|folding|coverage|reweight_coverage
python benchmarks/augment_accuracy.py gb3|drkn DATA_FOLDER
"""

import sys
import tarfile
import tempfile
import warnings
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import softmax
from synthetic import Folding, basins, frames_of, simulate

import emenda
from emenda.data.kinds import KINDS
from emenda.markov.comparison import jensen_shannon
from emenda.markov.counting import Segments, count_transitions
from emenda.markov.kinetics import passage_time
from emenda.markov.model import Counts, MarkovModel
from emenda.markov.posterior import Posterior, draw_models
from emenda.markov.states import frame_weights, state_averages
from emenda.markov.within import augment_frames
from emenda.nmr.dispersion import Curves
from emenda.observables.measurements import Measurement
from emenda.report.ensembles.assessment import Change
from emenda.results.fit import central_interval
from emenda.results.reweighting import Details
from emenda.reweighting.frames import kept_share
from emenda.reweighting.observations import Observations


def synthetic():
    """Divergence from the truth, on systems whose seeds took no part in designing the rule for θ."""
    sizes = list(product([50, 150, 400, 1000], [1, 3, 10, 30, 100, 300, 1000, 2000]))
    for bias in (1.5, 0.0):
        rows = []
        for seed, (states, observables) in enumerate(sizes, 10_000):
            system = basins(states, observables, seed, bias)
            amm = emenda.fit_amm(*system.inputs)
            before, after = (jensen_shannon(model.populations, system.truth) for model in (amm.msm, amm))
            rows.append((observables, before, after, after / before, amm.kept))
        observables, before, after, ratio, kept = np.transpose(rows)
        print(
            f"bias {bias} kT, {len(rows)} systems: median divergence {np.median(before):.4f} -> {np.median(after):.4f}"
        )
        print(f"  ratio: median {np.median(ratio):.3f}, worst {ratio.max():.2f}")
        print(f"  kept: median {np.median(kept):.3f}, least {kept.min():.3f}")
        print(
            "  by observables:", *(f"{k:.0f}: {np.median(ratio[observables == k]):.2f}" for k in np.unique(observables))
        )


def fit_with_frames(system, frames, frame_theta="auto"):
    def observe(values, _):
        return Observations.of(values, frames.measured, system.sigma[0])

    fitted = frames.values[:, : len(frames.measured)]
    return augment_frames(Counts.of(system.counts), frames.assigned, fitted, observe, frame_theta=frame_theta)


def errors_with_frames(states, observables, seed, bias, local_bias):
    """For states alone, then with frames: errors of populations, timescales and held-out data; the share kept."""
    system = basins(states, 2 * observables, seed, bias)
    frames, true_times = (
        frames_of(system, seed, local_bias),
        exact_model(system.truth, system.true_transitions).timescales(3),
    )
    rows = []
    for fit in (fit_with_frames(system, frames, choice) for choice in ("off", "auto")):
        misses = (fit.weights @ frames.values - frames.true_averages)[observables:]
        rows.append(
            [
                jensen_shannon(fit.amm.populations, system.truth),
                np.mean(np.abs(np.log(fit.amm.timescales(3) / true_times))),
                np.sqrt(np.mean(misses**2)),
                kept_share(fit.weights, frame_weights(fit.amm.msm.populations, frames.assigned)),
            ]
        )
    return rows


def within(first_seed=40_000):
    """States alone -> with frames, as means over systems of 50 to 400 states and 1 to 300 observables."""
    sizes = list(product([50, 100, 150, 400], [1, 3, 10, 30, 100, 300]))
    print(
        "bias (kT) | local bias | divergence | |ln timescale ratio| | held-out RMS | kept | divergence over 1.5 x worse"
    )
    for bias, local_bias in product((1.5, 0), (0.3, 1.0, 0)):
        results = np.array(
            [errors_with_frames(*size, seed, bias, local_bias) for seed, size in enumerate(sizes, int(first_seed))]
        )
        worse = np.sum(results[:, 1, 0] > 1.5 * results[:, 0, 0] + 0.001)
        changes = (f"{before:.3g} -> {after:.3g}" for before, after in results.mean(axis=0).T)
        print(bias, local_bias, *changes, f"{worse} of {len(sizes)}", sep=" | ", flush=True)


def fold(rule, bias, seed=0):
    """The AMM of a biased simulation of the eight-state model, restrained by the true mean helicity alone."""
    helicity = Folding().populations @ Folding.helicity
    return emenda.fit_amm(Folding(bias, rule).counts(seed).toarray(), Folding.helicity, [helicity], [0.002])


def folding_errors(rule, model):
    """The total variation from the true distribution of quenching, and the passage times over the true ones."""
    truth = exact_model(Folding().populations, Folding(0, rule).transitions)
    _, level = np.unique(Folding.quenching, return_inverse=True)
    distance = np.abs(np.bincount(level, model.populations - truth.populations)).sum() / 2
    ends = [(Folding.UNFOLDED, Folding.FOLDED), (Folding.FOLDED, Folding.UNFOLDED)]
    return distance, *(passage_time(model, *pair) / passage_time(truth, *pair) for pair in ends)


def dispersion_errors(rule, model):
    """Against the true model's R1ρ of 12 nuclei, with a lag of 1 µs: χ² as predicted, and with R₂⁰ and α fitted."""
    truth, rng = exact_model(Folding().populations, Folding(0, rule).transitions), np.random.default_rng(0)
    fields = np.geomspace(100, 30_000, 10)
    shifts = np.repeat(Folding.FORMED @ rng.normal(0, 3, (3, 12)), len(fields), axis=1)

    def curves(rates, errors):
        points = zip(product(range(12), fields), rates, errors, strict=True)
        listed = [Measurement(KINDS["r1rho"], r, e, label=str(n), field=f, frequency=60.8) for (n, f), r, e in points]
        return Curves(listed, shifts)

    exchange = curves(*np.ones((2, shifts.shape[1]))).exchange(*truth.processes(1e6))
    rates, errors = 10 + exchange, 0.02 * exchange.reshape(12, -1).max(axis=1).repeat(len(fields))
    measured = curves(rates, errors)
    processes = model.processes(1e6)
    return [
        np.mean(((each - rates) / errors) ** 2)
        for each in (10 + measured.exchange(*processes), measured.predict(*processes)[0])
    ]


def exact_model(populations, transitions):
    return MarkovModel(populations, transitions, np.arange(len(populations)))


def folding():
    print("rates | bias (kT) | quenching distance | folding time | unfolding time | dispersion chi2 | the same, scaled")
    for rule, bias in product(["symmetric", "metropolis"], (0.095, 0.9, 1.7, 2.5, 3.3, 4.07)):
        amm = fold(rule, bias)
        before, after = ([*folding_errors(rule, model), *dispersion_errors(rule, model)] for model in (amm.msm, amm))
        print(rule, bias, *(f"{b:.2g} -> {a:.2g}" for b, a in zip(before, after, strict=True)), sep=" | ")
    first, second = fold("symmetric", 3, 1), fold("symmetric", -2, 2)
    before, after = (
        jensen_shannon(first.msm.populations, second.msm.populations),
        jensen_shannon(first.populations, second.populations),
    )
    print(f"biases of +3 and -2 kT: divergence {before:.2g} -> {after:.2g}")


def covered(seed, case, draws=100, level=0.95):
    """Whether each interval holds the truth: of basin populations, timescales, a passage time and predictions.

    "unbiased": the force field is right. "biased": it errs along the observables, so that Eq. 1 can undo the error.
    "trajectories": as unbiased, but from sliding counts of trajectories, with the bootstrap that `augment` uses.
    "within": it errs only within its states, and half of the predictions are of held-out observables.
    """
    rng = np.random.default_rng(seed)
    if case == "within":
        return covered_within(seed, draws, level, rng)
    system = basins(36, 4, seed, bias=0, error=0.02, samples_per_state=5000)
    truth, transitions, inputs = system.truth, system.true_transitions.toarray(), list(system.inputs)
    segments = None
    if case == "biased":
        # The AMM takes the symmetric counts' transitions for the new populations: so does this truth.
        truth = softmax(np.log(truth) + system.expectations @ rng.normal(0, 0.4, 4))
        inputs[2] = rng.normal(truth @ system.expectations, system.sigma)
        transitions = emenda.fit_amm(
            1e9 * system.mean_counts, system.expectations, truth @ system.expectations, 1.0, 0
        ).transition_matrix.toarray()
    if case == "trajectories":
        trajectories = simulate(transitions, truth, runs=20, length=10_000, rng=rng)
        inputs[0], segments = count_transitions(trajectories, 5, 36), Segments.of(trajectories, 5, 36)
        transitions = np.linalg.matrix_power(transitions, 5)
    posterior = Posterior(list(draw_models(emenda.fit_amm(*inputs), draws, rng, segments)))
    found = kinetics_covered(posterior, exact_model(truth, transitions), level)
    predictions = [draw.amm.populations @ system.expectations for draw in posterior.draws]
    return found | {"predictions": share_inside(central_interval(predictions, level), truth @ system.expectations)}


def covered_within(seed, draws, level, rng):
    system = basins(36, 60, seed, bias=0, samples_per_state=5000)
    frames = frames_of(system, seed, local_bias=0.3)
    fit = fit_with_frames(system, frames)
    posterior = Posterior(list(draw_models(fit.amm, draws, rng)))
    averages = state_averages([frames.values], [frames.assigned], 36, fit.weights)
    predictions = np.array([draw.amm.populations for draw in posterior.draws]) @ averages
    if fit.within:
        response = fit.response(frames.values, frames.assigned)
        predictions = response.draw(fit.weights @ frames.values, predictions, rng)[1]
    found = kinetics_covered(posterior, exact_model(system.truth, system.true_transitions.toarray()), level)
    return found | {"predictions": share_inside(central_interval(predictions, level), frames.true_averages)}


def kinetics_covered(posterior, truth, level):
    basin = np.arange(36) % 6
    statistics = {
        "populations": lambda model: np.bincount(basin, model.populations),
        "timescales": lambda model: model.timescales(3),
        "passage times": lambda model: passage_time(model, np.flatnonzero(basin == 0), np.flatnonzero(basin == 1)),
    }
    return {name: share_inside(posterior.interval(each, level), each(truth)) for name, each in statistics.items()}


def share_inside(interval, truth):
    return np.mean((interval[0] <= truth) & (truth <= interval[1]))


def coverage(trials=100):
    for case in ("unbiased", "biased", "trajectories", "within"):
        results = [covered(seed, case) for seed in range(20_000, 20_000 + int(trials))]
        print(
            case,
            *(f"{name} {np.mean([each[name] for each in results]):.1%}" for name in results[0]),
            sep=" | ",
            flush=True,
        )


def reweight_coverage(trials=60):
    """`reweight` on 2,000 frames of 20 coordinates. 30 observables are fitted, and 30 held out."""
    for bias in (0, 0.3):
        shares = []
        for seed in range(61_000, 61_000 + int(trials)):
            rng = np.random.default_rng(seed)
            loadings = rng.normal(size=(20, 60)) / np.arange(1, 21)[:, None] ** 0.5
            truth = rng.normal(0, bias, 20) @ loadings
            rows = [f"table,x{index},{each},0.1\n" for index, each in enumerate(rng.normal(truth, 0.1))]
            with tempfile.TemporaryDirectory() as name, patch("emenda.report.reweight.page.write_report"):
                fit, test, table = (Path(name, each) for each in ("fit.csv", "test.csv", "frames.csv"))
                fit.write_text("".join(["kind,label,value,error\n", *rows[:30]]))
                test.write_text("".join(["kind,label,value,error\n", *rows[30:]]))
                labels = ",".join(f"x{index}" for index in range(60))
                np.savetxt(table, rng.normal(size=(2000, 20)) @ loadings, "%.4f", ",", header=labels, comments="")
                emenda.reweight(per_frame=table, data=fit, validate=test, out=Path(name, "out"))
                found = Details.read(Path(name, "out/details.json")).observables
            inside = [row.reweighted_low <= true <= row.reweighted_high for row, true in zip(found, truth, strict=True)]
            shares.append([np.mean(inside[:30]), np.mean(inside[30:])])
        print("bias {}: fitted {:.1%}, held out {:.1%}".format(bias, *np.mean(shares, axis=0)), flush=True)


def gb3(data, seeds=10):
    folder = Path(data) / "gb3"
    couplings = [f"3j_hn_ha:{folder / 'HN_HA_JC.dat'}", f"3j_hn_cb:{folder / 'HN_CB_JC.dat'}"]
    rdcs = f"1d_n_hn:{folder / 'gb3-residual-dipolar-couplings.dat'}"
    common = {"topology": folder / "md/topology.pdb", "karplus": "amm-tutorial", "samples": 0}
    usual, reverse = {"data": couplings[0], "validate": [couplings[1], rdcs]}, {"data": rdcs, "validate": couplings}
    jobs = {f"seed {seed}": usual | {"seed": seed} for seed in range(int(seeds))}
    jobs |= {
        "states alone": usual | {"frame_theta": "off"},
        "RDCs": reverse,
        "RDCs, states alone": reverse | {"frame_theta": "off"},
    }
    for title, flags in jobs.items():
        with tempfile.TemporaryDirectory() as out:
            [result] = emenda.augment(
                folder / "md/*.xtc", timestep="200ps", out=out, **common, **flags
            ).results.simulations
        print(
            f"{title}: kept {result.kept:.1%}, {result.kept_of_raw_frames:.1%} of the raw frames",
            changes(result.agreement),
        )
    with tempfile.TemporaryDirectory() as out:
        result = emenda.reweight(folder / "md/*.xtc", out=out, **common, **usual).results
    print(f"reweight: kept {result.kept:.1%}", changes(result.agreement))


def drkn(data):
    """`reweight` on unfolded drkN SH3, leaving out each kind of data in turn."""
    folder = Path(data) / "measurements/disordered"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with tarfile.open(folder / "drksh3_csss_100.tar.xz") as archive:
            archive.extractall(scratch, filter="data")
        (scratch / "rh.csv").write_text("kind,value,error\nrh,20.3,0.3\n")
        sources = {
            "J": f"3j_hn_ha:{folder}/drksh3_JC.txt",
            "NOE": f"noe:{folder}/drksh3_NOE.txt",
            "PRE": f"pre:{folder}/drksh3_PRE.txt",
            "SAXS": f"saxs:{folder}/drksh3_SAXS.txt",
            "RDC": f"1d_n_hn:{folder}/RDC.exp.dat",
            "Rg": f"rg:{folder}/Rgyr-all.exp.dat",
            "Rh": f"{scratch}/rh.csv",
        }
        pool = next(scratch.rglob("*.pdb")).parent
        for kind, source in sources.items():
            others = [each for each in sources.values() if each != source]
            result = emenda.reweight(pool, data=others, validate=source, samples=0, out=scratch / kind).results
            change = Change.of([each for each in result.agreement if each.role == "validate"])
            kept = f"kept {result.kept:.0%}, {result.effective_frames:.0f} effective frames"
            print(f"{kind}: held-out chi2 {change.before:.3f} -> {change.after:.3f}, {kept}", flush=True)


def changes(fits):
    """The RMS of each kind, or its mean Q over the media."""
    figures = {}
    for fit in fits:
        pair = [each.q if fit.kind == "rdc" else each.rms for each in (fit.prior, fit.reweighted)]
        figures.setdefault(fit.kind, []).append(pair)
    return "".join(" | {} {:.4f} -> {:.4f}".format(kind, *np.mean(each, axis=0)) for kind, each in figures.items())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* not connected")
    globals()[sys.argv[1]](*sys.argv[2:])
