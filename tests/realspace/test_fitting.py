import numpy as np
import pytest
from molecules import bent, part, villin, with_ligand, written

import emenda
from emenda.cryoem.maps import write_map
from emenda.cryoem.simulated import simulated_map
from emenda.realspace import fitting
from emenda.realspace.energy import Prior
from emenda.realspace.fitting import Fitter
from emenda.realspace.packing import Packer
from emenda.realspace.rebuilding import Rebuilder
from emenda.realspace.target import Target
from emenda.simulation.regularising import regularise
from emenda.simulation.repair import repair
from emenda.structure.building import build_side_chains
from emenda.structure.model import Residue
from emenda.structure.reading import read_structure
from emenda.structure.stereochemistry.figures import stereochemistry_of

REPAIRED = repair(villin())
NATIVE, PRIOR = REPAIRED.structure, Prior.of(REPAIRED.ideal)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(fitting, "_ROUNDS", (3, 3))
    monkeypatch.setattr(fitting, "_TRIALS", (15, 15))


def map_of(structure, resolution=3.5):
    return simulated_map(structure.xyz, resolution, 0.1, np.random.default_rng(0))


def errors(xyz):
    return np.linalg.norm(xyz - NATIVE.xyz, axis=1)[NATIVE.ca]


def out_of_register(first=22):
    """From that residue on, each has the backbone of the one before it."""
    xyz, backbones = NATIVE.xyz.copy(), NATIVE.atoms_named(["N", "CA", "C", "O"])
    xyz[backbones[first:]] = xyz[backbones[first - 1 : -1]]
    xyz[backbones[first]] += 2.0
    xyz[NATIVE.atom_names == "OXT"] = xyz[backbones[-1, 3]] + 1.0
    xyz = build_side_chains(NATIVE, xyz, range(first, len(backbones)))
    return regularise(REPAIRED.ideal, xyz, np.where(np.abs(NATIVE.residue_of - first) < 2, 1.0, 50.0))


def fitted(xyz, density, prior=PRIOR):
    fitter = Fitter(prior, NATIVE.moved(xyz), density)
    elastic = fitter.elastic(xyz)
    return elastic, fitter.polished(fitter.rebuilt(elastic, np.random.default_rng(0), lambda: None))


def test_a_helix_out_of_register_is_mended_where_bending_cannot():
    elastic, rebuilt = fitted(out_of_register(), map_of(NATIVE))
    assert np.median(errors(elastic)[23:]) > 2.5 and np.median(errors(rebuilt)[23:]) < 0.6


def test_threading_alone_shifts_the_register():
    rebuilder = Rebuilder(PRIOR, Target.of(map_of(NATIVE), NATIVE, 3.5), out_of_register(), np.random.default_rng(0))
    rebuilder.settle()
    assert rebuilder.shift_register() > 0 and np.median(errors(rebuilder.xyz)[23:]) < 0.7


def test_the_density_chooses_the_rotamers_of_rings():
    rings = np.flatnonzero(np.isin(NATIVE.residue_names, ["PHE", "TRP"]))
    own = np.isin(NATIVE.residue_of, rings) & NATIVE.is_side_chain
    packed = Packer(NATIVE, Target.of(map_of(NATIVE), NATIVE, 3.5)).repacked(NATIVE.xyz + 30 * own[:, None], rings)
    for atoms in map(NATIVE.atoms_of, rings):
        assert np.linalg.norm((packed - NATIVE.xyz)[atoms].mean(axis=0)) < 0.6


def test_a_right_model_stays_even_where_the_map_shows_nothing():
    _, rebuilt = fitted(NATIVE.xyz, map_of(part(NATIVE, range(9, len(NATIVE.residues)))))
    assert errors(rebuilt)[10:].mean() < 0.4 and errors(rebuilt).max() < 2


def test_fixed_atoms_stay_though_they_fit_poorly():
    start, fixed = out_of_register(), np.isin(NATIVE.residue_of, range(26, 30))
    _, rebuilt = fitted(start, map_of(NATIVE), Prior.of(REPAIRED.ideal, fixed))
    assert rebuilt[fixed] == pytest.approx(start[fixed], abs=1e-6)


def test_a_ligand_is_fitted_with_its_protein(tmp_path):
    beside = NATIVE.xyz[NATIVE.xyz[:, 0].argmax()] + np.array([5.5, 0, 0])
    native = with_ligand(NATIVE, "Oc1ccccc1", Residue("B", 1, "", "IPH"), beside)
    write_map(map_of(native), tmp_path / "map.mrc")
    start = bent(native, 1.5, seed=2).xyz + ~native.is_protein[:, None] * np.array([0.6, 0.8, 0])
    result = emenda.refine(
        written(native.moved(start), tmp_path / "start.pdb"),
        out=tmp_path / "out",
        map=tmp_path / "map.mrc",
        resolution=3.5,
    )
    off = read_structure(result.models[0]).xyz - native.xyz
    assert np.linalg.norm(off[~native.is_protein].mean(axis=0)) < 0.5
    assert np.linalg.norm(off[native.ca], axis=1).mean() < 0.5
    assert not any(result.summary["models"][0]["geometry_faults"].values())


def test_a_docked_start_that_no_fit_bears_out_keeps_its_shape(tmp_path):
    jumbled = NATIVE.xyz + np.random.default_rng(0).normal(0, 2.5, NATIVE.xyz.shape)
    write_map(map_of(NATIVE.moved(jumbled)), tmp_path / "map.mrc")
    start = written(NATIVE, tmp_path / "start.pdb")
    result = emenda.refine(start, out=tmp_path / "out", map=tmp_path / "map.mrc", resolution=3.5)
    assert result.results.placement.is_where_given and not result.results.placement.is_clear
    assert emenda.compare(result.models[0], start)[0].rmsd < 0.3


def test_a_model_built_de_novo_nears_the_deposited_one_in_an_experimental_map(unpacked, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_TRIALS", (30, 30))
    monkeypatch.setattr(fitting, "_ROUNDS", (5, 5))
    folder = unpacked("cryoem/emd_5925")
    start = folder / "models/5925_original_1.pdb"
    model = emenda.refine(start, out=tmp_path / "out", map=folder / "map.mrc", resolution=3.6).models[0]
    before, after = emenda.compare([start, model], folder / "native.pdb")
    assert after.gdt_ts > before.gdt_ts + 4  # bending alone gains about 1
    geometry = stereochemistry_of(read_structure(model))
    assert geometry.clashscore < 4 and geometry.ramachandran_favoured > 93 and geometry.rotamer_outliers < 2
