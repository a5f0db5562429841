import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from emenda import ConvergenceError, InputError
from emenda.reweighting.observations import Calibration, Observations, SquaredAverage
from emenda.reweighting.weights import fit_weights


def problem(states, observables, seed=0):
    rng = np.random.default_rng(seed)
    expectations = rng.normal(size=(states, observables))
    measured = rng.dirichlet(np.ones(states)) @ expectations + rng.normal(0, 0.1, observables)
    return np.log(rng.dirichlet(np.full(states, 5))), expectations, measured


def primal(log_prior, chi2, theta):
    """The weights that minimise χ²/2 + θ·KL, by a general optimiser that knows nothing of the dual."""

    def objective(logits):
        weights = softmax(logits)
        return chi2(weights) / 2 + theta * weights @ (np.log(weights) - log_prior)

    return softmax(minimize(objective, log_prior, jac="3-point", options={"gtol": 1e-8}).x)


@pytest.mark.parametrize("observables", [1, 3, 20])
@pytest.mark.parametrize("errors", ["independent", "correlated", "bounds"])
def test_the_weights_minimise_the_stated_objective(observables, errors):
    log_prior, expectations, measured = problem(8, observables)
    mixing = np.random.default_rng(1).normal(0, 0.1, (observables, observables)) * (errors == "correlated")
    covariance = mixing @ mixing.T + 0.04 * np.eye(observables)
    bounds = (np.arange(observables) % 3 - 1) * (errors == "bounds")

    def chi2(weights):
        residuals = weights @ expectations - measured
        residuals[residuals * bounds < 0] = 0
        return residuals @ np.linalg.solve(covariance, residuals)

    sigma = covariance if errors == "correlated" else 0.2
    fit = fit_weights(log_prior, Observations.of(expectations, measured, sigma, bounds=bounds), theta=3)
    assert fit.weights == pytest.approx(primal(log_prior, chi2, 3), abs=1e-5)
    assert fit.weights == pytest.approx(softmax(log_prior + expectations @ fit.multipliers))  # the paper's Eq. 1


def test_a_tensor_is_fitted_along_with_the_weights():
    rng = np.random.default_rng(0)
    basis, log_prior = rng.normal(size=(6, 20, 5)) + rng.normal(size=(20, 5)), np.log(np.full(6, 1 / 6))
    measured = rng.dirichlet(np.ones(6)) @ (basis @ rng.normal(size=5)) + rng.normal(0, 0.1, 20)
    observations = Observations.of(np.zeros((6, 20)), measured, 0.1, calibrations=[Calibration(np.arange(20), basis)])
    expected = primal(log_prior, lambda w: np.linalg.lstsq(np.tensordot(w, basis, 1), measured)[1][0] / 0.01, 5)
    assert fit_weights(log_prior, observations, theta=5).weights == pytest.approx(expected, abs=1e-5)
    assert fit_weights(log_prior, observations).kept < 0.95


def test_order_parameters_are_fitted_as_squares_of_averages():
    rng = np.random.default_rng(0)
    vectors, log_prior = 0.3 * rng.normal(size=(6, 12, 5)) + 0.3, np.log(np.full(6, 1 / 6))

    def predicted(weights):
        return np.sum(np.tensordot(weights, vectors, 1) ** 2, axis=1)

    measured = predicted(rng.dirichlet(np.ones(6)))
    squares = [SquaredAverage(np.arange(12), vectors)]
    fit = fit_weights(log_prior, Observations.of(np.zeros((6, 12)), measured, 0.05, calibrations=squares), theta=5)
    expected = primal(log_prior, lambda w: np.sum((predicted(w) - measured) ** 2) / 0.05**2, 5)
    assert fit.weights == pytest.approx(expected, abs=1e-5) and fit.predicted == pytest.approx(predicted(fit.weights))


def test_hard_problems_reach_their_optimum():
    for seed in range(120):
        rng = np.random.default_rng(seed)
        log_prior, expectations, measured = problem(rng.integers(2, 60), rng.integers(1, 90), seed)
        expectations = expectations ** rng.choice([1, 3])
        sigma, theta = 10 ** rng.uniform(-2.5, 1), 10 ** rng.uniform(-2, 3)
        bounds = rng.integers(-1, 2, len(measured)) * (seed % 2)
        observations = Observations.of(expectations, measured + rng.choice([0, 3]), sigma, bounds=bounds)
        fit = fit_weights(log_prior * rng.choice([1, 8]), observations, theta)
        residuals = observations.residuals(fit.predicted)
        assert theta * fit.multipliers * sigma == pytest.approx(-residuals, abs=1e-3 * (1 + np.abs(residuals).max()))


def test_an_exact_fit_ignores_the_errors_and_repeated_data():
    log_prior, expectations, measured = problem(30, 2)
    once = fit_weights(log_prior, Observations.of(expectations, measured, 0.01), theta=0)
    often = fit_weights(log_prior, Observations.of(np.tile(expectations, 20), np.tile(measured, 20), 5.0), theta=0)
    assert once.predicted == pytest.approx(measured) and often.weights == pytest.approx(once.weights)


@pytest.mark.parametrize(
    ("measured", "message"),
    [([0.5, 1.2, 0.5], "1 of 3 .* range of every state: b\\."), ([0.8, 0.8, 0.5], "2 of 3 .* together .*: [ab], [ab]")],
)
def test_an_exact_fit_names_the_data_that_it_cannot_reach(measured, message):
    expectations = [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]]
    with pytest.raises(ConvergenceError, match=message):
        fit_weights(np.zeros(4), Observations.of(expectations, measured, 0.1, labels="abc"), theta=0)


def test_a_data_set_with_too_small_errors_does_not_drown_a_good_one():
    rng = np.random.default_rng(0)
    truth, expectations = np.array([0.7, 0.1, 0.1, 0.1]), rng.normal(size=(4, 60))
    measured = truth @ expectations + np.r_[rng.normal(0, 0.02, 20), rng.normal(0, 3, 40)]
    fit = fit_weights(np.zeros(4), Observations.of(expectations, measured, 0.02, sets=np.arange(60) >= 20))
    assert fit.weights == pytest.approx(truth, abs=0.05)


def test_a_lone_measurement_out_of_reach_does_not_collapse_the_weights():
    values = np.random.default_rng(0).normal(size=300)
    assert fit_weights(np.zeros(300), Observations.of(values, 8, 0.1)).kept > 0.2


def test_data_that_no_state_can_tell_apart_change_nothing():
    assert fit_weights(np.zeros(3), Observations.of(np.ones((3, 4)), [5, 6, 7, 8], 0.1)).kept == pytest.approx(1)


@pytest.mark.parametrize("theta", [-1, np.nan, "best", None])
def test_theta_is_checked(theta):
    with pytest.raises(InputError, match="theta must be"):
        fit_weights(np.zeros(2), Observations.of([0, 1], 0.5, 1), theta)


@pytest.mark.parametrize("seed", range(4))
def test_a_large_set_that_agrees_does_not_hide_a_small_one_that_does_not(seed):
    rng = np.random.default_rng(seed)
    slow, sets = rng.normal(size=(200, 1)), np.repeat([0, 1], [80, 4])
    expectations = np.hstack([rng.normal(0, 0.05, (200, 80)), slow + rng.normal(0, 0.3, (200, 4))])
    sigma = np.where(sets == 0, 1, 0.2)
    measured = np.where(sets == 0, 0, 0.7) + sigma * rng.normal(size=84)
    fit = fit_weights(np.zeros(200), Observations.of(expectations, measured, sigma, sets=sets))
    before, after = (np.mean((each - measured)[80:] ** 2) for each in (expectations.mean(axis=0), fit.predicted))
    assert after < before / 2
