"""Each kind's force comes from the same forward model as its predictions, and is their true derivative."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from molecules import bent, dimer, joined, relabelled, villin

from emenda.data.kinds import KINDS
from emenda.observables.agreement import residuals
from emenda.observables.forward import ForwardModel
from emenda.observables.likelihood import Likelihood
from emenda.observables.measurements import Dataset, Measurement, Site
from emenda.observables.settings import DataSettings


def made(kind, value, *sites, **details):
    """Each site is a residue's place in villin and an atom."""
    named = tuple(Site(villin().residues[place].number, atom=atom) for place, atom in sites)
    return Measurement(KINDS[kind], value, assignments=(named,) if named else (), file="made", **details)


def wave(place):
    return float(np.sin(3.7 * place))


RESIDUES = [place for place in range(2, 33) if villin().residues[place].name not in ("PRO", "GLY")]
LABELS = ((6, ""), (28, ""))
EXAMPLES = {
    "noe": [made("noe", 4, (i, "HB#"), (35 - i, "H")) for i in (5, 9, 16)]
    + [made("noe_upper", 3, (19, "QQD"), (9, "QR")), made("noe_lower", 6, (4, "HA"), (5, "H"))],
    "rdc": [made("rdc", 9 * wave(i), (i, "N"), (i, "H")) for i in RESIDUES] + [made("rdc", 4, (5, "CB"), (5, "HB#"))],
    "ccr": [made("ccr", wave(i), (i, "N"), (i, "H"), (i, "CA"), (i, "HA")) for i in RESIDUES],
    "j": [made(kind, 1, (i, "")) for kind in ("3j_hn_ha", "3j_hn_ca", "3j_co_co") for i in RESIDUES]
    + [made("3j_ha_hb2", 7, (5, "")), made("2j_n_ca", 7, (5, ""))],
    "s2": [made("s2", 0.6, (i, "N")) for i in RESIDUES] + [made("s2", 0.5, (19, "CD1"))],
    "size": [made("rg", 11), made("rh", 15)],
    "crosslink": [made("crosslink", 8, (2, ""), (i, "")) for i in (20, 30)],
    "pre": [made("pre", 0.5, (6, ""), (i, "")) for i in RESIDUES[8:]]
    + [made("pre_rate", 20, (28, ""), (3, "")), made("pre_distance", 12, (2, "CB"), (25, "HB#"))],
    "deer": [made("deer", np.cos(4 * t) * np.exp(-3 * t), *LABELS, point=t) for t in np.linspace(0, 1, 20)]
    + [made("deer_distribution", np.exp(-(((r - 20) / 6) ** 2)), *LABELS, point=r) for r in np.arange(10.0, 40)]
    + [made("deer_distance", 30, *LABELS)],
    "fret": [made("fret", 0.2, *LABELS, r0=30)],
    "saxs": [made("saxs", np.exp(-40 * q**2) + 0.01, point=q) for q in np.linspace(0.01, 0.4, 60)],
}
EXAMPLES["saxs"] = [replace(each, kind=replace(each.kind, unstated_error=0)) for each in EXAMPLES["saxs"]]


def forward_model(measurements, structure, **settings):
    return ForwardModel([Dataset("made", measurements)], structure, DataSettings(**settings), is_ensemble=False)


def test_every_kind_that_coordinates_predict_has_an_example():
    covered = {each.kind.predictor for examples in EXAMPLES.values() for each in examples}
    assert covered == {kind.predictor for kind in KINDS.values()} - {None}


@pytest.mark.parametrize(("name", "is_dimer"), [*((name, False) for name in EXAMPLES), ("noe", True), ("rdc", True)])
def test_it_predicts_as_validate_does_and_its_gradient_is_that_of_finite_differences(name, is_dimer):
    structure = villin()
    if is_dimer:
        other = bent(villin(), 1, 0)
        structure = joined(relabelled(villin(), "A"), relabelled(other.moved(other.xyz + 22), "B"))
    forward, xyz, rng = forward_model(EXAMPLES[name], structure), structure.xyz, np.random.default_rng(0)
    likelihood, errors = Likelihood(forward), np.array([each.error for each in forward.measurements])
    assert len(errors) == len(EXAMPLES[name])
    expected = residuals(forward.measurements, forward.predict(xyz)) / errors
    tolerance = 0.15 if name == "fret" else 2e-3  # a dye's conformers are merged
    assert likelihood.at(xyz).deviations == pytest.approx(expected, abs=tolerance, rel=1e-3)

    weights = rng.uniform(0.5, 2, len(errors))
    evaluate = pickle.loads(pickle.dumps(likelihood)).near(xyz, weights)  # as a worker gets it
    gradient = evaluate(xyz).gradient
    for _ in range(3):
        direction = gradient * rng.uniform(0, 2, xyz.shape) + 0.3 * gradient.std() * rng.normal(size=xyz.shape)
        # Distances between labels are binned, and a long step would cross the edge of a bin.
        step = (3e-4 if name == "deer" else 3e-3) * direction / np.abs(direction).max()
        change = weights @ (evaluate(xyz + step).losses - evaluate(xyz - step).losses) / 2
        assert change > 0 and change == pytest.approx(np.sum(gradient * step), rel=0.01)


def test_a_cross_link_costs_what_cauchys_distribution_says_and_pulls_only_the_nearest_copies():
    structure = dimer(villin())
    ends = (Site(structure.residues[2].number, chain="A"), Site(structure.residues[-3].number, chain="B"))
    link = Measurement(KINDS["crosslink"], 5.0, assignments=(ends,), file="made")
    found = Likelihood(forward_model([link, replace(link, value=90.0)], structure)).at(structure.xyz)
    distance = np.linalg.norm(structure.xyz[structure.ca[2]] - structure.xyz[structure.ca[-3]])
    assert found.losses == pytest.approx([np.log(1 + ((distance - 5) / 0.5) ** 2), 0])
    assert np.flatnonzero(found.gradient.any(axis=1)).tolist() == structure.ca[[2, -3]].tolist()
