from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvxspca as cs
from cvxspca.base.clock import Monitor
from cvxspca.heuristics import climb
from cvxspca.heuristics.cardinality import LocalSearch


def matrix(seed, p, rank, shift=0.0):
    X = np.random.default_rng(seed).standard_normal((rank, p))
    return X.T @ X - shift * np.eye(p)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    k=st.integers(1, 9),
    rank=st.sampled_from([0, 1, 3, 20]),
    shift=st.sampled_from([0.0, 100.0]),
    unit=st.sampled_from([1e-90, 1.0, 1e90]),
    included=st.integers(0, 3),
    nonnegative=st.booleans(),
)
def test_a_climb_ends_feasible_with_its_true_value(
    seed, k, rank, shift, unit, included, nonnegative
):
    S = unit * matrix(seed, 9, rank, shift)
    problem = cs.Problem(9, 0, k, tuple(range(min(included, k))), nonnegative=nonnegative)
    point = LocalSearch(cs.Covariance(S), problem, Monitor()).around(seed % 9, k, swaps=True)
    b = point.loadings(9)
    assert problem.is_feasible(b)
    assert point.value == pytest.approx(b @ S @ b, rel=1e-12, abs=1e-150)


@pytest.mark.parametrize(("seed", "k"), list(product(range(4), (1, 2, 5))))
def test_no_single_swap_improves_the_end_of_a_climb(seed, k):
    S = matrix(seed, 14, 8)
    search = LocalSearch(cs.Covariance(S), cs.Problem(14, 0, k), Monitor())
    value, support, _ = search.around(seed, k, swaps=True)
    for leaving, entering in product(support, set(range(14)) - set(support)):
        T = [*set(support) - {leaving}, entering]
        assert np.linalg.eigvalsh(S[np.ix_(T, T)])[-1] <= value * (1 + 1e-8)


@pytest.mark.parametrize("largest_k", [climb.LARGEST_K, 5])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_wide_data_is_climbed_without_its_matrix(monkeypatch, nonnegative, largest_k):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 30_000))
    X[:, 100:110] += 3 * rng.standard_normal((30, 1))
    monkeypatch.setattr(climb, "LARGEST_K", largest_k)
    problem = cs.Problem(30_000, 0, 11, include=(7,), nonnegative=nonnegative)
    point = LocalSearch(cs.Covariance.from_data(X), problem, Monitor()).around(100, 11, swaps=True)
    assert {*point.support, 7} == {7, *range(100, 110)}
