import csv

import numpy as np
import pytest
from molecules import bent, peptide, tumbled, villin, written
from running import shorten, tiny_command
from scipy import ndimage

import emenda
from emenda.cryoem.agreement import correlations, q_scores
from emenda.cryoem.halves import check_halves, halves_about
from emenda.cryoem.maps import read_reconstruction, write_map
from emenda.cryoem.simulated import simulated_map
from emenda.cryoem.spectra import estimate_resolution, half_map_resolution
from emenda.errors import InputError
from emenda.structure.reading import read_structure

NATIVE = villin()
# Of the first residues of EMD-5925's model, by jqscore 0.2.0, a port of MapQ.
MAPQ = [0.378, 0.375, 0.436, 0.372, 0.269, 0.160, 0.420, 0.368, 0.344, 0.211, 0.498]


def saved(density, path):
    write_map(density, path)
    return read_reconstruction(path)


def write_halves(folder, noise, resolution=3.2):
    """The map is their sum, sharpened, on another scale."""
    first, second = (simulated_map(NATIVE.xyz, resolution, noise, np.random.default_rng(seed)) for seed in (0, 1))
    both = first.holding(first.values + second.values)
    full = both.holding(50 * (both.values - 0.5 * both.smoothed(1).values))
    return [saved(each, folder / f"{name}.mrc") for name, each in {"full": full, "a": first, "b": second}.items()]


def test_q_scores_are_those_of_mapq_and_the_resolution_is_the_published_one(unpacked):
    folder = unpacked("cryoem/emd_5925")
    native, whole = read_structure(folder / "native.pdb"), read_reconstruction(folder / "map.mrc")
    assert q_scores(whole.around(native.xyz, 3.6), native).by_residue[:11] == pytest.approx(MAPQ, abs=0.045)
    assert estimate_resolution(whole) == pytest.approx(3.6, abs=0.3)


@pytest.mark.parametrize("resolution", [3, 6])
def test_the_resolution_of_a_filtered_map_is_its_cutoff(tmp_path, resolution):
    density = simulated_map(NATIVE.xyz, resolution, 0.1, np.random.default_rng(0), margin=20)
    assert estimate_resolution(saved(density, tmp_path / "map.mrc")) == pytest.approx(resolution, rel=0.16)


def test_an_unfiltered_map_alone_gives_about_the_resolution_of_its_halves(tmp_path):
    clean, rng = simulated_map(NATIVE.xyz, 4, margin=22).smoothed(1.3), np.random.default_rng(0)
    halves = clean.values + rng.normal(0, 0.2, (2, *clean.values.shape))
    a, b, full = (saved(clean.holding(each), tmp_path / "map.mrc") for each in (*halves, halves.mean(axis=0)))
    assert half_map_resolution(a, b) > 3.5  # where its voxels would allow 2
    assert estimate_resolution(full) == pytest.approx(half_map_resolution(a, b), rel=0.15)


def test_only_misplaced_residues_fit_badly_whatever_lies_beside_them():
    density = simulated_map(
        np.concatenate([NATIVE.xyz, NATIVE.xyz + np.array([0, 0, 30])]), 3.2, 0.1, np.random.default_rng(0)
    )
    is_wrong = NATIVE.residue_of >= 30
    found = correlations(density, NATIVE.moved(NATIVE.xyz + is_wrong[:, None] * [3, 0, 0])).by_residue
    assert correlations(density, NATIVE).overall > 0.93
    assert np.median(found[:28]) > 0.9 and found[31:].max() < 0.7


@pytest.mark.parametrize("given", [(0, 1, 2), (0, 2), (1, 2)], ids=["both", "one with the sum", "one with the other"])
def test_the_working_and_the_free_map_share_no_noise(tmp_path, given):
    maps = write_halves(tmp_path, noise=0.3)
    whole, *halves = (maps[index] for index in given)
    check_halves(whole, halves)
    work, free = halves_about(density := whole.around(NATIVE.xyz, 3.2), whole, halves)
    is_solvent = ndimage.binary_erosion(density.values != 0, iterations=2)
    is_solvent[tuple(density.nodes_near(NATIVE.xyz, 6)[0].T)] = False
    assert abs(np.corrcoef(work.values[is_solvent], free.values[is_solvent])[0, 1]) < 0.1
    assert min(correlations(half, NATIVE).overall for half in (work, free)) > 0.6


def test_half_maps_that_cannot_check_each_other_are_refused(tmp_path):
    full, a, _ = write_halves(tmp_path, noise=0.3)
    for halves in ([a, a], [full, a], [full]):
        with pytest.raises(InputError, match="same noise"):
            check_halves(full, halves)
    with pytest.raises(InputError, match="does not match"):
        check_halves(full, [saved(simulated_map(tumbled(NATIVE).xyz, 3.2), tmp_path / "other.mrc")])


def test_an_undocked_start_is_refined_judged_and_reported(cli, tmp_path):
    write_halves(tmp_path, noise=0.2)
    start, out = written(tumbled(bent(NATIVE, 1.2, seed=1)), tmp_path / "start.pdb"), tmp_path / "out"
    halves = ["--half-map", tmp_path / "a.mrc", tmp_path / "b.mrc"]
    status, printed, notes = cli("refine", start, "--map", tmp_path / "full.mrc", *halves, "--out", out)
    assert status == 0 and "not docked" in notes and "from the half maps" in notes and "half map" in printed
    results, model = emenda.Refinement.open(out).results, read_structure(out / "model_1.pdb")
    assert np.linalg.norm(model.xyz - NATIVE.xyz, axis=1)[NATIVE.ca].mean() < 0.6  # with no superposition
    assert results.map.half_maps.work > results.map.half_maps.free > 0.6
    assert results.models[0].mean_confidence > 80  # with no pLDDT and no ensemble
    rows = list(csv.DictReader((out / "residues.csv").read_text().splitlines()))
    density = read_reconstruction(tmp_path / "full.mrc").around(model.xyz, results.map.resolution)
    expected = q_scores(density, model).by_residue
    assert [float(row["q_score"]) for row in rows] == pytest.approx(expected, abs=0.04)
    assert [float(row["confidence"]) for row in rows] == pytest.approx(model.b_factors, abs=0.06)
    assert "was not docked" in (out / "report.html").read_text("utf-8")


def test_a_run_in_water_keeps_its_placement_for_select(cli, tmp_path, monkeypatch):
    shorten(monkeypatch)
    write_map(simulated_map(peptide(15, 3).xyz, 3), tmp_path / "map.mrc")
    assert cli(*tiny_command("refine", tmp_path / "run", "--map", tmp_path / "map.mrc"))[0] == 0
    assert cli("select", tmp_path / "run", "--out", tmp_path / "again")[0] == 0
    first, again = (emenda.Refinement.open(tmp_path / name).results for name in ("run", "again"))
    assert again.placement == first.placement and first.placement.is_where_given
    assert len(again.map.residues) == 3 and again.map.correlation_after > 0.6
