"""The blend of a model with its frames."""

import numpy as np
import pytest
from molecules import bent, peptide

from emenda.selection.blending import blend
from emenda.structure.geometry.vectors import rmsd


@pytest.fixture(scope="module")
def case():
    """A model, and noisy frames about another conformation."""
    model = peptide(count=20)
    other = bent(model, 1.0, 0).xyz
    return model, other, other + np.random.default_rng(0).normal(0, 0.4, (300, *other.shape))


def way_gone(case, duration, confidence):
    model, other, frames = case
    stated = None if confidence is None else np.full(len(model.residues), confidence)
    xyz = blend(model, frames, duration, stated)[0].xyz
    return rmsd(xyz[model.ca], model.xyz[model.ca]) / rmsd(other[model.ca], model.xyz[model.ca])


def test_a_sure_model_stays_however_long_the_run(case):
    assert way_gone(case, 1e6, 95) < 1e-6


def test_a_doubtful_model_goes_further_the_longer_the_run_but_never_all_the_way(case):
    ways = [way_gone(case, duration, 60) for duration in (10, 200, 1e6)]
    assert 0.1 < ways[0] < ways[1] < ways[2] < 0.7
    assert way_gone(case, 200, 85) < ways[1] == pytest.approx(way_gone(case, 200, None))


@pytest.mark.parametrize(("duration", "confidence", "helps"), [(10, 60, True), (1e6, 60, False), (10, 95, False)])
def test_longer_sampling_is_advised_only_where_it_would_move_the_model(case, duration, confidence, helps):
    model, _, frames = case
    _, blending = blend(model, frames, duration, np.full(len(model.residues), confidence))
    assert blending.longer_helps == helps
