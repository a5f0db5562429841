import numpy as np
import pytest
from scipy import sparse
from synthetic import Folding, basins, simulate

from emenda.markov import model as model_module
from emenda.markov.comparison import jensen_shannon
from emenda.markov.counting import count_transitions, reliable_counts
from emenda.markov.kinetics import metastable_sets, passage_time, passage_times, pathways
from emenda.markov.markovianity import chapman_kolmogorov, implied_timescales
from emenda.markov.model import MarkovModel, fit_msm
from emenda.observables.roles import log_bayes_factor


def test_the_basins_are_found():
    groups = np.arange(12) % 3
    model = fit_msm(np.where(groups[:, None] == groups, 1000 * (1 + groups), 1))
    assert [set(groups[each]) for each in metastable_sets(model)] == [{2}, {1}, {0}]


@pytest.mark.parametrize("dense_up_to", [0, 100])
def test_passage_times_are_deeptimes(dense_up_to, monkeypatch):
    counts = basins(36, 1, seed=0).counts
    sets, theirs = [np.arange(each, 36, 6) for each in range(3)], fit_msm(counts).to_deeptime()
    monkeypatch.setattr(model_module, "_DENSE_SPECTRUM_UP_TO", dense_up_to)
    expected = [[theirs.mfpt(source, target) for target in sets] for source in sets]
    assert passage_times(fit_msm(counts), sets) == pytest.approx(np.array(expected))


def test_the_passage_time_to_a_very_rare_state():
    model = MarkovModel(
        np.array([0.5, 0.5, 1e-30]), np.array([[0.5, 0.5, 0], [0.5, 0.5, 1e-30], [0, 0.5, 0.5]]), np.arange(3)
    )
    assert passage_time(model, 0, 2) == pytest.approx(2e30)


def test_pathways_are_deeptimes():
    model = fit_msm(Folding().counts(0))
    routes, fluxes = model.to_deeptime().reactive_flux([0], [7]).pathways()
    found = pathways(model, list(np.arange(8)[:, None]), 0, 7)
    assert found[0][0] == list(routes[0]) and found[0][1] == pytest.approx(fluxes[0] / sum(fluxes))


def test_the_lag_is_chosen_where_a_hidden_process_has_died_out():
    # States 0 and 1 are one basin and 2 and 3 another, but 1 and 2, which is rare, look alike.
    flux = sparse.diags_array([[10, 1, 10], [250, 20, 20, 250], [10, 1, 10]], offsets=[-1, 0, 1], dtype=float)
    hidden = fit_msm(flux.toarray())
    exact = list(simulate(hidden.transition_matrix, hidden.populations, 40, 20_000, np.random.default_rng(0)))
    blurred = [np.array([0, 1, 1, 2])[each] for each in exact]
    assert implied_timescales(exact, 4).best_lag() == 1
    implied = implied_timescales(blurred, 3)
    lag = implied.best_lag()
    assert lag > 5 and not implied.is_level_at(1)
    assert implied.timescales[implied.lags == lag, 0] == pytest.approx(hidden.timescales(1), rel=0.3)


def test_the_chapman_kolmogorov_test_tells_a_markov_chain_from_a_flickering_one():
    rng, sets = np.random.default_rng(0), [np.array([0]), np.array([1])]
    chain = list(simulate(np.array([[0.99, 0.01], [0.01, 0.99]]), [0.5, 0.5], 10, 3000, rng))
    flickering = [each ^ (rng.random(len(each)) < 0.1) for each in chain]
    passed = [
        chapman_kolmogorov(fit_msm(count_transitions(each, 2, 2)), each, 2, sets).passed for each in (chain, flickering)
    ]
    assert passed == [True, False]


def test_a_state_that_was_never_really_left_is_dropped():
    rng = np.random.default_rng(0)
    runs = [rng.integers(0, 2, 2000) for _ in range(5)]
    trapped = np.r_[runs[0][:500], np.full(1000, 2), 0]  # its last frame strays over the edge
    assert fit_msm(count_transitions([*runs, trapped], 20, 3)).populations[2] > 0.5
    assert list(fit_msm(reliable_counts([*runs, trapped], 20, 3)).dropped) == [2]
    assert not len(fit_msm(reliable_counts([*runs, np.r_[trapped, runs[1]]], 20, 3)).dropped)


def test_divergences_and_bayes_factors():
    assert jensen_shannon(np.array([0.25, 0.25, 0.5]), np.array([0.5, 0.5, 0])) == pytest.approx(0)
    assert jensen_shannon(np.array([1 - 1e-12, 1e-12]), np.array([1e-12, 1 - 1e-12])) == pytest.approx(np.log(2))
    assert log_bayes_factor(np.array([2.0, 1e9]), np.array([10.0])) == pytest.approx(4 - np.log(2))


def three_state_chain():
    """Its transition matrix, populations, and two timescales in steps."""
    flux = np.array([[5000, 10, 0], [10, 3000, 50], [0, 50, 1000]])
    transitions = flux / flux.sum(axis=1, keepdims=True)
    eigenvalues = np.sort(np.linalg.eigvals(transitions))[-2::-1]
    return transitions, flux.sum(axis=1) / flux.sum(), -1 / np.log(eigenvalues)


@pytest.mark.parametrize("starts", ["equilibrium", "rarest state"])
def test_intervals_of_implied_timescales_cover_the_truth_as_often_as_they_say(starts):
    transitions, populations, truth = three_state_chain()
    first = populations if starts == "equilibrium" else [0, 0, 1]
    runs = simulate(transitions, first, 100 * 60, 200, np.random.default_rng(0))
    found = [implied_timescales(list(trial), 3) for trial in np.split(runs, 100)]
    for place in (0, 3):  # lags of 1 and 10
        low, high = np.array([(each.low[place, :2], each.high[place, :2]) for each in found]).swapaxes(0, 1)
        covered = (low < truth) & (truth < high)
        assert covered.mean(axis=0).min() >= 0.88 and covered.mean() <= 0.99


def test_the_chapman_kolmogorov_test_follows_the_slowest_process_until_it_has_relaxed():
    transitions, populations, truth = three_state_chain()
    runs = list(simulate(transitions, populations, 20, 2000, np.random.default_rng(0)))
    test = chapman_kolmogorov(fit_msm(count_transitions(runs, 1, 3)), runs, 1, [np.array([0]), np.array([1, 2])])
    assert test.passed and test.multiples[-1] == pytest.approx(2 * truth[0], rel=0.3)
    exact = [np.linalg.matrix_power(transitions, multiple)[0, 0] for multiple in test.multiples]
    assert test.predicted[:, 0] == pytest.approx(exact, abs=0.1) and exact[-1] < 0.7


def test_a_lag_with_no_longer_one_to_compare_is_not_said_to_be_too_short():
    transitions, populations, _ = three_state_chain()
    implied = implied_timescales(list(simulate(transitions, populations, 400, 80, np.random.default_rng(0))), 3)
    assert implied.is_level_at(1) is True and implied.is_level_at(implied.lags[-1]) is None
