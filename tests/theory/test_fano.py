from math import comb, log, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import multivariate_normal

from cvxspca import InputError, theory
from cvxspca.theory import Model, Regime
from cvxspca.theory.fano import _log_count


@given(seed=st.integers(0, 1000), lambda1=st.floats(1.1, 20), lambda2=st.floats(0.1, 1))
def test_kl_matches_the_general_gaussian_formula(seed, lambda1, lambda2):
    x, y = np.random.default_rng(seed).standard_normal((2, 5))
    A, B = (Model(v, lambda1, lambda2).covariance() for v in (x, y))
    ratio = np.linalg.solve(B, A)
    general = 7 / 2 * (np.trace(ratio) - 5 - np.linalg.slogdet(ratio)[1])
    assert theory.kl_divergence(x, y, Regime(7, 5, 0, 5, lambda1, lambda2)) == pytest.approx(
        general
    )


def test_kl_is_the_mean_log_likelihood_ratio():
    first, second = Model([1, 0, 0], 4), Model([1, 1, 1], 4)
    X = first.sample(200_000)
    one, other = (multivariate_normal(cov=m.covariance()).logpdf(X) for m in (first, second))
    divergence = theory.kl_divergence(first.theta, second.theta, Regime(1, 3, 0, 3, 4))
    assert divergence == pytest.approx((one - other).mean(), rel=0.02)


@pytest.mark.parametrize(
    ("p", "q", "R", "epsilon"),
    [(5, 0, 2, 1), (17, 0, 5, 0.5), (21, 0, 9, 0.2), (20, 0.5, 3, 0.3), (18, 1, 2, 0.1)],
)
def test_the_packing_set_has_every_stated_property(p, q, R, epsilon):
    members = theory.packing_set(Regime(10, p, q, R), epsilon)
    assert np.linalg.norm(members, axis=1) == pytest.approx(1)
    assert max(theory.lq_size(member, q) for member in members) <= R
    distances = pdist(members)
    assert epsilon / sqrt(2) < distances.min() <= distances.max() <= sqrt(2) * epsilon + 1e-12
    a, d = ((R - 1) / epsilon**q) ** (2 / (2 - q)), np.count_nonzero(members[0, 1:])
    assert log(len(members)) >= 0.109 * a * log((p - 1) / a)
    assert log(len(members)) + 1e-9 >= _log_count(p - 1, d) >= 0.233 * d * log((p - 1) / d)


@pytest.mark.parametrize(("positions", "d"), [(800, 200), (10**15, 3), (10**15, 120)])
def test_the_count_matches_exact_arithmetic(positions, d):
    near = sum(comb(d, swaps) * comb(positions - d, swaps) for swaps in range(d // 4 + 1))
    assert _log_count(positions, d) == pytest.approx(log(comb(positions, d)) - log(near))


@pytest.mark.parametrize("q", [0, 1])
def test_the_counted_bound_is_fanos_for_a_set_that_is_built(q):
    regime = Regime(n=300, p=13, q=q, R=4)

    def built(epsilon):
        members = theory.packing_set(regime, epsilon)
        losses = np.sqrt(2 - 2 * (1 - pdist(members, "cosine")) ** 2)
        return theory.fano_bound(losses.min(), 300 / 8 * losses.max() ** 2, len(members))

    best = max(map(built, np.geomspace(0.03, 0.5, 60)))
    assert theory.minimax_lower_bound(regime) == pytest.approx(best, rel=0.01)


def test_the_best_test_between_the_members_does_not_beat_fanos_bound():
    regime, rng = Regime(n=100, p=30, q=0, R=2), np.random.default_rng(0)
    members = theory.packing_set(regime, 0.15)
    losses = []
    for truth in np.repeat(members, 5, axis=0):
        likeliest = ((Model(truth).sample(100, rng) @ members.T) ** 2).sum(axis=0).argmax()
        losses.append(theory.loss(members[likeliest], truth))
    assert 0 < theory.minimax_lower_bound(regime) <= np.mean(losses)


@pytest.mark.parametrize("q", [0, 0.5, 1])
def test_the_numeric_bound_keeps_in_step_with_the_lower_rate(q):
    regimes = [Regime(n, 10**6, q, 5) for n in (10**3, 10**4, 10**5, 10**6)]
    ratios = [theory.minimax_lower_bound(each) / theory.lower_rate(each) for each in regimes]
    assert 0.1 < min(ratios) <= max(ratios) < 0.3


@pytest.mark.parametrize(
    ("call", "condition"),
    [
        (lambda: theory.packing_set(Regime(9, 4, 0, 2), 0.5), "p >= 5"),
        (lambda: theory.minimax_lower_bound(Regime(9, 40, 1, 1.5)), "R >= 2"),
        (lambda: theory.packing_set(Regime(9, 9, 0, 2), 0), "epsilon"),
        (lambda: theory.packing_set(Regime(9, 10**6, 1, 50), 0.1), "50,000"),
        (lambda: theory.minimax_lower_bound(Regime(9, 9, 0, 2, 1, 0)), "lambda2 > 0"),
        (lambda: theory.fano_bound(1, 1, 1), "count"),
    ],
)
def test_parameters_out_of_range_name_the_condition(call, condition):
    with pytest.raises(InputError, match=condition):
        call()
