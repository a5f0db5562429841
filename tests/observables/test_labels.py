import lzma

import mdtraj
import numpy as np
import pytest
from molecules import bent, tumbled
from predicting import homodimer, measured, model_of, predict, protein

from emenda import InputError
from emenda.data import read_data
from emenda.labels.deer import dipolar_signal
from emenda.observables.forward import ForwardModel
from emenda.observables.measurements import Dataset
from emenda.reweighting.weights import fit_weights
from emenda.structure.hydrogens.adding import add_hydrogens
from emenda.structure.reading import parse_structures, read_structure
from emenda.trajectories.topology import to_structure

CONDITIONS = {"frequency": 750, "r2": 12.6, "delay": 10}


def distance(structure, first, second):
    a, b = (structure.atoms_named(atom)[number - 1] for number, atom in (first, second))
    return np.linalg.norm(structure.xyz[a] - structure.xyz[b])


def test_labels_at_atoms_follow_the_textbook():
    structure, label, proton, other = add_hydrogens(protein()), (4, "CB"), (25, "H"), (30, "CB")
    r, apart, time = distance(structure, label, proton), distance(structure, label, other), 2e-9
    rate = 1.23e16 / r**6 * time * (4 + 3 / (1 + (2 * np.pi * 750e6 * time) ** 2))
    rows = [measured(kind, label, proton, **CONDITIONS) for kind in ("pre", "pre_rate", "pre_distance")]
    rows += [measured("deer_distance", label, other), measured("fret", label, other, r0=20)]
    expected = [12.6 * np.exp(-rate / 100) / (12.6 + rate), rate, r, apart, 1 / (1 + (apart / 20) ** 6)]
    assert predict(structure, rows, tumbling_time="2ns") == pytest.approx(expected, rel=2e-3)


def test_the_dipolar_signal_is_the_mean_over_orientations():
    cosines, times = (np.arange(100_000) + 0.5) / 100_000, np.array([0, 0.05, 0.3, 1.5])
    expected = [np.cos((1 - 3 * cosines**2) * 2 * np.pi * 52.04 / 3.0**3 * time).mean() for time in times]
    assert dipolar_signal(np.array([30.0]), times)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("per_microsecond", [1, 1000])
def test_a_trace_is_fitted_whatever_its_depth_and_unit(per_microsecond):
    structure, ends, times = protein(), ((2, "CA"), (24, "CA")), np.linspace(0, 0.2, 30)
    spread = distance(structure, *ends) + 0.707 * np.random.default_rng(0).normal(size=5000)
    trace = 0.7 + 0.3 * dipolar_signal(spread, times).mean(axis=0)
    rows = [
        measured("deer", *ends, value=v, point=t * per_microsecond, has_unit=False)
        for t, v in zip(times, trace, strict=True)
    ]
    assert predict(structure, rows) == pytest.approx(trace, abs=2e-3)


@pytest.mark.parametrize(("value", "in_angstrom"), [("2.5 ± 0.4", 25), ("25 ± 4", 25), ("8 ± 4 Å", 8)])
def test_a_deer_distance_in_nm_is_told_by_its_size(tmp_path, value, in_angstrom):
    (tmp_path / "deer.csv").write_text(f"kind,site,site2,value\ndeer_distance,3,30,{value}\n", "utf-8")
    [distance] = ForwardModel([read_data(tmp_path / "deer.csv")], protein()).measurements
    assert (distance.value, distance.error) == (in_angstrom, 4)


@pytest.mark.parametrize(
    ("kind", "frames", "mean"),
    [("pre", [0.1, 0.9], 0.5), ("pre_rate", [2, 40], 21), ("pre_distance", [10, 1000], 10 * 2 ** (1 / 6))],
)
def test_per_frame_pres_average_plainly_unless_they_are_distances(kind, frames, mean):
    data = Dataset("test", [measured(kind, value=1.1 * mean, error=0.1 * mean, label="a")])
    model = ForwardModel([data], None, columns=["a"])
    observations = model.observations(model.quantities(np.empty((2, 0, 3)), {"a": np.array(frames, float)}))
    assert model.to_stated(observations.predict(np.full(2, 0.5))) == pytest.approx([mean])
    assert observations.powers.tolist() == [-6 if kind == "pre_distance" else 1]


def test_labels_move_with_the_molecule():
    rows = [measured("pre", 4, 25), measured("deer_distance", 4, 30), measured("fret", 4, 30, r0=25)]
    assert predict(tumbled(protein()), rows) == pytest.approx(predict(protein(), rows), rel=1e-3)
    with pytest.raises(InputError, match="Förster radius"):
        predict(protein(), [measured("fret", 4, 30)])


def test_ratios_pick_their_conformer_even_where_peaks_vanish_or_stay():
    structure = protein()
    frames = np.array([bent(structure, 4.0, seed).xyz for seed in range(8)])
    sites = [(label, number) for label in (4, 30) for number in range(2, 36) if number != 21]
    ratios = predict(structure, [measured("pre", *each) for each in sites], frames[3], tumbling_time="1ns")
    noisy = ratios + np.random.default_rng(0).normal(0, 0.05, len(ratios))
    rows = [measured("pre", *each, value=value) for each, value in zip(sites, noisy, strict=True)]
    model = model_of(structure, rows, tumbling_time="1ns")
    assert (
        noisy.min() < 0
        and fit_weights(np.zeros(8), model.observations(model.quantities(frames)), 0.3).weights.argmax() == 3
    )


def test_a_frame_with_no_room_for_its_label_gets_the_mean_of_the_others():
    structure = protein()
    crushed = structure.xyz.copy()
    crushed[structure.residue_of > 20] += structure.xyz[structure.atoms_named("CB")[3]] - crushed[
        structure.residue_of > 20
    ].mean(axis=0)
    crushed[structure.residue_of > 20] = 0.5 * (
        crushed[structure.residue_of > 20] + structure.xyz[structure.atoms_named("CB")[3]]
    )
    rows = [measured("pre_rate", 4, 15, value=50)]
    assert predict(structure, rows, [structure.xyz, crushed]) == pytest.approx(predict(structure, rows), rel=0.01)
    model = model_of(structure, rows)
    model.predict(crushed)
    assert "GLU4 has little room" in model.notes[-1]


def test_one_site_of_a_dimer_is_labelled_in_both_chains():
    pair = homodimer()
    across = predict(pair, [measured("deer_distance", (4, "", "A"), (4, "", "B"))])
    assert predict(pair, [measured("deer_distance", 4, 4)]) == pytest.approx(across, rel=1e-4)
    each = [measured("pre_rate", (4, "", label), (25, "", proton)) for label in "AB" for proton in "AB"]
    assert predict(pair, [measured("pre_rate", 4, 25)]) == pytest.approx(predict(pair, each).sum() / 2, rel=1e-3)


@pytest.mark.parametrize("site", [17, 36, 65])
def test_ratios_are_those_of_deer_predict(data, site):
    folder = data / "measurements/labels/pre_acbp"
    models = list(parse_structures(lzma.decompress((folder / "1nti.pdb.xz").read_bytes()), "1nti"))
    theirs = {int(n): ratio for n, ratio in np.loadtxt(folder / f"reference/PRE_1nti_2-{site}.dat") if ratio == ratio}
    rows = [measured("pre", site, number, **CONDITIONS) for number in theirs]
    ours = predict(models[0], rows, [each.xyz for each in models], tumbling_time="2ns")
    assert ours == pytest.approx(list(theirs.values()), abs=0.02)


@pytest.mark.parametrize(("name", "sites", "theirs"), [("3dmv", (89, 109), 23.6), ("1tw7", (55, 55), 41.3)])
def test_mean_distances_are_those_of_deer_predict(data, name, sites, theirs):
    structure = read_structure(data / f"measurements/labels/deer_reference/{name}.pdb")
    assert predict(structure, [measured("deer_distance", *sites)]) == pytest.approx(theirs, abs=0.7)


def test_polyprolines_efficiency(data):
    folder = data / "measurements/labels/fret_pp11"
    frames = mdtraj.load(folder / "pp11.xtc", top=folder / "pp11.pdb", stride=10)
    structure = to_structure(frames.top, 10 * frames.xyz[0], "pp11")
    assert predict(structure, [measured("fret", 0, 12, r0=56.8)], 10 * frames.xyz) == pytest.approx(0.88, abs=0.05)
