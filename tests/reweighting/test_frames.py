import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from emenda.reweighting import frames as frames_module
from emenda.reweighting.frames import effective_frames, fit_frames, fit_within_states, kept_share
from emenda.reweighting.observations import Calibration, Observations
from emenda.reweighting.response import Response
from emenda.reweighting.subset import representative_rows


def observing(measured, sigma, **details):
    return lambda values, _: Observations.of(values, measured, sigma, **details)


def equal(count):
    return np.full(count, 1 / count)


@pytest.mark.parametrize("offset", [0, 30, 100])
@pytest.mark.parametrize("has_bounds", [False, True])
def test_many_frames_in_single_precision_get_the_weights_of_a_general_optimiser(has_bounds, offset):
    rng = np.random.default_rng(0)
    values = (offset + np.exp(rng.normal(0, 0.5, (50_000, 4))) @ rng.normal(size=(4, 12))).astype(np.float32)
    prior, bounds = rng.dirichlet(np.full(50_000, 3)), (np.arange(12) % 3 - 1) * has_bounds
    measured = prior @ values + rng.normal(0, 0.4, 12)
    deviations = (values - measured) / 0.2

    def dual(multipliers):
        exponents = np.log(prior) + deviations @ multipliers
        return logsumexp(exponents) + multipliers @ multipliers, softmax(exponents) @ deviations + 2 * multipliers

    limits = [{1: (None, 0), -1: (0, None), 0: (None, None)}[each] for each in bounds]
    best = minimize(dual, np.zeros(12), jac=True, bounds=limits, method="L-BFGS-B", options={"ftol": 1e-15}).x
    fit = fit_frames(values, observing(measured, 0.2, bounds=bounds), prior, theta=2)
    assert fit.weights == pytest.approx(softmax(np.log(prior) + deviations @ best), rel=5e-3)
    assert np.array_equal((values - measured) / 0.2, deviations)


def test_a_fit_makes_no_copy_of_many_frames():
    values = np.random.default_rng(0).standard_normal((100_000, 100), np.float32)
    tracemalloc.start()
    fit_frames(values, observing(np.full(100, 0.1), 0.1), equal(100_000), theta=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2


def test_frames_within_states_keep_the_populations_and_minimise_the_objective():
    rng = np.random.default_rng(0)
    values, states, populations = rng.normal(size=(12, 3)), np.arange(12) % 3, np.array([0.6, 0.3, 0.1])
    prior, measured = populations[states] / 4, np.array([0.5, -0.5, 0.2])

    def weights_of(logits):
        return (softmax(logits.reshape(4, 3), axis=0) * populations).ravel()

    def objective(logits):
        weights = weights_of(logits)
        return np.sum((weights @ values - measured) ** 2) / 0.02 + 4 * weights @ np.log(weights / prior)

    expected = weights_of(minimize(objective, np.zeros(12), jac="3-point", options={"gtol": 1e-8}).x)
    assert fit_within_states(values, observing(measured, 0.1), prior, states, 4).weights == pytest.approx(
        expected, abs=1e-4
    )


def test_frames_that_memory_cannot_hold_get_nearly_the_same_weights(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal(np.linspace(1, 3, 8), 1, (30_000, 8))
    measured = 5 * (np.linspace(1, 3, 8) + rng.normal(0, 0.2, 8))

    def observe(rows, _):
        return Observations.of(rows, measured, 0.3, calibrations=[Calibration(np.arange(8), rows[..., None])])

    whole = fit_frames(values, observe, equal(30_000), theta=5)
    monkeypatch.setattr(frames_module, "_MOST_NUMBERS", 8 * 5000)
    sampled = fit_frames(values, observe, equal(30_000), theta=5)
    assert len(sampled.log_prior) <= 5000 and kept_share(whole.weights, equal(30_000)) < 0.95
    assert sampled.weights @ values == pytest.approx(whole.weights @ values, abs=0.02)


def test_a_chosen_theta_never_leaves_a_few_frames():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 40))
    independent = fit_frames(values, observing(rng.normal(0, 1, 40), 0.1), equal(3000))
    assert independent.is_limited and kept_share(independent.weights, equal(3000)) > 0.25
    one_outlier = np.r_[np.ones(2999), 1000.0][:, None] + 0.01 * values[:, :1]
    assert effective_frames(fit_frames(one_outlier, observing([500.0], 1.0), equal(3000)).weights) > 50


def test_a_right_ensemble_is_left_alone_and_a_shared_error_is_mended():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(2, 30))
    values, noise = rng.normal(size=(3000, 2)) @ loadings, rng.normal(0, 0.1, 30)
    assert (
        kept_share(fit_frames(values, observing(values.mean(axis=0) + noise, 0.1), equal(3000)).weights, equal(3000))
        > 0.98
    )
    truth = np.array([1.0, -0.5]) @ loadings
    assert fit_frames(values, observing(truth + noise, 0.1), equal(3000)).weights @ values == pytest.approx(
        truth, abs=0.3
    )


def test_the_response_to_noise_is_that_of_fitting_again():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 3)) @ rng.normal(size=(3, 5))
    fitted, measured = values[:, :3], np.array([0.3, -0.2, 0.1])
    fit = fit_frames(fitted, observing(measured, 0.1), equal(2000), theta=20)
    again = [
        fit_frames(fitted, observing(rng.normal(measured, 0.1), 0.1), equal(2000), theta=20).weights @ values
        for _ in range(200)
    ]
    centre = fit.weights @ values
    draws = Response(values, fit).draw(centre, np.tile(centre, (2000, 1)), rng)[0]
    assert draws.std(axis=0) == pytest.approx(np.std(again, axis=0), rel=0.15)


def test_a_subset_has_the_ensembles_mean_and_spread():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 6)) * [5, 1, 1, 1, 1, 1]
    weights = softmax(values[:, 1])
    subset = values[representative_rows(values, weights, 20)]
    assert subset.mean(axis=0) == pytest.approx(weights @ values, abs=0.08) and 4 < subset[:, 0].std() < 6


@pytest.mark.parametrize("sign", [1, -1])
def test_a_subset_can_have_the_outermost_frame(sign):
    values, weights = sign * np.array([[0.0], [1.0], [100.0]]), np.array([0.46, 0.45, 0.09])
    assert representative_rows(values, weights, 10).tolist().count(2) == 1
