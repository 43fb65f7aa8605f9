"""Matrices with a structure that defeats a plain tree: factors, near copies and series."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

import cvxspca as cs
from cvxspca.base.clock import Monitor
from cvxspca.certificates import lags
from cvxspca.certificates.cardinality.loadings import are_ruled_out
from cvxspca.exact.cardinality import one_factor
from tests.reference import brute_force, random_matrix


def one_factor_matrix(seed, p, noise, n=200):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 1)) * rng.uniform(1, 1 + noise, p)
    return np.corrcoef(X + noise * rng.standard_normal((n, p)), rowvar=False)


def genes(n=30, p=1500):
    rng = np.random.default_rng(0)
    pathway = rng.integers(12, size=p)
    return rng.standard_normal((n, 12))[:, pathway] * rng.random(p) + 0.6 * rng.standard_normal(
        (n, p)
    )


@pytest.mark.parametrize("noise", [0.5, 0.1, 0.03])
def test_near_copies_need_only_a_small_tree(noise):
    rng = np.random.default_rng(7)
    S = np.corrcoef(
        rng.standard_normal((200, 1)) + noise * rng.standard_normal((200, 200)), rowvar=False
    )
    solution = cs.solve(S, 8)
    assert solution.status == "optimal"
    assert solution.nodes < 5000
    assert cs.verify(S, solution.certificate) == pytest.approx(solution.value, rel=2e-6)


@given(seed=st.integers(0, 999), k=st.integers(2, 10), noise=st.sampled_from([0.01, 0.3, 1.0]))
def test_the_test_for_one_factor_closes_no_node_that_holds_a_better_support(seed, k, noise):
    S = one_factor_matrix(seed, 12, noise)
    G = brute_force(S, k) * (1 - 1e-9) * np.eye(12) - S
    assert one_factor.attempt(G, k, np.inf, Monitor()).proof is None


@pytest.mark.parametrize("nonnegative", [False, True])
def test_most_of_one_factor_is_proven_in_a_few_nodes(nonnegative):
    S = one_factor_matrix(0, 120, 1.0)
    solution = cs.solve(S, 80, nonnegative=nonnegative)
    assert solution.status == "optimal"
    assert solution.nodes < 500
    for exact in (False, True):
        assert cs.verify(S, solution.certificate, exact=exact) == pytest.approx(
            solution.upper_bound
        )


@pytest.mark.parametrize("nonnegative", [False, True])
@given(
    seed=st.integers(0, 999),
    k=st.integers(2, 6),
    kind=st.sampled_from(["noise", "duplicates", "indefinite"]),
)
def test_the_rounds_never_rule_out_a_variable_of_a_better_support(nonnegative, seed, k, kind):
    S = random_matrix(seed, 10, kind)
    best = cs.solve(S, k, nonnegative=nonnegative, gap=1e-10)
    tau = best.value - 1e-8 * np.abs(S).max()
    slack, everyone = tau - brute_force(S, k - 1, nonnegative=nonnegative), np.arange(10)
    for j in best.support if slack > 0 else ():
        others = np.delete(everyone, j)
        assert not are_ruled_out(cs.Covariance(S), nonnegative, k, tau, slack, everyone, others)


def test_wide_data_leaves_few_candidates_and_both_checkers_agree():
    covariance = cs.Covariance.from_data(genes(), standardize=True)
    solution = cs.solve(covariance, 25)
    assert solution.status == "optimal"
    assert cs.verify(covariance, solution.certificate) == pytest.approx(solution.value, rel=2e-6)
    assert solution.certificate.arrays["stages"][-1, 1] < 200


@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_exact_checker_follows_the_rounds(nonnegative, every_test):
    S = np.corrcoef(genes(p=120), rowvar=False)
    solution = cs.solve(S, 9, nonnegative=nonnegative)
    assert cs.verify(S, solution.certificate, exact=True) == pytest.approx(solution.upper_bound)


@pytest.mark.parametrize(
    "correlations", [0.9 ** np.arange(500), (-0.5) ** np.arange(500), 1 / np.arange(1, 501)]
)
def test_a_stationary_series_is_proven_without_a_tree(correlations):
    S = toeplitz(correlations)
    solution = cs.solve(S, 30)
    assert (solution.status, solution.nodes) == ("optimal", 0)
    assert solution.value == pytest.approx(np.linalg.eigvalsh(S[:30, :30])[-1])
    assert cs.verify(S, solution.certificate, exact=True) <= cs.verify(S, solution.certificate)


def test_a_seasonal_series_is_not_taken_for_a_falling_one():
    S = toeplitz(0.95 ** np.arange(40) * np.where(np.arange(40) % 4, 0.2, 1))
    solution = cs.solve(S, 4)
    assert np.diff(solution.support).tolist() == [4, 4, 4]
    with pytest.raises(cs.CertificateError):
        cs.verify(S, replace(solution.certificate, kind="lags", arrays={}))


@given(seed=st.integers(0, 999), k=st.integers(1, 9), kind=st.sampled_from(["noise", "indefinite"]))
def test_the_bound_by_lags_holds_for_any_matrix(seed, k, kind):
    S = random_matrix(seed, 9, kind)
    assert lags.check(cs.Covariance(S), cs.Problem(9, 0, k), {}) >= brute_force(S, k)


@pytest.mark.parametrize("exact", [False, True])
def test_a_set_on_a_stationary_series_has_a_proof(exact):
    S = toeplitz(0.5 ** np.arange(32))
    found = cs.solve_components(S, 2, k=3, deflation="disjoint")
    assert found.status == "optimal"
    twice = 2 * np.linalg.eigvalsh(S[:3, :3])[-1]
    assert cs.verify(S, found.certificate, exact=exact) == pytest.approx(twice, rel=1e-4)


def test_variances_of_very_different_sizes_need_only_a_small_tree():
    rng = np.random.default_rng(3)
    rates = rng.gamma(0.3, 1, (400, 8)) @ rng.gamma(0.1, 1, (8, 400)) * rng.lognormal(0, 1, 400)
    solution = cs.solve(np.cov(rng.poisson(rates), rowvar=False), 35)
    assert solution.status == "optimal"
    assert solution.nodes < 5000
