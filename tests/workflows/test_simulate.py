import csv
import json
import shutil
from functools import partial
from pathlib import Path

import mdtraj
import numpy as np
import pytest
from complexes import hetero_line, ligand
from molecules import atom_lines, bent, peptide, written
from running import shorten, tiny_command
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import emenda
from emenda.runs.tasks import run_task
from emenda.simulation.checkpoints import Trajectory
from emenda.simulation.systems import load_system
from emenda.simulation.unbiased import advance
from emenda.units import BOLTZMANN

STORED = Path(__file__).parent / "stored"
IMPLICIT = {"solvent": "implicit", "platform": "Reference"}


def simulate(*models, **settings):
    return run_task(partial(emenda.simulate, models, **IMPLICIT | settings))


@pytest.fixture(scope="module")
def adaptive(tmp_path_factory):
    """Two rounds of three trajectories, from two models, with frames 1 ps apart: a spacing that stamps cannot tell."""
    folder, model = tmp_path_factory.mktemp("données"), peptide(15, 3)
    models = written(model, folder / "a.pdb"), written(bent(model, 1, 0), folder / "b.pdb")
    return simulate(*models, out=folder / "run", time="15ps", spacing="1ps", trajectories=3, rounds=2, temperature=400)


@pytest.fixture(scope="module")
def read(adaptive, tmp_path_factory):
    plain = shutil.copytree(adaptive.folder, tmp_path_factory.mktemp("plain") / "run")
    return {path.name: mdtraj.load(plain / path.name, top=plain / "topology.pdb") for path in adaptive.trajectories}


def test_trajectories_share_the_models_and_differ(adaptive, read):
    origins = [Path(each["origin"]).name for each in adaptive.summary["trajectories"][:3]]
    assert origins == ["a.pdb", "b.pdb", "a.pdb"]
    assert len({each.xyz.tobytes() for each in read.values()}) == 6
    for each in read.values():
        np.testing.assert_allclose(each.time, np.arange(1, 16))
        assert [residue.resSeq for residue in each.topology.residues] == [16, 17, 18]


def test_a_later_round_starts_where_it_says(adaptive, read, tmp_path, monkeypatch):
    folder = shutil.copytree(adaptive.folder, tmp_path / "run")
    monkeypatch.setattr("emenda.workflows.simulate.run.advance", lambda *_: None)
    flags = {name: adaptive.summary["settings"][name] for name in ("time", "spacing", "trajectories", "temperature")}
    simulate(*sorted(adaptive.folder.parent.glob("?.pdb")), out=folder, rounds=3, **flags)
    for number in (7, 8, 9):
        fresh = Trajectory.load(folder, number)
        file, _, time, _ = fresh.origin.split()
        np.testing.assert_allclose(fresh.snapshot.xyz, 10 * read[file].xyz[int(time) - 1], atol=1e-3)


def test_a_run_of_the_first_release_goes_on_to_a_new_round(tmp_path, cli, monkeypatch):
    """The new system's atoms must be in the order of the old frames."""

    def first_round_only(trajectories, *arguments):
        if trajectories[0].number == 1:
            advance(trajectories, *arguments)

    monkeypatch.setattr("emenda.workflows.simulate.run.advance", first_round_only)
    folder = shutil.copytree(STORED, tmp_path / "stored") / "simulate"
    status, _, error = run_task(partial(cli, *tiny_command("simulate", folder, "--time", "1ps", "--rounds", 2)))
    assert status == 0, error
    system, xyz = load_system(folder / "state/round_2.xml.gz"), Trajectory.load(folder, 4).snapshot.xyz
    rows = [system.getConstraintParameters(index) for index in range(system.getNumConstraints())]
    assert max(abs(np.linalg.norm(xyz[a] - xyz[b]) - 10 * length._value) for a, b, length in rows) < 0.02


def test_trajectories_keep_iupacs_prochiral_names(read):
    """Seen from Cα, the rest of the side chain, HB2 and HB3 follow each other clockwise."""
    for each in read.values():
        named = [{atom.name: atom.index for atom in residue.atoms} for residue in each.topology.residues]
        for hydrogen, sign in (("HB2", 1), ("HB3", -1)):
            rows = [[atoms[name] for name in ("CG", "CA", "CB", hydrogen)] for atoms in named if "CG" in atoms]
            assert rows and (np.sign(mdtraj.compute_dihedrals(each, rows)) == sign).all()


def test_models_may_name_and_order_a_ligands_atoms_differently(tmp_path, monkeypatch):
    monkeypatch.setattr("emenda.workflows.simulate.run.advance", lambda *_: None)
    drug, protein = ligand("OCC(=O)NC"), peptide(15, 3)
    xyz = drug.xyz + protein.xyz.max(axis=0) + 4
    for name, order in (("a", range(6)), ("b", [3, 5, 0, 2, 4, 1])):
        elements = drug.elements[list(order)]
        lines = [hetero_line(f"{elements[at]}{at}", "LIG", xyz[atom], elements[at]) for at, atom in enumerate(order)]
        (tmp_path / f"{name}.pdb").write_text(atom_lines(protein) + "".join(lines))
    simulate(tmp_path / "a.pdb", tmp_path / "b.pdb", out=tmp_path / "run", time="1ps", ligand="LIG=OCC(=O)NC")
    first, second = (Trajectory.load(tmp_path / "run", number).snapshot.xyz for number in (1, 2))
    np.testing.assert_allclose(first, second, atol=0.05)


def test_the_temperature_is_the_one_asked_for(adaptive, read):
    topology = next(iter(read.values())).topology
    masses, hydrogens = np.array([atom.element.mass for atom in topology.atoms]), 0
    for bond in topology.bonds:
        light, heavy = sorted(bond, key=lambda atom: atom.element.mass)
        if light.element.symbol == "H":
            masses[heavy.index], masses[light.index] = masses[heavy.index] - (3 - masses[light.index]), 3
            hydrogens += 1
    velocities = np.array([Trajectory.load(adaptive.folder, number).snapshot.velocities / 10 for number in range(1, 7)])
    freedom = 6 * (3 * len(masses) - hydrogens)
    temperature = np.sum(masses[:, None] * velocities**2) / (freedom * BOLTZMANN)
    assert temperature == pytest.approx(400, rel=3 * np.sqrt(2 / freedom))


@pytest.mark.parametrize(("clearance", "touches"), [(14, False), (2, True)])
def test_a_protein_that_touches_its_periodic_image_is_warned_of(clearance, touches, tmp_path, cli, monkeypatch):
    """A rod that lies along an edge of the box has no more room than the clearance."""
    shorten(monkeypatch)
    monkeypatch.setattr("emenda.simulation.solvents._CLEARANCE", clearance)
    model = peptide(14, 8)
    first, last = np.unravel_index(cdist(model.xyz, model.xyz).argmax(), [len(model.xyz)] * 2)
    turn, _ = Rotation.align_vectors([1, 0, 0], model.xyz[first] - model.xyz[last])
    start, out = written(model.moved(turn.apply(model.xyz)), tmp_path / "rod.pdb"), tmp_path / "données"
    flags = ["--time", "0.2ps", "--trajectories", 1, "--platform", "CPU"]
    status, _, error = run_task(partial(cli, "simulate", start, "--out", out, *flags))
    assert status == 0, error
    assert ("periodic image in 100% of the frames" in error) == touches
    summary = json.loads((out / "summary.json").read_text())
    assert summary["trajectories"][0]["share_touching_images"] == touches
    assert bool(summary["warnings"]) == touches


def test_augment_needs_only_the_folder_and_the_data(adaptive, tmp_path, cli):
    (data := tmp_path / "j.csv").write_text("kind,residue,value,error\n3j_hn_ha,17,7.0,0.5\n")
    status, _, error = cli("augment", adaptive.folder, "--data", data)
    assert status == 0, error
    assert json.loads((adaptive.folder / "augmented" / "summary.json").read_text())["timestep_ps"] == 1
    [row] = csv.DictReader((adaptive.folder / "augmented" / "observables.csv").read_text().splitlines())
    assert abs(float(row["amm"]) - 7) <= abs(float(row["msm"]) - 7)


@pytest.mark.parametrize("given", ["refine", "refine/frames.bin"])
def test_augment_refuses_a_tempered_run(given, tmp_path, cli):
    status, _, error = cli("augment", STORED / given, "--data", tmp_path / "j.csv")
    assert status == 2
    assert "kinetics mean nothing" in error
    assert "emenda simulate" in error


def test_a_finished_refinement_stands_for_its_models(tmp_path):
    refined = emenda.refine(written(peptide(15, 3), tmp_path / "start.pdb"), out=tmp_path / "refined")
    made = simulate(refined.folder, out=tmp_path / "run", time="0.1ps").summary["trajectories"]
    assert {Path(each["origin"]) for each in made} == {model.with_suffix(".cif") for model in refined.models}


@pytest.mark.parametrize(
    ("models", "settings", "complaint"),
    [
        (["a.pdb", "other.pdb"], {}, "other.pdb has other residues"),
        (["a.pdb"], {"spacing": "5fs"}, "whole number of 4 fs steps"),
        (["a.pdb"], {"spacing": "2ps", "time": "1ps"}, "It must make 1 to"),
        (["a.pdb"], {"spacing": "4fs", "time": "1ms"}, "It must make 1 to"),
        (["heme.pdb"], {"force_field": "CHARMM36", "time": "1ps"}, "CHARMM36 has no parameters for XYZ"),
        ([STORED / "refine"], {}, "not a finished refinement"),
        ([], {}, "nothing to simulate"),
    ],
)
def test_bad_input_is_refused_and_does_not_bind_the_folder(tmp_path, models, settings, complaint):
    good = written(peptide(15, 3), tmp_path / "a.pdb")
    written(peptide(3, 3), tmp_path / "other.pdb")
    ligand = "HETATM  999  C1  XYZ B 900      50.000  50.000  50.000  1.00  0.00           C\n"
    (tmp_path / "heme.pdb").write_text(atom_lines(peptide(15, 3)) + ligand)
    with pytest.raises(emenda.InputError, match=complaint):
        simulate(*(tmp_path / model for model in models), out=tmp_path / "run", **settings)
    assert len(simulate(good, out=tmp_path / "run", time="0.1ps", trajectories=1).trajectories) == 1
