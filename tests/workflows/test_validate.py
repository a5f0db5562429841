"""`validate` against MolProbity's own code, whose answers structure/molprobity/make_answers.py stored."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from complexes import hetero_line
from cryoem.test_maps import write_mrc
from molecules import atom_lines, bent, peptide, villin, written

import emenda
from emenda.structure.geometry.vectors import dihedral, place
from emenda.structure.reading import read_structure
from emenda.structure.stereochemistry.contours import contour

ANSWERS = json.loads((Path(__file__).parents[1] / "structure/molprobity/answers.json").read_text())


@pytest.mark.parametrize("file", ANSWERS)
def test_figures_are_near_molprobitys(data, file):
    [found], theirs = emenda.validate(data / file), ANSWERS[file]
    assert found.clashscore == pytest.approx(theirs["clashscore"], abs=1, rel=0.05)
    # ramalyze leaves out modified residues and those by a stretched peptide bond, which shifts the shares of two files.
    assert found.ramachandran_favoured == pytest.approx(theirs["ramachandran_favoured"], abs=0.5)
    assert found.ramachandran_outliers == pytest.approx(theirs["ramachandran_outliers"], abs=0.1)


@pytest.mark.parametrize(
    ("table", "common", "eclipsed"),
    [
        ("rota8000-leu", (-65, 175), (0, 120)),
        ("rota8000-phetyr", (-65, -85), (120, 0)),
        ("lys", (-67, 180, 180, 180), (-67, 120, 0, 180)),
        ("arg", (-67, 180, 65, 85), (180, 180, 180, 0)),
    ],
)
def test_common_rotamers_are_favoured_and_eclipsed_ones_are_outliers(table, common, eclipsed):
    favoured, outlier = contour(table).level(np.radians([common, eclipsed]))
    assert favoured > 0.2 and outlier < 0.003


def test_the_command_prints_the_documented_json_and_sees_one_bad_rotamer(cli, tmp_path):
    good = peptide(0, 4)
    atoms, xyz = good.atoms_named(["N", "CA", "CB", "OG"])[1], good.xyz.copy()
    xyz[atoms[3]] = place(*xyz[atoms[:3]], 1.42, 1.94, np.radians(120))
    files = written(good, tmp_path / "good.pdb"), written(good.moved(xyz), tmp_path / "bad.pdb")
    status, out, _ = cli("validate", *files, "--json")
    first, second = json.loads(out)
    keys = ["model", "clashscore", "ramachandran_favoured", "ramachandran_outliers", "rotamer_outliers", "data"]
    assert status == 0 and list(first) == keys and first["data"] == []
    assert second["rotamer_outliers"] - first["rotamer_outliers"] == 25


def test_chi2_of_couplings_is_that_of_the_karplus_curve(cli, tmp_path):
    model = read_structure(path := written(villin(), tmp_path / "model.pdb"))
    n, ca, c = (model.xyz[atoms] for atoms in model.atoms_named(["N", "CA", "C"]).T)
    theta = dihedral(c[1:6], n[2:7], ca[2:7], c[2:7]) - np.radians(60)
    values = 7.97 * np.cos(theta) ** 2 - 1.26 * np.cos(theta) + 0.63 + 3  # Vögeli 2007, and two errors off
    rows = "".join(
        f"3j_hn_ha,{each.number},{value},1.5\n" for each, value in zip(model.residues[2:7], values, strict=True)
    )
    (tmp_path / "j.csv").write_text("kind,residue,value,error\n" + rows)
    [fit] = emenda.validate(path, data=tmp_path / "j.csv")[0].data
    assert (Path(fit.file).name, fit.kind, fit.count) == ("j.csv", "3j_hn_ha", 5)
    assert fit.chi2 == pytest.approx(4, abs=0.05)
    assert "4.0" in cli("validate", path, "--data", tmp_path / "j.csv")[1].split("3j_hn_ha")[1]


def test_it_says_how_the_data_were_predicted(cli, tmp_path):
    (tmp_path / "s2.csv").write_text(f"residue,S2,error\n{villin().residues[5].number},0.8,0.1\n")
    status, _, err = cli("validate", written(villin(), tmp_path / "model.pdb"), "--data", tmp_path / "s2.csv")
    assert status == 0 and "estimated from its packing" in err


def test_a_model_that_has_left_its_map_correlates_less(cli, tmp_path):
    density = write_mrc(tmp_path / "map.mrc", villin().xyz)
    files = written(villin(), tmp_path / "right.pdb"), written(bent(villin(), 3, 0), tmp_path / "wrong.pdb")
    right, wrong = emenda.validate(files, map=density, resolution=4)
    assert right.map_correlation > 0.98 > 0.9 > wrong.map_correlation
    assert right.q_score > wrong.q_score + 0.1
    status, out, error = cli("validate", files[0], "--map", density, "--json")
    [row] = json.loads(out)
    assert status == 0 and "estimated" in error and row["map_resolution"] == pytest.approx(4, rel=0.15)
    assert [fit["residue"] for fit in row["map_residues"]] == [str(residue) for residue in villin().residues]


def test_an_unknown_ligand_clashes_by_its_heavy_atoms(cli, tmp_path):
    model = peptide()
    on_top = model.xyz[model.atoms_named("CB")[2]] + np.array([[2.4, 0, 0], [3.8, 0, 0], [3.8, 1.4, 0]])
    lines = [hetero_line(f"N{index}", "LIG", xyz, "N") for index, xyz in enumerate(on_top)]
    (tmp_path / "with.pdb").write_text(atom_lines(model) + "".join(lines))
    status, out, error = cli("validate", written(model, tmp_path / "without.pdb"), tmp_path / "with.pdb", "--json")
    without, with_ligand = json.loads(out)
    assert status == 0 and "without hydrogens" in error and with_ligand["clashscore"] > without["clashscore"]


def test_a_trace_has_no_shares_and_a_heap_of_atoms_is_refused(tmp_path):
    [trace] = emenda.validate(written(villin().subset(villin().ca), tmp_path / "trace.pdb"))
    assert trace.ramachandran_favoured is None and trace.rotamer_outliers is None
    with pytest.raises(emenda.InputError, match="in Å"):
        emenda.validate(written(villin().moved(villin().xyz / 10), tmp_path / "nm.pdb"))


def test_subunits_parted_by_end_lines_scatter_as_one_tetramer(data, tmp_path):
    folder, path = data / "measurements/saxs/glucose_isomerase", tmp_path / "1XIB_4mer.pdb"
    path.write_bytes(lzma.decompress((folder / "1XIB_4mer.pdb.xz").read_bytes()))
    [found] = emenda.validate(path, data=f"saxs:{folder / 'glucose_isomerase.dat'}")
    assert found.data[0].chi2 == pytest.approx(1.084, rel=0.05)  # as FoXS finds
