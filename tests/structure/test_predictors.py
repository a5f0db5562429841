"""Predictors' folders, as each program lays them out."""

import json
import shutil

import numpy as np
import pytest
from molecules import bent, tumbled, villin, written

from emenda.structure.confidence import StatedConfidence
from emenda.structure.ensemble import read_ensemble
from emenda.structure.files.collections import read_models
from emenda.structure.files.mmcif import mmcif_text
from emenda.structure.writing import pdb_text

START = villin()
COUNT = len(START.residues)
PAE = np.add.outer(np.arange(COUNT), np.arange(COUNT)) / 4
BURIAL = (np.linalg.norm(START.xyz[START.ca, None] - START.xyz[START.ca], axis=-1) < 10).sum(axis=1)
BURIAL = (BURIAL - BURIAL.min()) / np.ptp(BURIAL)

LAYOUTS = {
    "AlphaFold 2": ("unrelaxed_model_1_pred_0.pdb", {
        "ranking_debug.json": {"iptm+ptm": {"model_1_pred_0": 0.75}, "order": ["model_1_pred_0"]},
        "pae_model_1_pred_0.json": [{"predicted_aligned_error": PAE.tolist()}],
        "result_model_1_pred_0.pkl": "never unpickled",
    }),
    "AlphaFold 3": ("seed-1_sample-0/model.cif", {
        "seed-1_sample-0/summary_confidences.json": {"iptm": 0.5, "ranking_score": 0.75},
        "seed-1_sample-0/confidences.json": {"pae": PAE.tolist()},
        "TERMS_OF_USE.md": "terms",
    }),
    "AlphaFold Server": ("fold_x_model_0.cif", {
        "fold_x_summary_confidences_0.json": {"iptm": None, "ranking_score": 0.75},
        "fold_x_full_data_0.json": {"pae": PAE.tolist()},
        "templates/fold_x_template_hit_0_chains_a.cif": mmcif_text(START),
        "msas/fold_x_unpaired_msa_chains_a.a3m": ">query\nLSDE",
    }),
    "ColabFold": ("x_unrelaxed_rank_001_alphafold2_multimer_v3_model_1_seed_000.pdb", {
        "x_scores_rank_001_alphafold2_multimer_v3_model_1_seed_000.json": {"pae": PAE.tolist(), "iptm": 0.75},
        "x_env/templates_101/1vii.cif": mmcif_text(START),
        "x.done.txt": "",
    }),
    "Boltz": ("predictions/x/x_model_0.cif", {
        "predictions/x/confidence_x_model_0.json": {"confidence_score": 0.75, "iptm": 0.5},
        "predictions/x/pae_x_model_0.npz": {"pae": PAE},
    }),
    "Protenix": ("x_seed_1_sample_0.cif", {
        "x_seed_1_summary_confidence_sample_0.json": {"plddt": 88.0, "ranking_score": 0.75},
        "x_seed_1_full_data_sample_0.json": {"token_pair_pae": PAE.tolist()},
    }),
    "Chai": ("pred.model_idx_0.cif", {"scores.model_idx_0.npz": {"aggregate_score": [0.75], "iptm": [0.5]}}),
}  # fmt: skip


def laid_out(folder, layout):
    name, others = LAYOUTS[layout]
    for file, content in (others | {name: mmcif_text(bent(START, 1, 0), 60 + 35 * BURIAL)}).items():
        (path := folder / file).parent.mkdir(parents=True, exist_ok=True)
        if file.endswith(".npz"):
            np.savez(path, **content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_model_comes_with_its_scores_and_nothing_else_is_a_member(layout, zipped, tmp_path):
    folder = laid_out(tmp_path / "job", layout)
    ensemble = read_ensemble([tmp_path / shutil.make_archive(folder, "zip", folder) if zipped else folder], START)
    [stated] = ensemble.stated
    assert ensemble.left_out == {} and (stated.ranking or stated.iptm) == pytest.approx(0.75)
    assert stated.plddt == pytest.approx(60 + 35 * BURIAL, abs=0.01)
    assert layout == "Chai" or stated.pae == pytest.approx(PAE, abs=0.02)


def test_a_damaged_companion_is_passed_over(tmp_path):
    (laid_out(tmp_path, "AlphaFold 3") / "seed-1_sample-0" / "confidences.json").write_text('{"pae": [[1, 2')
    [stated] = read_ensemble([tmp_path], START).stated
    assert stated.pae is None and stated.ranking == 0.75


def test_a_second_copy_counts_once_and_the_one_with_scores_is_kept(tmp_path):
    written(tumbled(bent(START, 1, 0)), laid_out(tmp_path, "AlphaFold 3") / "best.pdb")
    ensemble = read_ensemble([tmp_path], START)
    assert [each.ranking for each in ensemble.stated] == [0.75]
    assert "a copy of" in ensemble.left_out[str(tmp_path / "best.pdb")]


@pytest.mark.parametrize(
    ("b_factors", "expected"),
    [
        (30 + 60 * BURIAL, 30 + 60 * BURIAL),
        (0.3 + 0.6 * BURIAL, 30 + 60 * BURIAL),
        (1.5 * np.exp(4 * (0.7 - (0.5 + 0.4 * BURIAL))), 50 + 40 * BURIAL),  # errors in Å, as RoseTTAFold makes them
        (60 - 40 * BURIAL, np.nan),  # a crystal's
        (np.full(COUNT, 15.0), np.nan),
    ],
)
def test_b_factors_are_read_as_what_they_are(b_factors, expected):
    stated = StatedConfidence.of(START.moved(START.xyz, b_factors=b_factors))
    np.testing.assert_allclose(stated.plddt, expected)


@pytest.mark.parametrize(("method", "states"), [("X-RAY DIFFRACTION", False), ("THEORETICAL MODEL", True)])
def test_the_b_factors_of_an_experiment_are_no_confidence(tmp_path, method, states):
    model = START.moved(START.xyz, b_factors=10 - 8 * BURIAL)  # they could be errors in Å
    (tmp_path / "a.pdb").write_text(f"EXPDTA    {method}\n{pdb_text(model)}")
    (tmp_path / "a.cif").write_text(f"{mmcif_text(model)}\n_exptl.method '{method}'\n")
    for read in read_models([tmp_path]):
        assert np.isfinite(StatedConfidence.of(read).plddt).all() == states


def test_real_folders_have_the_members_that_they_should(unpacked):
    for folder, count in {"protein_RNA_ADP_Mn/raw": 5, "6BJ9/raw": 6, "protein_DNA_ligand/raw": 7}.items():
        path = unpacked("predictions/cofold") / folder
        ensemble = read_ensemble([path], next(read_models([path])))
        assert len(ensemble) == count and all("a copy" in why for why in ensemble.left_out.values())
        assert all(each.ranking and np.nanmean(each.plddt) > 80 for each in ensemble.stated)
        assert not np.isnan(ensemble.xyz[:, -5:]).any()
