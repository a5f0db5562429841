"""The default estimate, on systems whose truth is known. benchmarks/augment_accuracy.py has the full-size versions."""

from itertools import product

import numpy as np
import pytest
from augment_accuracy import covered, dispersion_errors, fold, folding_errors
from synthetic import Folding, basins

from emenda import fit_amm
from emenda.markov.comparison import jensen_shannon


def test_a_biased_simulation_comes_close_to_the_truth():
    ratios = []
    for seed, size in enumerate(product([50, 120], [1, 10, 30, 100, 300])):
        system = basins(*size, seed)
        amm = fit_amm(*system.inputs)
        ratios.append(jensen_shannon(amm.populations, system.truth) / jensen_shannon(amm.msm.populations, system.truth))
    assert np.median(ratios) < 1 / 3


def test_a_right_simulation_is_left_nearly_alone():
    assert min(fit_amm(*basins(60, k, seed=k, bias=0).inputs).kept for k in (1, 2, 5, 20, 50, 200)) > 0.98


def test_the_folding_model_has_the_papers_stability():
    assert [np.ptp(Folding(bias).energy[[0, 7]]) for bias in (0, 4.07)] == pytest.approx([4.92, 0.85])


@pytest.mark.parametrize("rule", ["metropolis", "symmetric"])
def test_helicity_alone_restores_quenching_passage_times_and_dispersion(rule):
    amm = fold(rule, bias=3)
    before, after = folding_errors(rule, amm.msm), folding_errors(rule, amm)
    assert after[0] < before[0] / 10
    assert np.abs(np.log(after[1:])).sum() < np.abs(np.log(before[1:])).sum() / 3
    assert dispersion_errors(rule, amm)[0] < dispersion_errors(rule, amm.msm)[0] / 10


def test_differently_biased_simulations_move_closer():
    first, second = fold("metropolis", 3, seed=1), fold("metropolis", -2, seed=2)
    before = jensen_shannon(first.msm.populations, second.msm.populations)
    assert jensen_shannon(first.populations, second.populations) < before / 10


@pytest.mark.parametrize("case", ["biased", "trajectories"])
def test_intervals_cover_the_truth_as_often_as_they_say(case):
    # A 50% interval shows with few trials whether it is too narrow or too wide.
    trials = [np.mean(list(covered(seed, case, draws=15, level=0.5).values())) for seed in range(20)]
    assert 0.38 < np.mean(trials) < 0.68
