import pickle
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import cvxspca as cs
from cvxspca.components.plan import METHODS
from tests.components.mtcars import mtcars
from tests.components.textbook import optimum, projector
from tests.reference import KINDS, random_matrix

VARIANTS = [
    {"deflation": method, "refine": refine}
    for method in METHODS
    for refine in ([False] if method in ("projection", "hotelling") else [True, False])
]
OVERLAPPING = [one for one in VARIANTS if one["deflation"] not in ("orthogonal", "disjoint")]
variants = pytest.mark.parametrize("options", VARIANTS, ids=str)
seeds = st.integers(0, 10**6)


def certified(S, m, k, deflation="schur", refine=True, time_limit=60, **sides):
    """Solve, and hold each answer against brute force on the problem that was asked for."""
    components = cs.solve_components(
        S, m, k, deflation=deflation, refine=refine, time_limit=time_limit, **sides
    )
    W, slack = components.loadings, 1e-9 * np.abs(S).max()
    # Past the rank, a component is predicted by the others, and comes after them.
    rank = np.count_nonzero(components.adjusted_variance) if deflation == "schur" else m
    for j, (solution, count) in enumerate(zip(components, np.broadcast_to(k, m), strict=True)):
        is_joint = refine and j < rank > 1
        others = np.delete(W[:rank], j, axis=0) if is_joint else W[:j]
        ridge = 1e-6
        if deflation == "generalized" and len(others):
            ridge = solution.certificate.deflation.ridge
            assert ridge in (1e-6, 1e-2)
        best = optimum(S, count, others, deflation, ridge, **sides)
        assert len(solution.support) <= count
        assert solution.value <= best + slack
        assert best <= solution.upper_bound + slack / 100
        assert cs.verify(S, solution.certificate) <= solution.upper_bound + slack
        assert (solution.reason is None) == (solution.status == "optimal")
        if solution.status == "optimal":
            assert solution.value >= best - 1e-6 * abs(best) - slack
    return components


def factors(n, p, sizes, seed=0):
    rng = np.random.default_rng(seed)
    X, ends = rng.standard_normal((n, p)), np.cumsum(sizes)
    for size, end in zip(sizes, ends, strict=True):
        X[:, end - size : end] += 3 * rng.standard_normal((n, 1))
    return X


def test_mtcars_beats_the_published_packages():
    S = mtcars().corr()
    components = cs.solve_components(S, 3, 4, deflation="generalized")
    share = np.trace(S @ projector(components.loadings)) / 11
    assert share >= 0.8362
    assert components.explained_variance_ratio.sum() == pytest.approx(share)
    assert [len(each.support) for each in components] == [4, 4, 4]
    assert all(each.status == "optimal" for each in components)
    greedy = cs.solve_components(S, 3, 4, deflation="generalized", refine=False)
    assert greedy.explained_variance_ratio.sum() == pytest.approx(0.8360, abs=1e-4)


@variants
@pytest.mark.parametrize("kind", KINDS)
def test_certificates_agree_with_brute_force(kind, options):
    S = random_matrix(3, 8, kind)
    components = certified(S, 3, [3, 2, 3], **options)
    if kind in ("noise", "spiked", "correlation"):
        assert all(each.status == "optimal" for each in components)


@given(seeds, st.sampled_from(VARIANTS), st.lists(st.integers(1, 4), min_size=2, max_size=3))
def test_random_problems_are_certified(seed, options, ks):
    S = random_matrix(seed, 9)
    certified(S, len(ks), ks, **options)


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("S", [[[1.0, 0.5], [0.5, -1.0]], [[0.0, 1.0], [1.0, 0.0]]])
def test_proofs_verify_when_only_negative_variance_is_left(S, refine):
    components = certified(S, 2, 2, refine=refine)
    np.testing.assert_allclose(components.explained_variance, np.linalg.eigvalsh(S)[::-1])


@pytest.mark.parametrize("options", OVERLAPPING)
@pytest.mark.parametrize("sides", [{"include": [6]}, {"exclude": [0, 2]}, {"nonnegative": True}])
def test_side_constraints_hold_for_every_component(sides, options):
    S = random_matrix(2, 8, "correlation")
    components = certified(S, 3, 3, **sides, **options)
    for solution in components:
        assert solution.status == "optimal"
        assert "nonnegative" not in sides or solution.loadings.min() >= 0
        assert solution.problem.include == tuple(sides.get("include", ()))
        assert not solution.loadings[sides.get("exclude", [])].any()


def test_refined_certificates_are_about_the_other_components(pitprops):
    components = cs.solve_components(pitprops, 4, 5, deflation="generalized")
    for j, solution in enumerate(components):
        others = np.delete(components.loadings, j, axis=0)
        given_ = solution.certificate.deflation.earlier
        np.testing.assert_allclose(projector(given_), projector(others), atol=1e-12)
        with_, without = (np.trace(pitprops @ projector(W)) for W in (components.loadings, others))
        assert solution.value == pytest.approx(with_ - without, rel=1e-5)
    assert components.raw_variance.argmax() == 0


def test_refinement_does_not_make_components_alike():
    components = cs.solve_components(mtcars().cov(), 5, 4, deflation="generalized")
    assert np.linalg.svd(components.loadings)[1].min() > 0.3


def test_one_component_is_what_solve_finds(pitprops):
    (only,) = cs.solve_components(pitprops, 1, 5)
    np.testing.assert_array_equal(only.loadings, cs.solve(pitprops, k=5).loadings)


@pytest.mark.parametrize("k", [5, 8])
def test_orthogonal_loadings_overlap_and_are_exact(k, pitprops):
    components = cs.solve_components(pitprops, 3, k, deflation="orthogonal")
    W = components.loadings
    np.testing.assert_allclose(W @ W.T, np.eye(3), atol=1e-13)
    assert np.count_nonzero(W, axis=0).max() > 1
    assert max(each.gap for each in components) <= 1e-4


@pytest.mark.parametrize(
    "options", [{"deflation": "disjoint"}, {"deflation": "orthogonal", "nonnegative": True}]
)
def test_disjoint_supports(options, pitprops):
    W = cs.solve_components(pitprops, 3, 4, **options).loadings
    assert np.count_nonzero(W, axis=0).max() == 1


@pytest.mark.parametrize("method", [None, "generalized", "schur", "orthogonal", "disjoint"])
def test_lq_budgets(method):
    S = random_matrix(1, 6, "correlation")
    components = cs.solve_components(S, 2, q=1, rho=[1.5, 1.3], deflation=method, gap=1e-2)
    W = components.loadings
    assert (np.abs(W).sum(axis=1) <= [1.5, 1.3]).all()
    assert components.explained_variance.sum() <= components.total_bound
    for solution in components:
        assert solution.value <= cs.verify(S, solution.certificate) <= 1.02 * solution.value
    if method == "orthogonal":
        assert abs(W[0] @ W[1]) < 1e-13


@pytest.mark.parametrize("options", [one for one in VARIANTS if one["deflation"] != "disjoint"])
@pytest.mark.parametrize("k", [2, 6])
def test_more_components_than_the_rank(k, options):
    S = random_matrix(0, 6, "low_rank")
    components = certified(S, 5 if k == 6 else 3, k, **options)
    assert components.explained_variance.min() >= -1e-12
    if k == 6:
        expected = np.linalg.eigvalsh(S)[:0:-1]
        np.testing.assert_allclose(components.explained_variance, expected, atol=1e-9)
        np.testing.assert_allclose(
            components.loadings @ components.loadings.T, np.eye(5), atol=1e-7
        )


@variants
@pytest.mark.parametrize("S", [np.zeros((3, 3)), np.eye(3), -np.eye(3), np.ones((3, 3))])
def test_degenerate_matrices(S, options):
    components = certified(S, 3, 1, **options)
    assert np.isfinite(components.summary().select_dtypes("number").drop(columns="gap")).all(
        axis=None
    )
    assert np.isfinite(components.correlations).all()


@given(seeds, st.sampled_from(VARIANTS), st.sampled_from([1e-12, 1e12]))
def test_scale_order_and_signs_change_nothing(seed, options, scale):
    rng, S = np.random.default_rng(seed), random_matrix(seed, 8, "spiked")
    order, signs = rng.permutation(8), rng.choice([-1, 1], 8)
    changed = scale * (S * np.outer(signs, signs))[np.ix_(order, order)]
    first, second = (cs.solve_components(M, 2, 3, **options).loadings for M in (S, changed))
    np.testing.assert_allclose(np.abs(first[:, order]), np.abs(second), atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_total_bound_covers_every_set(kind):
    """Two components of two variables are two angles, once their supports are chosen."""
    S = random_matrix(5, 5, kind)
    angles = np.linspace(0.01, np.pi, 24)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    vectors = np.vstack([circle @ np.eye(5)[list(T)] for T in combinations(range(5), 2)])
    cosines, cross = vectors @ vectors.T, vectors @ S @ vectors.T
    own = cross.diagonal()
    totals = (own + own[:, None] - 2 * cosines * cross) / np.maximum(1 - cosines**2, 1e-6)
    bound = cs.solve_components(S, 2, 2).total_bound
    assert (
        totals.max() <= bound <= np.linalg.eigvalsh(S)[-2:].clip(0).sum() + 1e-9 * np.abs(S).max()
    )


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_wide_data_with_unequal_k(kind):
    X = factors(40, 1200, [6, 4, 2])
    covariance = cs.Covariance.from_data(kind(X))
    components = cs.solve_components(covariance, 3, [6, 4, 2])
    assert [each.support.tolist() for each in components] == [[*range(6)], [6, 7, 8, 9], [10, 11]]
    for solution in components:
        assert solution.status == "optimal"
        assert cs.verify(covariance, solution.certificate) >= solution.value
    dense = np.linalg.svd(X - X.mean(axis=0))[1][:3] ** 2 / 39
    assert components.explained_variance.sum() <= components.total_bound < dense.sum()


@variants
def test_no_time_still_gives_valid_bounds(options):
    S = random_matrix(0, 10, "noise")
    components = certified(S, 3, 3, time_limit=0, **options)
    assert max(each.gap for each in components) < 0.9
    assert max(each.upper_bound for each in components) <= np.linalg.eigvalsh(S)[-1] * (1 + 1e-9)
    assert "time_limit" in [each.status for each in components]


def test_other_measures_of_variance():
    X = mtcars().to_numpy()
    components = cs.solve_components(cs.Covariance.from_data(X, standardize=True), 3, 6)
    Z = components.scores(X)
    np.testing.assert_allclose(components.raw_variance, Z.var(axis=0, ddof=1))
    triangle = np.linalg.qr(Z)[1]
    np.testing.assert_allclose(components.adjusted_variance, triangle.diagonal() ** 2 / 31)


def test_result_keeps_its_own_matrix_and_pickles(pitprops):
    S = pitprops.to_numpy().copy()
    expected = cs.solve_components(S, 2, 3).total_bound
    components = cs.solve_components(S, 2, 3)
    S[:] = 0
    assert pickle.loads(pickle.dumps(components)).total_bound == expected


def test_report_says_what_is_proven_and_escapes_names():
    covariance = cs.Covariance(np.diag([3.0, 2.0, 1.0]), ["<b>", "c", "d"])
    components = cs.solve_components(covariance, 2, 1)
    assert "given all the others" in str(components)
    assert "No set as sparse explains more than 83.34%" in str(components)
    assert "&lt;b&gt;" in components._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_components": 0, "k": 2}, "n_components must be"),
        ({"n_components": 14, "k": 2}, "only 13 variables"),
        ({"n_components": 13, "k": 2, "exclude": "knots"}, "exclude leaves 12"),
        ({"n_components": 2}, "give k"),
        ({"n_components": 2, "k": [2, 3, 4]}, "3 entries"),
        ({"n_components": 2, "k": [2, 0]}, "k must be"),
        ({"n_components": 2, "k": 2, "deflation": "qr"}, "one of schur"),
        ({"n_components": 2, "k": 2, "refine": "no"}, "refine must be"),
        ({"n_components": 2, "k": 2, "deflation": "disjoint", "include": "knots"}, "cannot both"),
        (
            {"n_components": 3, "k": 7, "deflation": "disjoint", "refine": False},
            "no variable is left",
        ),
        (
            {"n_components": 2, "k": [13, 1], "deflation": "orthogonal", "refine": False},
            "orthogonal to the first",
        ),
    ],
)
def test_bad_requests(arguments, message, pitprops):
    with pytest.raises(cs.InputError, match=message):
        cs.solve_components(pitprops, **arguments)


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("include", [[], [0]])
def test_nonnegative_components_keep_out_an_excluded_variable(refine, include):
    rng = np.random.default_rng(1)
    S = np.cov((rng.normal(size=(80, 8)) @ rng.normal(size=(8, 8))).T)
    for j in range(1, 8):
        components = certified(
            S, 2, 2, include=include, exclude=[j], nonnegative=True, refine=refine
        )
        assert not components.loadings[:, j].any()


@pytest.mark.parametrize("method", METHODS)
def test_the_summary_says_what_each_status_is_about(method):
    components = cs.solve_components(cs.datasets.pitprops(), 2, 3, deflation=method, refine=False)
    second = "added variance" if method == "generalized" else method
    assert components.summary()["claim"].tolist() == ["variance", second]
