"""The report of each sort of refinement, as a browser shows it at two widths."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import WIDTHS, check, visit
from molecules import bent, peptide, tumbled, written
from running import shorten, tiny_command

import emenda
from emenda.cryoem.maps import write_map
from emenda.cryoem.simulated import simulated_map
from emenda.examples.refine import prepare
from emenda.report.refine.page import make_page, write_report
from emenda.results.refinement import DataFit
from emenda.results.sampling import Blend

HOSTILE = "<img src=x onerror=alert(1)>$a_{$"
STORED = Path(__file__).parents[1] / "workflows" / "stored"


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder, native = tmp_path_factory.mktemp("quick"), peptide(2, 18)
    for seed in range(4):
        written(bent(native, 1.0, seed), folder / "ensemble" / f"{HOSTILE}{seed}.pdb")
    start = written(bent(native, 2.0, 9), folder / f"{HOSTILE}.pdb")
    return emenda.refine(
        start, folder / "ensemble", native=written(tumbled(native), folder / "native.pdb"), out=folder / "out"
    )


def test_the_report_draws_offline_explains_its_terms_and_keeps_file_names_as_text(quick):
    text = check(quick.folder / "report.html", "quick")
    assert f"Refinement of {HOSTILE}.pdb" in text and "$a_{$0.pdb" in text
    assert f"→ {quick.results.native.top1.gdt_ts:.1f}" in text
    glossary = text.rpartition("\nTerms\n")[2]
    assert "GDT_TS From 0 to 100" in glossary and "lDDT From 0 to 1" in glossary and "SAXS" not in glossary


def test_the_table_of_models_claims_no_order_of_score(quick):
    best = quick.results.models[0]
    models = [best.changed(goap=-1.0), best.changed(goap=-2.0)]
    table = make_page(quick.folder, quick.results.changed(models=models)).sections[0].blocks[-1]
    assert [row[-1] for row in table.rows[:2]] == ["-1", "-2"] and "not sorted by score" in table.caption


def test_the_report_does_not_tell_where_its_inputs_lay(quick):
    page = (quick.folder / "report.html").read_text("utf-8")
    assert quick.folder.is_absolute() and quick.folder.parent.name not in page and "ensemble/&lt;img" in page


def test_figures_can_be_had_in_python(quick):
    figures = quick.figures()
    assert list(figures) == ["residues", "weights", "contacts"]
    assert list(figures["residues"].axes[0].lines[0].get_ydata()) == quick.summary["models"][0]["movement"]


def test_a_map_is_drawn_about_the_model(tmp_path):
    native = peptide(2, 18)
    write_map(simulated_map(native.xyz, 3.2, noise=0.05, rng=np.random.default_rng(0)), tmp_path / "map.mrc")
    start = written(bent(native, 1.0, 1), tmp_path / "start.pdb")
    page = emenda.refine(start, map=tmp_path / "map.mrc", resolution=3.2, out=tmp_path / "out").folder / "report.html"
    assert page.stat().st_size < 1e6
    with visit(page) as tab:
        for width in WIDTHS:
            tab.set_viewport_size({"width": width, "height": 900})
            tab.picture("map")
            assert tab.faults() == []
        assert "fits the map better than the start" in tab.text("h2 >> nth=0") and "Q-score Up to 1" in tab.text()

        def drawn():
            return tab.pixels(tab.locator(".stage canvas")).min(axis=-1) < 245

        tab.get_by_label("Show bonds").check()
        tab.get_by_label("start").uncheck()
        tab.get_by_label("map", exact=True).uncheck()
        atoms = drawn()
        tab.get_by_label("map", exact=True).check()
        tab.get_by_label("model 1").uncheck()
        density = drawn()
        assert density[atoms].mean() > 0.75 and density.sum() < 5 * atoms.sum()
        tab.get_by_label("Contour").fill("22")
        assert drawn().sum() < density.sum() / 2


def test_each_sort_of_data_is_plotted_and_the_worst_measurement_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr("emenda.guides.following._ROUNDS", 1)
    prepare(tmp_path)
    lines = (tmp_path / "held_out.csv").read_text().splitlines()
    value = float(lines[5].split(",")[5])
    lines[5] = f"rdc,6,N,6,H,{value - np.copysign(9, value):.1f},5"  # as if misassigned
    (tmp_path / "held_out.csv").write_text("\n".join(lines))
    files = {"data": [tmp_path / "rdcs.csv"], "validate": [tmp_path / "held_out.csv"]}
    done = emenda.refine(tmp_path / "start.pdb", out=tmp_path / "out", **files)
    fitted = done.results.data[0]
    misses = np.subtract(fitted.points.after, fitted.points.measured)
    assert np.linalg.norm(misses) / np.linalg.norm(fitted.points.measured) == pytest.approx(fitted.after, abs=0.001)

    q = np.linspace(0.01, 0.3, 30)
    curves = {
        name: np.exp(-((q * rg) ** 2) / 3).tolist() for name, rg in (("measured", 9), ("before", 11), ("after", 9))
    }
    others = [
        DataFit(file="s.dat", kind="saxs", role="fit", count=30, measure="χ²", before=1580, after=1.1).changed(
            points=curves | {"places": q.tolist(), "axis": "1/Å", "bound": 0}
        ),
        DataFit(file="x.csv", kind="crosslink", role="fit", count=3, measure="unmet", before=2, after=1).changed(
            points={
                "measured": [30] * 3,
                "before": [12, 35, 44],
                "after": [12, 22, 41],
                "places": [],
                "axis": "",
                "bound": 1,
            },
            unmet={"7 - 24": 41},
            unit="Å",
        ),
    ]
    text = check(write_report(done.folder, done.results.changed(data=[*done.results.data, *others])), "data")
    for words in ("held-out RDCs", "q (1/Å)", "length (Å)", "7 - 24 (41 Å)", "SAXS Small-angle", "Q factor The"):
        assert words in text
    worst = text.partition("Miss, in errors\n")[2].splitlines()[0].split("\t")
    assert worst[0].startswith("PHE6 N") and worst[1] == "held-out RDCs"


def test_the_first_releases_results_still_get_their_report(cli, tmp_path):
    folder = shutil.copytree(STORED / "select", tmp_path / "select")
    assert cli("report", folder)[0] == 0
    assert "the paper “Refining protein structures" in check(folder / "report.html", "short")


def test_the_command_reports_a_tempered_run_at_every_stage(cli, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED, tmp_path / "stored") / "refine"
    shorten(monkeypatch)
    assert cli(*tiny_command("refine", folder, "--time", "0.8ps"))[0] == 0  # it was stored before its selection

    def report():
        (folder / "report.html").unlink(missing_ok=True)
        assert cli("report", folder)[:2] == (0, f"{folder / 'report.html'}\n")
        return (folder / "report.html").read_text("utf-8")

    page = report()
    assert all(f'download="{name}.svg"' in page for name in ("residues", "walks", "temperatures", "clusters"))
    short = emenda.Refinement.open(folder).results
    long = short.changed(
        sampling=short.sampling.changed(crossings=40),
        selection=short.selection.changed(blend=Blend(share=0.49, possible_share=0.5)),
        restraint=short.restraint.changed(kind="weighted EBM", contact_count=3),
        warnings=[],
    )
    text = check(write_report(folder, long), "well-sampled")
    assert (
        "little more to gain" in text and "open room_temperature.pdb" in text and "weighted EBM Ensemble-based" in text
    )
    summary = json.loads((folder / "summary.json").read_text())
    summary["sampling"]["time_per_copy_ps"] /= 2  # as if it were being extended
    (folder / "summary.json").write_text(json.dumps(summary))
    assert "has not finished" in report()
    (folder / "summary.json").unlink()
    assert "has not finished" in (page := report()) and 'download="walks.svg"' in page
    assert "emenda select" in check(folder / "report.html", "unfinished")
    (folder / "checkpoint.npz").unlink()
    assert "has not begun to sample" in report()
    (folder / "setup.json").unlink()
    for path, words in ((folder, "no results yet"), (tmp_path, "not an Emenda run")):
        status, _, error = cli("report", path)
        assert status == 2 and words in error
