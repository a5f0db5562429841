"""`emenda refine` from end to end."""

import json
from dataclasses import replace

import numpy as np
import pytest
from molecules import bent, dimer, peptide, villin, written

import emenda
from emenda.cli import main
from emenda.simulation import protocols
from emenda.structure.geometry.ideal import ideal_geometry
from emenda.structure.reading import read_structure, read_structures


def assert_sound_and_like(start, paths):
    assert [path.name for path in paths] == [f"model_{rank}.pdb" for rank in range(1, len(paths) + 1)]
    for model in map(read_structure, paths):
        assert model.residues == start.residues
        assert ideal_geometry(start).faults(model.xyz).sound
        assert np.linalg.norm((model.xyz - start.xyz)[start.ca].mean(axis=0)) < 1.5


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    main(["example", "refine", "--out", str(folder)])
    return folder


def test_the_example_says_that_it_is_synthetic_and_gains_as_little_as_real_predictions_do(example):
    result = emenda.Refinement.open(example / "refined")
    native = result.summary["native"]
    assert 0 < result.results.native.gain < 1.5  # one of 35 residues within one more of four cutoffs is 0.7
    assert "This example is synthetic" in (result.folder / "report.html").read_text("utf-8")
    assert native["top1"]["lddt"] > native["initial"]["lddt"]
    assert native["top5"] == native["models"][native["top5_rank"] - 1]
    assert_sound_and_like(read_structure(example / "start.pdb"), result.models)
    assert len({path.read_text() for path in result.models}) == len(result.models)
    assert read_structure(result.models[0]).b_factors == pytest.approx(
        result.summary["models"][0]["confidence"], abs=0.06
    )


def test_the_same_seed_gives_the_same_models_whatever_the_native(example, tmp_path):
    again = emenda.refine(example / "start.pdb", example / "ensemble", out=tmp_path)
    assert [path.read_text() for path in again.models] == [
        (example / "refined" / path.name).read_text() for path in again.models
    ]


def test_with_no_start_one_is_chosen_and_flags_may_stand_in_a_file(example, cli, tmp_path):
    (tmp_path / "job.toml").write_text(f"ensemble = [{json.dumps(str(example / 'ensemble'))}]\nseed = 3\n")
    status, _, err = cli("refine", "--config", tmp_path / "job.toml", "--out", tmp_path / "out")
    assert status == 0 and "No start was given" in err
    assert emenda.Refinement.open(tmp_path / "out").summary["seed"] == 3
    before, after = emenda.compare(
        [tmp_path / "out" / name for name in ("start.pdb", "model_1.pdb")], example / "native.pdb"
    )
    assert after.gdt_ts > 90 and after.rmsd < before.rmsd + 0.1


def test_with_no_evidence_quick_only_repairs_and_says_so(cli, tmp_path):
    status, _, err = cli("refine", written(villin(), tmp_path / "start.pdb"), "--out", tmp_path / "out")
    assert status == 0 and "only repairs and relaxes" in err
    assert emenda.compare(tmp_path / "out" / "model_1.pdb", tmp_path / "start.pdb")[0].rmsd < 0.2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--time", "5ns"], "--protocol explicit"),
        (["--protocol", "explicit", "--time", "5"], "200ps, 5ns"),
        (["--copies", "0"], "--copies"),
        (["--budget", "5ns"], "30min"),
        (["--budget", "5min", "--protocol", "quick"], "--budget is for dynamics"),
        (["--data", "j.dat", "--residues", "abc"], "2-27,30-55"),
        (["--resolution", "4"], "--map"),
        (["--map", "map.mrc"], "cannot be read as a map"),
        (["--map", "map.mrc", "--resolution", "4", "--protocol", "paper"], "as published"),
        (["--native", "absent.pdb"], "absent.pdb"),
        (["--protocol", "explicit", "--platform", "HIP"], "--platform HIP"),
    ],
)
def test_bad_settings_get_one_message_and_leave_nothing(cli, tmp_path, flags, words):
    status, out, err = cli("refine", written(peptide(), tmp_path / "start.pdb"), "--out", tmp_path / "out", *flags)
    assert (status, out) == (2, "") and words in err and "Traceback" not in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("protocol", "chains", "kind"), [("explicit", 2, "weighted EBM"), ("paper", 1, "EBM")])
def test_a_very_short_run_in_water_ends_with_models_and_says_how_short(tmp_path, monkeypatch, protocol, chains, kind):
    brief = replace(protocols.PROTOCOLS[protocol], equilibration=0.2, scan=0.2, clearance=8)
    monkeypatch.setitem(protocols.PROTOCOLS, protocol, brief)
    start = dimer(peptide(count=4)) if chains == 2 else peptide()
    members = [written(bent(start, 0.3, seed), tmp_path / "members" / f"{seed}.pdb") for seed in range(4)]
    path = written(start, tmp_path / "start.pdb")
    result = emenda.refine(path, members, out=tmp_path / "out", protocol=protocol, time="1.2ps", native=path)
    summary = result.summary
    assert_sound_and_like(read_structure(path), result.models)
    assert summary["restraint"]["kind"] == kind
    origins = "quick's model" if protocol == "explicit" else ("the average", "one frame")
    assert summary["models"][0]["origin"].startswith(origins)
    assert summary["sampling"]["time_per_copy_ps"] == pytest.approx(1.2)
    assert any("sampled very little: 1.2 ps" in warning for warning in summary["warnings"])
    assert summary["native"]["best_sampled"]["rmsd"] > 0
    assert 1 <= summary["room_temperature_ensemble"]["effective_size"] <= 6
    assert len(list(read_structures(result.folder / "room_temperature.pdb"))) == 6
