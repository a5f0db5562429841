import csv
import json
from pathlib import Path

import numpy as np
import pytest
from molecules import bent, part, peptide, tumbled, villin, written
from scipy.stats import spearmanr

import emenda
from emenda.scoring.pairs import ATOM_TYPES, DISTANCE_EDGES, Tables, typed_atoms
from emenda.scoring.potential import load_potential
from emenda.structure.geometry.vectors import dihedral
from emenda.structure.reading import read_structure


def test_the_bins_are_those_that_plain_trigonometry_gives():
    structure = peptide(count=10)
    atoms, counts, expected = typed_atoms(structure), Tables.zeros(np.int16), Tables.zeros(np.int16)
    atoms.count(structure.xyz, counts)
    xyz = structure.xyz[atoms.atoms]

    def unit(vector):
        return vector / np.linalg.norm(vector)

    def axes(i):
        first, second = (unit(structure.xyz[anchor] - xyz[i]) for anchor in atoms.anchors[i])
        z = first if atoms.terminal[i] else unit(first + second)
        x = unit(second - second @ z * z)
        return x, np.cross(z, x), z

    def sector(angle):
        return int(angle % (2 * np.pi) // (np.pi / 6))

    for i, j in zip(*np.triu_indices(len(xyz), 1), strict=True):
        r, apart = np.linalg.norm(xyz[i] - xyz[j]), atoms.positions[j] - atoms.positions[i]
        if apart == 0 or r >= 15:
            continue
        shell = np.digitize(r, DISTANCE_EDGES) - 1
        expected.distance[atoms.types[i], atoms.types[j], shell] += 1
        if apart >= 7 and atoms.anchors[[i, j]].min() >= 0:
            for a, b in ((i, j), (j, i)):
                (x, y, z), u = axes(a), (xyz[b] - xyz[a]) / r
                row = expected.direction[atoms.types[a], atoms.types[b], shell]
                row[0, int((u @ z + 1) * 6)] += 1
                row[1, sector(np.arctan2(u @ y, u @ x))] += 1
            chi = dihedral(xyz[i] + axes(i)[2], xyz[i], xyz[j], xyz[j] + axes(j)[2])
            expected.twist[atoms.types[i], atoms.types[j], shell, sector(chi)] += 1
    assert len(ATOM_TYPES) == 167 and expected.twist.sum() > 100
    assert all(np.array_equal(found, wanted) for found, wanted in zip(counts, expected, strict=True))


def test_turning_a_model_changes_nothing_but_only_the_angles_see_its_mirror_image():
    potential, structure = load_potential(), villin()
    score, mirrored = potential.score(structure), potential.score(structure.moved(-structure.xyz))
    assert potential.score(tumbled(structure)) == pytest.approx(score, rel=1e-3)
    assert mirrored.distance == pytest.approx(score.distance)
    assert mirrored.angular > 0.8 * score.angular


@pytest.mark.parametrize("kept", ["N CA C O CB", "N CA C O", "CA"])
def test_a_model_without_side_chains_scores_about_as_the_whole_one_and_better_than_a_wreck(kept):
    potential, bare = load_potential(), villin().subset(np.isin(villin().atom_names, kept.split()))
    assert potential.score(bare).goap == pytest.approx(potential.score(villin()).goap, rel=0.2)
    assert potential.score(bare).goap < potential.score(bent(villin(), 6, seed=0)).goap
    assert potential.score(villin()).goap < potential.score(part(villin(), range(20))).goap


def test_the_energies_of_residues_do_not_depend_on_what_a_member_lacks():
    whole, start = villin().xyz, villin()
    tail = (start.residue_of >= 25)[:, None]
    lacking = [np.where(absent, np.nan, whole) for absent in (start.is_side_chain[:, None], tail)]
    members = np.array([whole, tumbled(start).xyz, *lacking], np.float32)
    found = load_potential().residue_energies(start, members[:2])[0]
    backbone = start.subset(np.isin(start.atom_names, ["N", "CA", "C", "O", "CB"]))
    assert found.sum() == pytest.approx(load_potential().score(backbone).goap, rel=1e-3)
    _, _, bare, short = load_potential().residue_energies(start, members)
    assert bare == pytest.approx(found, abs=15) and bare.sum() == pytest.approx(found.sum(), rel=0.02)
    assert short[:25] == pytest.approx(found[:25], rel=0.03) and np.isnan(short[25:]).all()
    wrecked = load_potential().residue_energies(start, np.array([whole, whole + 30 * tail]))[1]
    assert (wrecked - found)[25:].sum() > 200


def test_a_damaged_potential_is_refused(tmp_path):
    np.savez_compressed(path := tmp_path / "own.npz", format=1)
    content = bytearray(path.read_bytes())
    start = 30 + content[26] + content[28]  # past the first member's header, name and extra field
    content[start] = 0xFF
    path.write_bytes(content)
    with pytest.raises(emenda.InputError, match="not a potential"):
        load_potential(path)


def test_users_can_train_their_own(cli, tmp_path):
    written(villin(), tmp_path / "set" / "a.pdb")
    (tmp_path / "set" / "README").write_text("not a structure")
    status, out, err = cli("train", tmp_path / "set", "--out", tmp_path / "own.npz")
    assert (status, "1 structures" in out, "README" in err) == (0, True, True)
    models = [tmp_path / "set" / "a.pdb", written(bent(villin(), 1, seed=0), tmp_path / "b.pdb")]
    own, shipped = (
        json.loads(cli("score", *models, "--json", *flags)[1]) for flags in (["--potential", tmp_path / "own.npz"], [])
    )
    assert own[0]["goap"] < own[1]["goap"]
    assert own[0]["goap"] != shipped[0]["goap"]
    status, _, err = cli("score", *models, "--potential", models[0])
    assert status == 2 and "emenda train" in err


@pytest.mark.parametrize(("target", "dfire"), [("T0967", 0.86), ("T0951", 0.74), ("T0980s1", 0.54)])
def test_it_ranks_casp_models_as_well_as_dfire_and_better_with_its_angles(unpacked, target, dfire):
    folder = unpacked(f"casp/{target}")
    with (folder / "official_scores.tsv").open() as table:
        official = {row["model"]: float(row["GDT_TS"]) for row in csv.DictReader(table, delimiter="\t")}
    models = [read_structure(path) for path in (folder / "ensemble").iterdir()]
    models = [model for model in models if len(model.ca) >= np.median([len(other.ca) for other in models])]
    scores = np.array([load_potential().score(model) for model in models])
    gdt = [-official[Path(model.name).stem] for model in models]
    assert spearmanr(scores.sum(axis=1), gdt)[0] >= dfire
    assert spearmanr(scores.sum(axis=1), gdt)[0] > spearmanr(scores[:, 0], gdt)[0]


@pytest.mark.parametrize("name", ["decoysrus_1ctf", "rosetta_1aaj"])
def test_the_native_ranks_first_among_its_decoys(unpacked, name):
    folder = unpacked(f"decoys/{name}")
    native, *decoys = emenda.score([folder / "native.pdb", folder / "decoys"])
    assert len(decoys) > 300
    assert native.goap < min(decoy.goap for decoy in decoys)
