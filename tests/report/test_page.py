from importlib.resources import files
from xml.etree import ElementTree

from browser import open_page

from emenda.report.figures import literal, panels, save_figures, styled
from emenda.report.page import Colouring, Molecule, Page, Plot, Section, Table, Verdict, Viewer

HOSTILE = "<img src=x>$a_{$</script>"


@styled
def line():
    figure, [axes] = panels()
    axes.plot([0, 1], [0, 1])
    axes.set_title(literal(HOSTILE))
    return figure


def page():
    pdb = (files("emenda.examples") / "ala5" / "ala5.pdb").read_text()
    molecules = [Molecule(HOSTILE, f"REMARK {HOSTILE}\n{pdb}")]
    viewers = [Viewer(molecules, [Colouring(HOSTILE, "bfactor", (0, 5))], sticks=True), Viewer(molecules)]
    blocks = [HOSTILE, Plot(line(), "line", HOSTILE), Table([HOSTILE], [[HOSTILE]], HOSTILE), *viewers]
    verdict = Verdict(HOSTILE, "good", [HOSTILE], [HOSTILE], [("1", HOSTILE)])
    return Page(HOSTILE, HOSTILE, verdict, [Section(HOSTILE, blocks)])


def test_a_page_draws_offline_and_keeps_text_as_text(tmp_path):
    page().write(tmp_path / "report.html")
    seen = open_page(tmp_path / "report.html", tmp_path)
    assert seen.errors == seen.requests == []
    assert len(seen.painted) == 2 and min(seen.painted) > 300
    assert "img" not in seen.tags and HOSTILE in seen.text


def test_figures_are_saved_as_svg_with_their_text(tmp_path):
    save_figures(page().figures(), tmp_path)
    assert HOSTILE in ElementTree.parse(tmp_path / "line.svg").getroot().itertext()


def test_a_notebook_gets_the_page_in_a_frame():
    frame = ElementTree.fromstring(page()._repr_html_())
    assert frame.tag == "iframe" and "<!DOCTYPE html>" in frame.get("srcdoc")
