"""The 3D view of a refinement, used in a browser. One page serves all: two chains and a ligand."""

from types import SimpleNamespace

import numpy as np
import pytest
from browser import WIDTHS, visit
from matplotlib.image import imread
from molecules import bent, dimer, peptide, with_ligand, written

import emenda
from emenda.report.refine.page import write_report
from emenda.structure.model import Residue

# Chain A is sure and still. Chain B is less so, and ends in a floppy tail.
CONFIDENCE = [96.0] * 12 + [88.0] * 8 + [30.0] * 4
MOVEMENT = [0.3] * 14 + [1.0] * 6 + [5.0, 10.0, 15.0, 25.0]
INTERFACES = [
    {"between": ["chain A", "chain B"], "confidence": 80},
    {"between": ["IPH L:1", "chain A"], "confidence": 35},
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, helix = tmp_path_factory.mktemp("complex"), peptide(20, 12)
    chains = dimer(helix.moved(helix.xyz[:, [1, 2, 0]] * [1, -1, -1]), gap=3.2)
    edge = chains.xyz[chains.xyz[:, 1].argmin()]
    native = with_ligand(chains, "c1ccccc1O", Residue("L", 1, "", "IPH"), edge - [0, 5, 0])
    members = [written(bent(native, 0.4, seed), folder / f"{seed}.pdb") for seed in range(3)]
    start = written(bent(native, 1.5, 9), folder / "start.pdb")
    done = emenda.refine(start, members, native=written(native, folder / "native.pdb"), out=folder / "out")
    best = done.results.models[0].changed(confidence=CONFIDENCE, movement=MOVEMENT, interfaces=INTERFACES)
    results = done.results.changed(models=[best, *done.results.models[1:]])
    return SimpleNamespace(page=write_report(done.folder, results), labels=results.start.residues, best=best)


@pytest.fixture(scope="module", params=WIDTHS)
def opened(run, request):
    with visit(run.page, request.param) as tab:
        assert tab.faults() == []
        yield tab


@pytest.fixture
def tab(opened):
    opened.get_by_role("button", name="Reset").click()
    opened.locator(".stage").evaluate("(stage) => stage.scrollIntoView()")
    yield opened
    assert opened.faults() == []


def view(tab):
    """As it is shown. The canvas has twice as many pixels each way."""
    return tab.pixels(tab.locator(".stage canvas"))[::2, ::2]


def is_like(picture, other):
    return (np.abs(picture - other) > 40).mean() < 0.002


def colour_of(swatch):
    return np.array(swatch.evaluate("(i) => getComputedStyle(i).backgroundColor.match(/\\d+/g).map(Number)"))


def legend(tab):
    return {entry.inner_text(): colour_of(entry.locator("i")) for entry in tab.locator(".legend li").all()}


def painted_in(pixels, colour):
    """Which pixels have that colour. Shading only scales it, so the direction of red, green and blue is compared."""
    lengths = np.linalg.norm(pixels, axis=-1)
    is_alike = pixels @ colour / np.maximum(lengths, 1) / np.linalg.norm(colour) > 0.9995
    return is_alike & (lengths > 0.5 * np.linalg.norm(colour)) & (lengths < 1.02 * np.linalg.norm(colour))


def spot(tab, place):
    """Where the residue in that place is drawn, in the window."""
    find = "(figure, place) => figure.view.gl.modelToScreen(figure.view.atomAt(place).atom)"
    found = tab.locator(".viewer").evaluate(find, place)
    return found["x"], found["y"] - tab.evaluate("scrollY")


def shown_plot(tab):
    return tab.locator('svg:visible [id^="residue-axis"]').first


@pytest.mark.parametrize(
    ("colouring", "bands"),
    [
        ("confidence", {3: "90 or more", 16: "70 to 90", 22: "under 50"}),
        ("movement", {3: "0.2 to 0.5 Å", 16: "1 to 2 Å", 22: "2 Å or more"}),
        ("chain", {3: "chain A", 18: "chain B"}),
    ],
)
def test_residues_are_painted_as_the_legend_says_and_a_tail_does_not_set_the_scale(tab, colouring, bands):
    tab.get_by_label("start").uncheck()
    tab.get_by_label("Colour by").select_option(colouring)
    pixels, colours, frame = view(tab), legend(tab), tab.locator(".stage canvas").bounding_box()
    for place, band in bands.items():
        x, y = np.rint(np.subtract(spot(tab, place), (frame["x"], frame["y"]))).astype(int)
        near = pixels[y - 14 : y + 15, x - 14 : x + 15]
        assert max(colours, key=lambda name: painted_in(near, colours[name]).sum()) == band
        assert painted_in(near, colours[band]).sum() > 10


def test_pointing_at_a_residue_names_it_and_marks_it_in_the_plot(tab, run):
    tab.mouse.move(*spot(tab, 18))
    assert tab.text(".tip") == f"{run.labels[18]} · model 1\nconfidence 88\nmovement 1.00 Å"
    axes, cursor = shown_plot(tab).bounding_box(), tab.locator("svg:visible .cursor").first.bounding_box()
    assert (cursor["x"] - axes["x"]) / axes["width"] == pytest.approx(18.5 / 24, abs=0.01)


def test_pointing_at_the_plot_finds_the_residue_and_a_click_goes_there(tab, run):
    axes, frame = shown_plot(tab).bounding_box(), tab.locator(".stage").bounding_box()
    tab.mouse.move(axes["x"] + axes["width"] * 3.5 / 24, axes["y"] + 20)
    ring = tab.locator(".ring").bounding_box()
    assert tab.text(".tip").startswith(run.labels[3])
    assert (ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2) == pytest.approx(spot(tab, 3), abs=2)
    tab.mouse.down()
    tab.mouse.up()
    middle = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
    assert spot(tab, 3) == pytest.approx(middle, abs=60)


def test_a_ligand_is_drawn_listed_and_can_be_gone_to(tab, run):
    tab.picture("complex")
    for words in ("How IPH L:1 and chain A meet is in doubt", "chain A and chain B", "Ligand RMSD", "DockQ"):
        assert words in tab.text()
    tab.get_by_label("Colour by").select_option("chain")
    before = painted_in(view(tab), legend(tab)["chain L"]).sum()
    tab.get_by_label("Go to").select_option("IPH L:1")
    assert painted_in(view(tab), legend(tab)["chain L"]).sum() > 1.5 * before > 0
    tab.mouse.move(*spot(tab, 24))
    assert tab.text(".tip").startswith(f"IPH L:1 · model 1\nconfidence {run.best.other_confidence['IPH L:1']:.0f}")


def test_start_and_native_keep_their_own_looks_on_any_scale(tab):
    tab.get_by_label("native").check()
    tab.get_by_label("model 1").uncheck()
    grey, magenta = (colour_of(tab.locator(f".swatch.{role}")) for role in ("background", "reference"))
    assert np.linalg.norm(grey - magenta) > 120
    start, native = (painted_in(view(tab), colour).sum() for colour in (grey, magenta))
    assert native > start > 100, "the start is a thin line"


def test_the_wheel_scrolls_the_page_and_zooms_only_with_ctrl(tab):
    before, top = view(tab), tab.evaluate("scrollY")
    tab.mouse.move(*spot(tab, 3))
    tab.mouse.wheel(0, -100)
    tab.wait_for_function(f"() => scrollY == {top - 100}")
    tab.mouse.move(5, 5)
    assert is_like(view(tab), before)
    tab.locator(".stage").hover()
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -100)
    tab.keyboard.up("Control")
    assert (view(tab) < 200).sum() > 1.2 * (before < 200).sum() and tab.evaluate("scrollY") == top - 100


@pytest.mark.parametrize("way", ["reset", "back"])
def test_the_view_agrees_with_its_controls_after(tab, way):
    def differs():
        tab.mouse.move(5, 5)
        return not is_like(view(tab), first)

    first = view(tab)
    tab.get_by_label("native").check()
    tab.get_by_label("Colour by").select_option("chain")
    tab.locator(".stage").drag_to(tab.locator(".stage"), target_position={"x": 50, "y": 50})
    assert differs()
    tab.get_by_role("button", name="Reset").click() if way == "reset" else tab.leave_and_come_back()
    assert not tab.get_by_label("native").is_checked() and tab.get_by_label("Colour by").input_value() == "confidence"
    assert not differs()


def test_a_picture_is_saved_with_its_legend(tab, tmp_path):
    with tab.expect_download() as saving:
        tab.get_by_role("button", name="Save picture").click()
    saving.value.save_as(tmp_path / "saved.png")
    saved = 255 * imread(tmp_path / "saved.png")[..., :3]
    assert saving.value.suggested_filename == "structure.png"
    assert all(painted_in(saved, colour).sum() > 100 for colour in legend(tab).values())
    assert painted_in(saved, legend(tab)["90 or more"]).sum() > 500
