"""`emenda example augment`, run once: its files, what it prints, and its report in a browser."""

import csv
import hashlib
import io
from contextlib import redirect_stdout

import mdtraj
import numpy as np
import pytest
from report.looking import look

import emenda
from emenda.cli import main
from emenda.workflows.augment import Augmentation


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The folder of its results, and what it printed."""
    inputs = tmp_path_factory.mktemp("example")
    with redirect_stdout(io.StringIO()) as printed:
        main(["example", "augment", "--out", str(inputs)])
    return inputs / "results", printed.getvalue()


def test_its_files_agree_with_each_other(example):
    folder, inputs = example[0], example[0].parent
    rows, result = rows_of(folder / "observables.csv"), Augmentation(folder)
    assert list(rows[0]) == ["file", "kind", "label", "role", "experiment", "sigma", "msm", "amm"]

    # The weights of the frames must give the predictions, by another program's forward model.
    frames = mdtraj.load(sorted(inputs.glob("*.xtc")), top=inputs / "ala5.pdb")
    cosine = np.cos(mdtraj.compute_phi(frames)[1][:, :3] - np.pi / 3)
    expected = np.concatenate(result.weights()) @ np.polyval([7.97, -1.26, 0.63], cosine)
    assert [float(row["amm"]) for row in rows if row["kind"] == "3j_hn_ha"] == pytest.approx(expected, abs=1e-3)

    summary = result.summary
    assert summary["timestep_ps"] == 2 and summary["versions"]["emenda"] == emenda.__version__
    assert [*summary["inputs"]["data"].values()] == [hashlib.sha256((inputs / "fit.csv").read_bytes()).hexdigest()]
    shares = [result.model().populations[states].sum() for states in summary["metastable_states"].values()]
    assert shares == pytest.approx(summary["simulations"][0]["metastable_populations"]["amm"]["value"])
    assert all(mdtraj.load(folder / f"state_{name}.pdb").n_atoms == 53 for name in summary["metastable_states"])
    assert str(inputs) not in (folder / "report.html").read_text("utf-8")
    assert all(float(row["amm_low"]) < float(row["amm_high"]) for row in rows_of(folder / "intervals.csv"))


def test_the_page_tells_the_truth_and_the_terminal_tells_the_same(example):
    folder, printed = example
    for view in look(folder / "report.html", "augment-example"):
        assert view.verdict[0].endswith("better overall, but worse in 2 of 3 sets")
        assert not any(value.endswith("s") for value in view.key_figures)  # no time is among them
        assert "slowest timescale is not reliable: 12 ns of simulation" in view.text
        assert "Is the model Markovian? Yes" in view.text and "Is the model Markovian?\n\nYes" in view.text
        assert len(view.verdict) > 10 and [each for each in view.verdict if each not in printed] == []
        assert {"AMM", "MSM", "χ²", "θ", "lag", "TIC", "kT", "nats", "Bayes factor", "³J"} <= set(view.terms)


def test_the_tests_of_markovianity_show_something(example):
    figures = Augmentation(example[0]).figures()
    for axes in figures["chapman_kolmogorov"].axes:
        assert np.ptp(axes.lines[0].get_ydata()) > 0.3 * np.ptp(axes.get_ylim())
    assert len(figures["implied_timescales"].axes[0].collections) == 5  # four bands, and the unresolved region
