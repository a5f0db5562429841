"""No run is lost, however it ends. On a CPU, a disturbed run must end exactly as an undisturbed one does."""

import errno
import itertools
import json
import os
import random
import shutil
import signal
from functools import partial
from pathlib import Path

import mdtraj
import numpy as np
import pytest
from molecules import bent, peptide, written
from running import Run, finish, outcome, shorten, tiny_command

from emenda.errors import SimulationError, Stopped
from emenda.runs.folder import claim
from emenda.runs.tasks import run_task
from emenda.simulation import pcst
from emenda.simulation.checkpoints import Preparation, Trajectory, load_checkpoint
from emenda.simulation.cpu.engine import CpuEngine

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module", params=["refine", "simulate"])
def job(request):
    return request.param


@pytest.fixture
def here(cli, monkeypatch):
    """The shortened command with its tasks in this process, where a test can meddle with them."""
    shorten(monkeypatch)
    return lambda *arguments: run_task(partial(cli, *arguments))


@pytest.fixture
def stored(job, tmp_path):
    """A run that the first release stopped after 0.8 ps, in another place."""
    return shutil.copytree(STORED, tmp_path / "données 1") / job


def progress(folder):
    """The ps that the furthest copy or trajectory has saved."""
    if (state := load_checkpoint(folder)) is not None:
        return 0.2 * state.moves
    return 0.004 * max(Trajectory.load(folder, n).steps for n in (1, 2)) if (folder / "topology.pdb").exists() else 0


def frames(folder):
    """The times and coordinates of the first copy or trajectory."""
    if (state := load_checkpoint(folder)) is not None:
        saved = np.array(state.frames(folder))
        return saved["time"][saved["copy"] == 0], saved["xyz"][saved["copy"] == 0]
    with (folder.parents[1] / "copy.xtc").open("wb") as copy:  # MDTraj reads no path with an accent
        copy.write((folder / "trajectory_0001.xtc").read_bytes())
    read = mdtraj.load(copy.name, top=folder / "topology.pdb")
    return read.time, read.xyz


def assert_goes_on(before, after, end):
    times, xyz = after
    np.testing.assert_allclose(times, np.linspace(0, end, len(times) + 1)[1:], rtol=1e-5)
    np.testing.assert_array_equal(xyz[: len(before[1])], before[1])
    assert len(xyz) > len(before[1]) > 0


def test_kills_and_signals_change_nothing(job, tmp_path, cli):
    log, folder, rng = tmp_path / "log", tmp_path / "run", random.Random(0)
    command = tiny_command(job, folder, "--time", "10ps")
    with Run(command, log) as run:
        run.wait_for((folder / "setup.json").exists)
        os.killpg(run.pid, signal.SIGSTOP)
        status, _, error = cli(*command)
        assert status == 2
        assert "in use by another" in error
        os.killpg(run.pid, signal.SIGCONT)
        run.wait(rng.uniform(0, 0.3))
        assert run.kill(), "a worker outlived its parent"
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        before = progress(folder)
        with Run(command, log) as run:
            run.wait_for(lambda: progress(folder) > before)  # noqa: B023
            if number == signal.SIGKILL:
                assert run.kill(), "a worker outlived its parent"
                with (folder / ("frames.bin" if job == "refine" else "trajectory_0001.xtc")).open("ab") as file:
                    file.write(b"half a frame")
                continue
            os.killpg(run.pid, number)  # as a terminal and Slurm do
            assert run.wait() == 128 + number
        assert "Repeat the same command" in log.read_text()
        assert "Traceback" not in log.read_text()
    end = f"{0.4 * (progress(folder) // 0.4 + 2):.1f}ps"  # where a segment ends
    for out in (folder, tmp_path / "calm"):
        finish(tiny_command(job, out, "--time", end), log)
    assert outcome(folder) == outcome(tmp_path / "calm") != {}


def test_a_run_stopped_at_each_stage_of_its_equilibration_ends_as_a_calm_one(tmp_path, here, monkeypatch):
    monkeypatch.setattr(pcst, "_SEGMENT_ON_CPU", 5000)  # some 0.1 ps
    folder, calm, save, stops = tmp_path / "run", tmp_path / "calm", Preparation.save, []

    def save_and_stop(state, out):
        save(state, out)
        if (stage := (state.equilibrated, state.scanned)) not in stops:
            stops.append(stage)
            raise Stopped("Stopped.")

    with monkeypatch.context() as stopping:
        stopping.setattr(Preparation, "save", save_and_stop)
        while here(*tiny_command("refine", folder, "--time", "0.4ps"))[0] == 75:
            assert len(stops) < 20
    assert any(0 < equilibrated < 0.2 for equilibrated, _ in stops)
    assert any(0 < scanned < 60 for _, scanned in stops)
    assert here(*tiny_command("refine", calm, "--time", "0.4ps"))[0] == 0
    assert outcome(folder) == outcome(calm)
    assert not (folder / "preparation.npz").exists()


def test_a_budget_chooses_the_copies_and_is_spent_once_over_all_resumptions(tmp_path, here, monkeypatch):
    clock, step, folder = [0.0], CpuEngine.step, tmp_path / "run"

    def step_of_a_second(engine, count):
        clock[0] += count
        step(engine, count)

    monkeypatch.setattr(CpuEngine, "step", step_of_a_second)
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    command = [*tiny_command("refine", folder)[:4], "--platform", "CPU", "--budget"]
    for cores, minutes in ((3, 9), (5, 9), (1, 16)):
        monkeypatch.setattr("emenda.workflows.refine.tempering.local_worker_count", lambda gpu, cores=cores: cores)
        status, _, error = here(*command, f"{minutes}min")
        assert status == 0, error
        assert 0 <= clock[0] - 60 * minutes < 3 * 66  # the steps of one segment of each copy
        summary = json.loads((folder / "summary.json").read_text())
        assert (summary["protocol"], summary["sampling"]["copies"]) == ("explicit", 3)


def test_a_stored_run_goes_on_in_another_place_on_another_platform(job, stored, here):
    before = frames(stored)
    status, _, error = here(*tiny_command(job, stored, "--time", "1.2ps", "--platform", "Reference"))
    assert status == 0, error
    assert_goes_on(before, frames(stored), 1.2)
    summary = json.loads((stored / "summary.json").read_text())
    assert {"versions", "settings", "seed", "input_sha256", "format"} <= summary.keys()


def test_a_resumed_run_does_not_score_its_ensemble_again(tmp_path, here, monkeypatch):
    monkeypatch.setattr("emenda.workflows.refine.inputs.gather_evidence", None)
    folder = shutil.copytree(STORED, tmp_path / "copy") / "refine"
    assert here(*tiny_command("refine", folder, "--time", "0.8ps"))[0] == 0


def test_max_hours_stops_with_the_status_that_means_try_again(job, stored, here):
    before = outcome(stored)
    status, _, error = here(*tiny_command(job, stored, "--time", "1ns", "--max-hours", "1e-9"))
    assert status == 75
    assert ("emenda select" in error) == (job == "refine")
    assert "Repeat the same command" in error
    assert outcome(stored) == before


@pytest.mark.parametrize("writes_left", [0, 1])
def test_a_full_disk_leaves_the_last_checkpoint_good(job, stored, here, monkeypatch, writes_left):
    writes, before, command = itertools.count(), frames(stored), tiny_command(job, stored, "--time", "1.2ps")
    sizes = [path.stat().st_size for path in stored.glob("*.xtc")]  # a file that has not grown needs no room

    def fsync(file):
        if os.fstat(file).st_size not in sizes and next(writes) >= writes_left:
            os.ftruncate(file, max(0, os.fstat(file).st_size - 5))
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        status, _, error = here(*command)
    assert status == 1
    assert str(stored) in error
    assert "No space left" in error
    assert here(*command)[0] == 0
    assert_goes_on(before, frames(stored), 1.2)


def test_dynamics_that_blow_up_are_tried_again_and_then_diagnosed(job, stored, here, monkeypatch):
    load, seeds, before = CpuEngine.load, [], frames(stored)

    def kick(engine, snapshot, seed):
        """The first try fails, and from the fifth on all do."""
        seeds.append(seed)
        speed = 1e7 if len(seeds) == 1 or len(seeds) > 4 else 1
        load(engine, snapshot._replace(velocities=speed * snapshot.velocities), seed)

    monkeypatch.setattr(CpuEngine, "load", kick)
    status, _, error = here(*tiny_command(job, stored, "--time", "10ps"))
    assert status == SimulationError.exit_status
    assert "blew up 4 times" in error
    assert len(set(seeds)) == len(seeds)
    assert_goes_on(before, frames(stored), {"refine": 1.2, "simulate": 1.0}[job])


@pytest.mark.parametrize("changed", ["--seed", "the model"])
def test_changed_inputs_are_refused_and_nothing_is_lost(job, stored, here, changed):
    before = outcome(stored)
    if changed == "the model":
        written(bent(peptide(15, 3), 1, 0), stored.parent / "start.pdb")
    status, _, error = here(*tiny_command(job, stored, "--seed", int(changed == "--seed")))
    assert status == 2
    assert ("--seed" in error) == (changed == "--seed")
    assert "holds a run with a different" in error
    assert outcome(stored) == before


def test_half_a_frame_is_cut_off_even_if_nothing_is_left_to_run(tmp_path, here):
    folder = shutil.copytree(STORED, tmp_path / "copy") / "simulate"
    before = outcome(folder)
    with (folder / "trajectory_0002.xtc").open("ab") as file:
        file.write(b"half a frame")
    assert here(*tiny_command("simulate", folder, "--time", "0.8ps"))[0] == 0
    assert outcome(folder) == before


def test_frames_that_were_cut_short_are_named(job, stored, here):
    file = stored / ("frames.bin" if job == "refine" else "trajectory_0001.xtc")
    os.truncate(file, 100)
    status, _, error = here(*tiny_command(job, stored, "--time", "2ps"))
    assert status == 2
    assert f"{file} is missing or cut short" in error
    assert file.stat().st_size == 100


@pytest.mark.parametrize("name", ["thesis.tex", "run.json"])
def test_a_folder_that_is_not_ours_is_left_alone(job, tmp_path, here, name):
    (folder := tmp_path / "mine").mkdir()
    (folder / name).write_text('{"job": "mine"}')
    status, _, error = here(*tiny_command(job, folder))
    assert status == 2
    assert "not an Emenda run" in error
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [(name, '{"job": "mine"}')]


def test_a_folder_from_a_later_release_is_refused(job, stored, here):
    manifest = json.loads((stored / "run.json").read_text())
    (stored / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    status, _, error = here(*tiny_command(job, stored))
    assert status == 2
    assert "newer Emenda" in error


def test_models_are_selected_from_a_running_run_without_touching_it(tmp_path, here):
    run = shutil.copytree(STORED, tmp_path / "copy") / "refine"
    with (run / "frames.bin").open("ab") as file:
        file.write(b"half a frame")
    before = outcome(run)
    with claim(run, "refine", {}):
        status, _, error = here("select", run, "--out", tmp_path / "models", "--max-temperature", 450)
    assert status == 0, error
    assert len(list((tmp_path / "models").glob("model_?.pdb"))) == 5
    assert json.loads((tmp_path / "models" / "summary.json").read_text())["selection"]["max_temperature"] == 450
    assert outcome(run) == before
