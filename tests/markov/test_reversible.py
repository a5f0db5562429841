import numpy as np
import pytest
from deeptime.markov.tools.estimation import transition_matrix
from scipy import sparse
from scipy.special import log_softmax
from synthetic import basins

from emenda.markov import graph, model
from emenda.markov.model import Counts, fit_msm


def ragged_counts(seed, states=12, diagonal=True):
    """Connected by a ring, with counts from 0.1 to 10,000 and many zeros."""
    rng = np.random.default_rng(seed)
    present = (rng.random((states, states)) < 0.2) | np.roll(np.eye(states, dtype=bool), 1, axis=1)
    np.fill_diagonal(present, diagonal)
    return present * 10 ** rng.uniform(-1, 4, (states, states))


@pytest.mark.parametrize("seed", range(4))
def test_the_msm_is_deeptimes(seed):
    counts = ragged_counts(seed, diagonal=seed % 2)
    expected = transition_matrix(counts, reversible=True, maxerr=1e-15, maxiter=10**7)
    assert fit_msm(counts).transition_matrix == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_transitions_for_fixed_populations_are_deeptimes(seed):
    counts, populations = ragged_counts(seed, diagonal=seed % 2), np.random.default_rng(seed).dirichlet(np.ones(12))
    expected = transition_matrix(counts, reversible=True, mu=populations, maxerr=1e-15, maxiter=10**7)
    assert Counts.of(counts).model(np.log(populations)).transition_matrix == pytest.approx(expected, abs=1e-6)


def test_any_populations_give_a_reversible_stochastic_matrix():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        states = int(rng.integers(2, 30))
        log_populations = log_softmax(rng.normal(0, rng.choice([0.1, 3, 30, 400]), states))
        counts = Counts.of(ragged_counts(seed, states, diagonal=rng.random(states) < rng.random()))
        matrix = counts.model(log_populations).transition_matrix
        flux = np.exp(log_populations)[:, None] * matrix
        assert matrix.min() >= 0 and matrix.sum(axis=1) == pytest.approx(1, abs=1e-11)
        assert flux == pytest.approx(flux.T, rel=1e-8, abs=1e-250)


def test_a_long_steep_chain_has_its_exact_populations():
    up, down = np.random.default_rng(0).uniform(1, 100, (2, 2999))
    counts = sparse.diags_array([down, np.full(3000, 50.0), up], offsets=[-1, 0, 1], format="csr")
    totals = counts.sum(axis=1)
    exact = log_softmax(np.r_[0, np.cumsum(np.log(up / totals[:-1]) - np.log(down / totals[1:]))])
    assert np.log(fit_msm(counts).populations) == pytest.approx(exact, abs=1e-5)


def test_the_sparse_path_agrees_with_the_dense(monkeypatch):
    counts = basins(240, 1, seed=0).counts
    dense = fit_msm(counts.toarray())
    monkeypatch.setattr(graph, "DENSE_UP_TO", 0)
    monkeypatch.setattr(model, "_DENSE_SPECTRUM_UP_TO", 0)
    found = fit_msm(counts)
    assert sparse.issparse(found.active_transitions)
    assert found.transition_matrix.toarray() == pytest.approx(dense.transition_matrix, abs=1e-8)
    assert found.timescales(4) == pytest.approx(dense.timescales(4))
