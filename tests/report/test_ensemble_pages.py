"""Pages of `reweight`, and every kind of data, in a browser."""

import lzma
from pathlib import Path

import mdtraj
import numpy as np
import pytest
from browser import visit
from report import made_up
from report.looking import figure_faults, look

import emenda
from emenda.data.kinds import KINDS
from emenda.examples.augment import prepare
from emenda.report.ensembles.wording import kind_name
from emenda.report.figures import panels
from emenda.report.page import Page, Plot, Section, Verdict
from emenda.report.reweight.page import write_report
from emenda.results.fit import Observable


def test_each_kind_is_shown_as_its_field_shows_it_with_its_worst_point_labelled(tmp_path):
    results = made_up.reweighted(made_up.every_kind(np.random.default_rng(0)))
    labels = {
        *("I(q)", "q² · I(q)", "(predicted − measured) / σ"),
        *("RDC in gel", "RDC in phage", "violation (Å)", "CA chemical shift", "N chemical shift"),
        *("PRE ratio, label on 20", "I(para) / I(dia)", "Γ₂ (1/s)"),
        *("DEER trace A5 - A30", "DEER trace A9 - A40", "P(r)", "cross-links", "FRET efficiency", "Rg (Å)"),
    }
    terms = {"SAXS", "Kratky plot", "RDC", "Q", "PRE", "NOE", "DEER", "FRET", "S²", "Rg", "cross-link"}
    for view in look(write_report(made_up.store(results, tmp_path)), "every-kind"):
        assert labels <= set(view.figures) and terms <= set(view.terms)
        assert [view.figures.count(each) for each in ("ALA4 6.0σ", "LYS4–LYS34 6.0σ", "6.0σ")] == [7, 2, 3]


def test_every_kind_has_a_name_and_its_bound_is_known():
    for kind in KINDS.values():
        [row] = made_up.data_set(kind.name, [5.0], 1, 7, 3)[1]
        assert Observable(**row).side == kind.bound and "_" not in kind_name(kind.name)
        assert Observable(**row).deviation == (0 if kind.bound > 0 else -2)


def test_a_saxs_curve_from_coordinates_to_the_page(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    prepare(Path())
    mdtraj.load("run1.xtc", top="ala5.pdb", stride=10).save("some.xtc")
    q = np.linspace(0.02, 0.4, 80)
    noise = np.random.default_rng(0).normal(0, 0.01, len(q))
    np.savetxt("curve.dat", np.c_[q, np.exp(-((4.2 * q) ** 2) / 3) + noise, np.full(len(q), 0.01)])
    data = "--data", "saxs,unit=1/A:curve.dat", "--validate", "3j_hn_ha:fit.csv"
    status, printed, _ = cli("reweight", "some.xtc", "--topology", "ala5.pdb", *data, "--out", "o")
    assert status == 0
    for view in look("o/report.html", "reweight"):
        assert "SAXS, Kratky plot" in view.figures and "mean Rg (95% interval" in view.text
        assert len(view.verdict) > 10 and [each for each in view.verdict if each not in printed] == []


def test_pres_are_drawn_along_the_sequence_of_their_protons(data, tmp_path):
    acbp = data / "measurements/labels/pre_acbp"
    models, ratios = tmp_path / "1nti.pdb", acbp / "measured/exp36.dat"
    models.write_bytes(lzma.decompress((acbp / "1nti.pdb.xz").read_bytes()))
    result = emenda.reweight(models, data=f"pre,site=36:{ratios}", samples=0, out=tmp_path / "o")
    [axes] = result.figures()["fitted"].axes
    measured = dict(np.loadtxt(ratios))
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in axes.containers[0]}
    assert len(bars) > 50 and bars == pytest.approx({residue: measured[residue] for residue in bars})


def test_a_legend_on_the_data_and_text_on_text_are_found(tmp_path):
    figure, [axes] = panels()
    axes.plot([0, 1], label="line")
    axes.legend()
    axes.text(0.5, 0.5, "one")
    axes.text(0.5, 0.5, "other")
    Page("", "", Verdict("", "good"), [Section("", [Plot(figure, "bad")])]).write(tmp_path / "report.html")
    with visit(tmp_path / "report.html") as tab:
        assert figure_faults(tab) == ["a legend lies on a panel:  line ", '"one" lies on "other"']
