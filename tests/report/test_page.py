from importlib.resources import files
from xml.etree import ElementTree

import pytest
from browser import WIDTHS, visit

from emenda.report.figures import literal, panels, save_figures, styled, to_narrow_svg
from emenda.report.page import Page, Plot, Section, Table, Verdict
from emenda.report.viewer import Colouring, Molecule, Viewer

HOSTILE = "<img src=x>$a_{$</script>"


@styled
def line():
    figure, [axes] = panels()
    axes.plot([0, 1], [0, 1])
    axes.set_title(literal(HOSTILE))
    return figure


@styled
def wide():
    figure, grid = panels(3)
    figure.colorbar(grid[1].pcolormesh([[0, 1]]), ax=grid[1], label="time")
    return figure


def page():
    pdb = (files("emenda.examples") / "ala5" / "ala5.pdb").read_text()
    molecules = [Molecule(HOSTILE, f"REMARK {HOSTILE}\n{pdb}")]
    viewers = [Viewer(molecules, [Colouring(HOSTILE, "sequence")], sticks=True), Viewer(molecules)]
    blocks = [HOSTILE, Plot(line(), "line", HOSTILE), Table([HOSTILE], [[HOSTILE]], HOSTILE), *viewers]
    verdict = Verdict(HOSTILE, "good", [HOSTILE], [HOSTILE], [("1", HOSTILE)])
    return Page(HOSTILE, HOSTILE, verdict, [Section(HOSTILE, blocks)])


def test_a_page_draws_offline_and_keeps_text_as_text(tmp_path):
    page().write(tmp_path / "report.html")
    with visit(tmp_path / "report.html") as tab:
        assert tab.faults() == []
        assert len(tab.painted()) == 2 and min(tab.painted()) > 300
        assert tab.locator("img").count() == 0 and HOSTILE in tab.text()
        tab.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))")
        assert not tab.evaluate("window.ran"), "only the page's own scripts may run"


@pytest.mark.parametrize("width", WIDTHS)
def test_terms_are_explained_where_they_are_met_and_only_if_they_are_used(tmp_path, width):
    terms = {"RMSD": HOSTILE, "Cα RMSD": "Of the backbone.", "lDDT": "Unused.", "time": "Only in a figure."}
    sections = [Section("Models", ["The RMSD, and the RMSD again, of lDDT.pdb.", Plot(wide(), "wide")])]
    Page("", "", Verdict("", "good", ["Its Cα RMSD is low."]), sections, terms).write(tmp_path / "report.html")
    with visit(tmp_path / "report.html", width) as tab:
        assert tab.locator(".term").all_inner_texts() == ["Cα RMSD", "RMSD"]
        assert tab.locator(".glossary dt").all_inner_texts() == ["Cα RMSD", "RMSD", "time"]
        tab.locator(".term").last.hover()
        assert tab.locator(".tip").inner_text() == HOSTILE
        assert tab.faults() == []


def test_a_narrow_drawing_leaves_the_figure_as_it_was():
    figure = wide()
    assert to_narrow_svg(figure) and to_narrow_svg(line()) is None
    assert figure.get_figwidth() == pytest.approx(10.2)
    assert [axes.get_subplotspec().get_geometry()[:2] for axes in figure.axes[:3]] == [(1, 3)] * 3


def test_the_browser_check_finds_each_fault(tmp_path):
    (tmp_path / "bad.html").write_text(
        '<p style="width: 900px">wide</p><div style="width: 20px; overflow: auto">unbreakable</div>'
        '<svg width="60" height="60"><text y="20" font-size="6">tiny</text><text x="40" y="40">beyond</text></svg>'
        '<img src="absent.png"><script>missing()</script>'
    )
    with visit(tmp_path / "bad.html", 700) as tab:
        faults = " ".join(tab.faults())
    for fault in (
        "wider than the window",
        "cut off: unbreakable",
        "6.0 px",
        "cut off: beyond",
        "absent.png",
        "missing",
    ):
        assert fault in faults


def test_figures_are_saved_as_svg_with_their_text(tmp_path):
    save_figures(page().figures(), tmp_path)
    assert HOSTILE in ElementTree.parse(tmp_path / "line.svg").getroot().itertext()


def test_a_notebook_gets_the_page_in_a_frame():
    frame = ElementTree.fromstring(page()._repr_html_())
    assert frame.tag == "iframe" and "<!DOCTYPE html>" in frame.get("srcdoc")
