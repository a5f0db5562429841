import csv
import json
import shutil
from pathlib import Path

import mdtraj
import numpy as np
import pytest
from browser import visit
from deeptime.markov.msm import MarkovStateModel
from report.looking import look

import emenda
from emenda.examples.augment import prepare
from emenda.report.augment.page import write_report
from emenda.trajectories import scanning
from emenda.workflows.augment import Augmentation
from emenda.workflows.ensembles.folder import SCRATCH

HOSTILE = "=<img src=x> $é$"


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The example's arguments, in the working folder, without the slow parts."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("emenda.report.augment.page.write_report", lambda folder: None)
    return ["augment", *prepare(Path()), "--samples", "0"]


def test_the_report_is_made_again_from_a_moved_folder_and_draws_offline(job, cli, tmp_path):
    Path("held_out.csv").rename(f"{HOSTILE}.csv")
    assert cli(*[f"{HOSTILE}.csv" if each == Path("held_out.csv") else each for each in job])[0] == 0
    moved = shutil.move("results", tmp_path / "moved")
    with visit(write_report(moved)) as tab:
        assert tab.faults() == [] and tab.painted()[0] > 1000
        assert tab.locator("img").count() == 0 and HOSTILE in tab.text()
    assert rows_of(moved / "observables.csv")[-1]["file"] == f"'{HOSTILE}.csv"


def test_held_out_data_do_not_steer_the_fit(job, cli):
    cli(*job)
    before = Augmentation("results").model().populations
    Path("held_out.csv").write_text("kind,residue,value\n3j_hn_co,2,9\n")
    cli(*job)
    assert rows_of(Path("results/observables.csv"))[-1]["experiment"] == "9"
    assert list(Augmentation("results").model().populations) == list(before)


def test_fitted_data_are_never_counted_as_held_out(job, cli):
    status, out, _ = cli("augment", "run1.xtc", *job[5:], "--validate", "fit.csv")
    held_out = [row for row in rows_of(Path("results/observables.csv")) if row["role"] == "validate"]
    assert status == 0 and "held out" in out and {row["file"] for row in held_out} == {"held_out.csv"}


def test_an_interval_has_the_sampling_error_within_states(job):
    rng = np.random.default_rng(0)
    np.savetxt("states.txt", rng.integers(0, 2, 2500), "%d")
    np.savetxt("x.txt", rng.normal(size=2500), header="x", comments="")
    Path("x.csv").write_text("kind,label,value,error\ntable,x,0,1")
    emenda.augment("states.txt", per_frame="x.txt", data="x.csv", timestep="1ns", out="o")
    [row] = rows_of(Path("o/intervals.csv"))
    assert float(row["msm_high"]) - float(row["msm_low"]) == pytest.approx(2 * 1.96 / np.sqrt(2500), rel=0.3)


def test_an_interrupted_run_goes_on_and_a_finished_one_is_kept(job, cli, monkeypatch):
    scanned, write_scan = [], scanning._write_scan

    def interrupted_once(job, *rest):
        scanned.append(job.path.name)
        if len(scanned) == 3:
            raise emenda.EmendaError("interrupted")
        return write_scan(job, *rest)

    monkeypatch.setattr(scanning, "_write_scan", interrupted_once)
    assert cli(*job)[0] == 1 and cli(*job)[0] == 0 and cli(*job)[0] == 0
    assert scanned == ["run1.xtc", "run2.xtc", "run3.xtc", "run3.xtc", "run4.xtc"]
    assert not Path("results", SCRATCH).exists()

    assert cli(*job, "--lag", "10ps", "--states", "12")[0] == 0
    assert (Augmentation("results").summary["lag_ps"], Augmentation("results").summary["states"]) == (10, 12)
    status, _, err = cli(job[0], *job[2:])
    assert status == 2 and "from other trajectories" in err


def test_flags_may_stand_in_a_toml_file(job, cli):
    Path("job.toml").write_text(
        'topology = "ala5.pdb"\ndata = ["fit.csv"]\nvalidate = "held_out.csv"\ntheta = 5\nsamples = 0\nout = "o"'
    )
    status, out, _ = cli("augment", "run?.xtc", "--config", "job.toml")
    assert status == 0 and "θ = 5, as given" in out and "held out" in out


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--lag", "1us"], "allow 2 ps to"),
        (["--lag", "40"], "not a positive time with a unit"),
        (["--states", "4000"], "too many for 6000 frames"),
        (["--states", "9999"], "--states 9999"),
        (["--theta", "0"], "3j_hn_ha ALA4"),
        (["--theta", "-1"], "cannot be negative"),
        (["--residue-offset", "3"], "residue 6 is not in ala5.pdb, which has residues 1-5"),
        (["--residues", "9-12"], "12 that lie outside --residues"),
        (["--data", "absent.csv"], "absent.csv cannot be read"),
        (["--data", "ala5.pdb"], "is a structure"),
        (["--assignments", "fit.csv"], "one for each trajectory"),
    ],
)
def test_bad_input_gets_one_message_and_the_folder_stays_usable(job, cli, extra, message):
    status, out, err = cli(*job, *extra)
    assert (status, out) == (2, "") and message in err
    assert not Path("results/summary.json").exists()


def test_bad_trajectories(job, cli):
    frames = mdtraj.load("run1.xtc", top="ala5.pdb")
    frames[:5].save("short.xtc")
    mdtraj.load("run2.xtc", top="ala5.pdb", stride=2).save("sparse.xtc")
    frames.save("timeless.dcd")
    frames[:900].save("start.trr")
    frames.slice(np.r_[:500, 500:1500:5]).save("uneven.xtc")
    frames.xyz[900:, 30:] += 2
    frames.save("torn.xtc")
    frames.xyz[700:] = np.nan
    frames.save("exploded.trr")
    for names, message in [
        (["short.xtc"], "have 5 frames"),
        (["run1.xtc", "sparse.xtc"], "2 ps apart in run1.xtc and 4 ps apart in sparse.xtc"),
        (["timeless.dcd"], "Pass --timestep"),
        (["exploded.trr"], "exploded.trr, frame 701"),
        (["torn.xtc"], "torn.xtc, frame 901"),
        (["uneven.xtc"], "2 ps apart at first, but frame 502 comes 10 ps later"),
        (["run1.xtc", "run2.xtc", "./run1.xtc"], "run1.xtc is given twice"),
        (["run1.xtc", "start.trr"], "start.trr repeats 900 frames of run1.xtc"),
        (["absent.xtc"], "absent.xtc: no such file"),
        ([], "Give trajectory files"),
    ]:
        status, _, err = cli("augment", *names, *job[5:])
        assert status == 2 and message in err


def test_a_file_whose_clock_restarts_is_two_trajectories(job):
    Path("joined.xtc").write_bytes(Path("run1.xtc").read_bytes() + Path("run2.xtc").read_bytes())
    flags = {"topology": "ala5.pdb", "data": "fit.csv", "samples": 0, "lag": "100ps"}
    joined, apart = emenda.augment("joined.xtc", out="a", **flags), emenda.augment("run[12].xtc", out="b", **flags)
    assert joined.results.simulations[0].trajectories == 2 and len(joined.weights()) == 1
    assert joined.model().transition_matrix.toarray() == pytest.approx(apart.model().transition_matrix.toarray())


def test_per_frame_rows_are_matched_with_the_files_or_refused(job):
    rng = np.random.default_rng(0)
    runs = {f"s{number}.txt": rng.integers(0, 2, 20).repeat(10) for number in range(1, 13)}
    for name, states in runs.items():
        np.savetxt(name, states, "%d")
    np.savetxt("numeric.csv", np.concatenate(list(runs.values())), header="x", comments="")
    np.savetxt("shell.csv", np.concatenate([runs[name] for name in sorted(runs)]), header="x", comments="")
    np.savetxt("noise.csv", rng.random(2400), header="x", comments="")
    Path("x.csv").write_text("kind,label,value,error\ntable,x,0.8,0.01")

    def run(files, table):
        return emenda.augment(files, per_frame=table, data="x.csv", timestep="1ns", samples=0, out=table[:3])

    for files, table in (("s*.txt", "numeric.csv"), (sorted(runs), "shell.csv")):
        assert run(files, table).model().populations == pytest.approx([0.2, 0.8], abs=0.02)
    for files, table, message in (
        ("s*.txt", "shell.csv", "fit if file 2 is s10.txt"),
        (sorted(runs), "numeric.csv", "fit if file 2 is s2.txt"),
        (sorted(runs), "noise.csv", "put the pattern in quotes"),
    ):
        with pytest.raises(emenda.InputError, match=message):
            run(files, table)


def test_a_rerun_loses_none_of_the_users_files(job, cli):
    cli(*job, "--metastable", "4")
    mine = ["state_1.pdb", "state_A.pdb", "state_C.pdb", "weights.npz", "notes.txt"]
    for name in mine:
        Path("results", name).write_text(f"my {name}")
    assert cli(*job, "--metastable", "2")[0] == 0
    left = {path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}
    assert {f"my {name}".encode() for name in mine} <= left and not Path("results/state_D.pdb").exists()


def test_a_run_of_the_first_release_gives_its_report_and_summary():
    stored = Path(__file__).with_name("stored") / "augment"
    result = Augmentation(stored)
    assert {"fitted", "theta", "network"} <= result.figures().keys()
    assert result.model().kept == pytest.approx(result.results.simulations[0].kept)

    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return all(map(holds, new, old)) if isinstance(old, list) else new == old

    assert holds(result.summary, json.loads((stored / "summary.json").read_bytes()))


def test_simulations_that_share_no_state_are_said_to(job, cli):
    rng = np.random.default_rng(0)
    runs = [rng.integers(0, 3, 40).repeat(5) + first for first in (0, 3)]
    np.savetxt("a.txt", runs[0], "%d")
    np.savetxt("b.txt", runs[1], "%d")
    np.savetxt("x.txt", np.concatenate(runs) % 3, header="x", comments="")
    Path("x.csv").write_text("kind,label,value,error\ntable,x,1.5,0.01")
    flags = "--per-frame", "x.txt", "--data", "x.csv", "--timestep", "1ns", "--samples", "3", "--out", "o"
    status, out, _ = cli("augment", "a=a.txt", "b=b.txt", *flags)
    assert status == 0 and "a and b share no state" in out
    result = Augmentation("o")
    assert all(
        set(states) <= {0, 1, 2} or set(states) <= {3, 4, 5} for states in result.results.metastable_states.values()
    )
    assert result.model("b").populations @ (np.arange(6) % 3) == pytest.approx(1.5, abs=0.1) and result.figures()


def test_simulations_with_their_own_topologies_share_their_states(job):
    frames = mdtraj.load(["run3.xtc", "run4.xtc"], top="ala5.pdb")
    backbone = frames.atom_slice(frames.top.select("name N CA C O"))
    backbone.save("backbone.xtc")
    backbone[0].save("backbone.pdb")
    simulations = {"full": "run[34].xtc", "bare": ["backbone.xtc"]}
    result = emenda.augment(simulations, topology=["ala5.pdb", "bare=backbone.pdb"], data="fit.csv", out="o", samples=0)
    assert result.model("full").populations == pytest.approx(result.model("bare").populations, abs=0.05)
    assert mdtraj.load("o/bare/state_A.pdb").n_atoms == 20


def test_discrete_trajectories_with_per_frame_tables_and_dispersion(tmp_path, monkeypatch):
    """Two force fields of a three-state molecule. One measured shift corrects both."""
    monkeypatch.chdir(tmp_path)
    shifts, truth, runs = np.array([0.0, 1, 2]), np.array([0.7, 0.2, 0.1]), []
    for seed, (name, tilt) in enumerate({"a": 1.2, "b": -0.6}.items()):
        populations = truth * np.exp(tilt * shifts)
        rates = 0.01 * np.sqrt(populations / populations[:, None]) * (1 - np.eye(3))
        runs.append(MarkovStateModel(np.eye(3) + rates - np.diag(rates.sum(axis=1))).simulate(40_000, seed=seed + 1))
        np.savetxt(f"{name}.txt", 2 * runs[-1], "%d")  # the user's numbers have gaps
    np.savetxt("frames.csv", shifts[np.concatenate(runs)], header="N5", comments="")
    Path("shift.csv").write_text(f"kind,label,value,error\nshift,N5,{truth @ shifts},0.005")
    curve = "".join(
        f"r1rho,N5,{field},60.8,{5 + 2 / (1 + (field / 6000) ** 2)},0.1\n" for field in (500, 3000, 9000, 30_000)
    )
    Path("r1rho.csv").write_text("kind,label,field,frequency,value,error\n" + curve)
    flags = {"data": "shift.csv", "validate": "r1rho.csv", "per_frame": "frames.csv", "timestep": "1us", "samples": 20}

    result = emenda.augment(["a=a.txt", "b=b.txt"], out="out", **flags)
    for name in "ab":
        assert result.model(name).populations == pytest.approx([0.7, 0, 0.2, 0, 0.1], abs=0.04)
    divergence = result.summary["comparisons"][0]["jensen_shannon"]
    assert divergence["amm"]["high"] < divergence["msm"]["low"] / 10
    assert result.summary["simulations"][0]["agreement"][1]["amm"]["chi2"] < 4
    assert {"a_dispersion", "b_theta", "b_chapman_kolmogorov"} <= result.figures().keys()
    assert {row["simulation"] for row in rows_of(Path("out/observables.csv"))} == {"a", "b"}
    for view in look("out/report.html", "dispersion"):
        assert "The data bring a and b closer" in view.text and "a: slowest timescale (95% interval" in view.text
        assert "spin lock ν₁ (Hz)" in view.figures
    with pytest.raises(emenda.InputError, match="80000 rows, but the trajectories have 40000 frames"):
        emenda.augment("a.txt", out="other", **flags)


def test_own_states_with_coordinates(job, cli):
    for run in range(1, 5):
        psi = mdtraj.compute_psi(mdtraj.load(f"run{run}.xtc", top="ala5.pdb"))[1]
        np.save(f"states{run}.npy", (np.abs(psi[:, 1:3]) > 1.5) @ [1, 2])
    assert cli(*job, "--assignments", "states?.npy")[0] == 0
    assert list(np.load("results/weights.npz")["state"][:1500]) == list(np.load("states1.npy"))


def test_data_far_from_the_simulation_are_the_headline_and_give_no_timescale(job, cli):
    Path("fit.csv").write_text("kind,residue,value,error\n3j_hn_ha,3,17.5,0.42\n")  # no φ gives over 10 Hz
    status, out, _ = cli(*job)
    assert status == 0 and out.startswith("Do not use this model yet: 1 measurement lies far")
    assert "timescale is not reliable: data that cannot be matched" in out and "of ALA3, which no weights" in out


def test_more_metastable_states_than_there_are_states_are_explained(job, cli):
    status, out, _ = cli(*job, "--states", "5", "--metastable", "6")
    assert status == 0 and "--metastable 6 gave 5 metastable states: the model has only 5 connected states" in out


def test_results_of_a_newer_format_are_refused(job, cli):
    cli(*job)
    Path("results/summary.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(emenda.InputError, match="newer Emenda"):
        write_report(Path("results"))


def test_gb3_couplings_that_were_held_out_are_predicted_better(data, job):
    gb3 = data / "gb3"
    result = emenda.augment(
        gb3 / "md/*.xtc",
        topology=gb3 / "md/topology.pdb",
        data=f"3j_hn_ha:{gb3 / 'HN_HA_JC.dat'}",
        validate=f"3j_hn_cb:{gb3 / 'HN_CB_JC.dat'}",
        timestep="200ps",
        karplus="amm-tutorial",
        samples=0,
        out="gb3",
    )
    errors = [
        float(row["amm"]) - float(row["experiment"])
        for row in rows_of(Path("gb3/observables.csv"))
        if row["role"] == "validate"
    ]
    assert len(errors) == 47 and np.sqrt(np.mean(np.square(errors))) < 0.46
    assert result.results.simulations[0].kept >= 0.3 > result.results.simulations[0].kept_of_raw_frames
    for view in look(write_report(Path("gb3")), "gb3"):
        assert "fitted data: ³J(HN,Hα) of VAL21 (" in view.text and "held-out data: ³J(HN,Cβ) of ASP22 (" in view.text
        assert {"VAL21", "ASP22"} <= {label.split(" ")[0] for label in view.figures}
