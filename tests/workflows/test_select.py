"""`select` chooses as the run did, unless it is told otherwise."""

import shutil
from functools import partial

import pytest
from molecules import peptide, written
from running import shorten

import emenda
from emenda.runs.tasks import run_task
from emenda.scoring.potential import load_potential

COUPLINGS = "kind,residue,value,error\n3j_hn_ha,{},9.5,0.5\n"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A run whose files have relative names, with data that need an offset, and a potential of its own."""
    folder = tmp_path_factory.mktemp("select")
    (folder / "j.csv").write_text(COUPLINGS.format(7))
    potential = load_potential()
    type(potential)(type(potential.energies)(*(table // 2 for table in potential.energies))).save(folder / "own.npz")
    written(peptide(15, 3), folder / "start.pdb")
    settings = {"data": "j.csv", "residue_offset": 10, "potential": "own.npz", "max_temperature": 450, "fix": "16"}
    with pytest.MonkeyPatch.context() as monkeypatch:
        shorten(monkeypatch)
        monkeypatch.chdir(folder)
        monkeypatch.setattr("emenda.report.refine.page.write_report", lambda *_: None)
        run_task(partial(emenda.refine, "start.pdb", out="run", protocol="explicit", time="2ps", **settings))
    return folder


@pytest.fixture
def folder(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "copy"))
    monkeypatch.setattr("emenda.report.refine.page.write_report", lambda *_: None)
    return tmp_path / "copy"


@pytest.mark.parametrize("is_finished", [True, False])
def test_with_no_flags_it_gives_the_runs_own_models(folder, cli, is_finished):
    first = emenda.Refinement.open("run")
    if not is_finished:
        (folder / "run" / "summary.json").unlink()
    status, _, error = cli("select", "run", "--out", "again")
    assert status == 0, error
    again = emenda.Refinement.open("again")
    assert again.results.selection == first.results.selection
    assert again.results.data == first.results.data != []
    assert [path.read_text() for path in again.models] == [path.read_text() for path in first.models]
    assert "--data j.csv" in error and "--potential own.npz" in error


def test_a_flag_wins_even_at_its_default_and_other_data_bring_their_own_settings(folder, cli):
    (folder / "other.csv").write_text(COUPLINGS.format(17))
    status, _, error = cli("select", "run", "--out", "again", "--max-temperature", 300, "--data", "other.csv")
    assert status == 0, error
    results = emenda.Refinement.open("again").results
    assert results.selection.max_temperature == 300
    assert [fit.file for fit in results.data] == ["other.csv"]
    assert results.settings["potential"] == "own.npz"


def test_data_with_no_files_leaves_the_runs_out(folder, cli):
    status, _, error = cli("select", "run", "--out", "again", "--data")
    assert status == 0, error
    assert emenda.Refinement.open("again").results.data == []


@pytest.mark.parametrize(("file", "flag"), [("j.csv", "--data"), ("own.npz", "--potential")])
def test_a_file_that_has_gone_is_asked_for(folder, cli, file, flag):
    (folder / file).unlink()
    status, _, error = cli("select", "run", "--out", "again")
    assert status == 2
    assert f"was made with {flag} {file}" in error
    assert not (folder / "again").exists()
