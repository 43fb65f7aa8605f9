"""Results, awkward matrices, bad input and the path over the penalty."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_limits

import cvxspca as cs
from cvxspca.base.clock import Monitor
from cvxspca.heuristics.lifted import leading_eigenvectors
from tests.base.test_threads import counts
from tests.lifted.cases import ALL, CONSTRAINED, SOLVERS, keywords
from tests.reference import brute_force, random_matrix


def test_result_of_a_loose_relaxation(pitprops):
    relaxed = cs.relax(pitprops, "basic", k=5)
    assert (relaxed.solver, relaxed.rank, relaxed.status) == ("native", 1, "bounded")
    assert relaxed.value == pytest.approx(3.406155)
    assert relaxed.reason == "the relaxation is not tight"
    assert relaxed.selected == ("topdiam", "length", "ringbut", "bowdist", "whorls")
    v = relaxed.eigenvector
    np.testing.assert_allclose(relaxed.lifted, np.outer(v, v), atol=1e-3)
    assert "basic, solved by native" in repr(relaxed)
    copy = pickle.loads(pickle.dumps(relaxed))
    assert copy.upper_bound == relaxed.upper_bound
    assert not copy.lifted.flags.writeable
    with pytest.raises(AttributeError):
        relaxed.solver = "other"


@pytest.mark.parametrize("name", CONSTRAINED)
def test_side_constraints(pitprops, name):
    S = pitprops.copy()
    S.loc["moist"] = S["moist"] = np.nan
    stated = {"k": 3, "include": ["knots"], "exclude": ["moist", "topdiam"]}
    relaxed, program = cs.relax(S, name, **stated), cs.formulate(S, name, **stated)
    assert "knots" in relaxed.selected
    assert not relaxed.lifted[[0, 2]].any()
    assert cs.solve(S, **stated).value <= cs.verify(S, relaxed.certificate)
    assert relaxed.upper_bound == pytest.approx(program.problem.solve("CLARABEL"), rel=2e-4)
    assert program.X.shape == S.shape
    assert not program.X.value[[0, 2]].any()


def test_a_tight_relaxation_is_optimal(pitprops):
    assert cs.relax(pitprops, "permutation", k=5).status == "optimal"
    assert cs.relax(pitprops, "basic", q=1, rho=2).status == "optimal"


@pytest.mark.parametrize("solver", ["native", *SOLVERS])
def test_penalised_loadings_have_exact_zeros(pitprops, solver):
    S = pitprops.to_numpy()
    relaxed = cs.relax(S, "l1", penalty=0.2, solver=solver)
    b = relaxed.loadings
    assert relaxed.support.tolist() == [0, 1, 5, 6, 7, 8, 9]
    assert relaxed.value == pytest.approx(b @ S @ b - 0.2 * np.abs(b).sum() ** 2)
    assert relaxed.status == "optimal"


def test_fantope_components_span_the_subspace(pitprops):
    relaxed = cs.relax(pitprops, "fantope", penalty=0.5, n_components=2)
    V = relaxed.components
    np.testing.assert_allclose(V @ V.T, np.eye(2), atol=1e-12)
    np.testing.assert_array_equal(V[0], relaxed.loadings)
    assert relaxed.rank == 2
    assert [np.flatnonzero(row).tolist() for row in V] == [[0, 1, 6, 8, 9], [2, 3]]
    assert relaxed.value == pytest.approx(np.vdot(pitprops, V.T @ V) - 0.5 * np.abs(V.T @ V).sum())
    assert relaxed.value == pytest.approx(1.906974, rel=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", CONSTRAINED)
@pytest.mark.parametrize(
    ("S", "k"),
    [([[-2.0]], 1), (np.zeros((3, 3)), 2), (np.ones((3, 3)), 9), (random_matrix(5, 4), 1)],
    ids=["one variable", "zero", "k above p", "k of 1"],
)
def test_edge_cases_are_solved_exactly(S, k, name, solver):
    relaxed = cs.relax(S, name, k=k, solver=solver)
    assert relaxed.converged
    assert relaxed.value == pytest.approx(brute_force(S, k), abs=1e-12)
    assert relaxed.value <= cs.verify(S, relaxed.certificate)
    assert relaxed.status == "optimal" or name == "boolean"


@pytest.mark.parametrize("name", ["l1", "fantope", "l0"])
@pytest.mark.parametrize("penalty", [0, 0.5, 50])
@pytest.mark.parametrize("S", [[[2.0]], np.zeros((3, 3)), -np.eye(2), np.ones((3, 3))])
def test_penalised_edge_cases(S, name, penalty):
    relaxed = cs.relax(S, name, penalty=penalty)
    assert relaxed.converged
    assert np.linalg.norm(relaxed.loadings) == pytest.approx(1)
    assert np.diag(S).max() - penalty - 1e-12 <= relaxed.value <= cs.verify(S, relaxed.certificate)
    assert relaxed.lifted.trace() == pytest.approx(1)


@given(st.sampled_from(ALL), st.integers(0, 99), st.sampled_from([1e-12, 1e-4, 1e12]))
def test_scale_order_and_sign_change_nothing(name, seed, scale):
    S, rng = random_matrix(seed, 5), np.random.default_rng(seed)
    Q = np.eye(5)[rng.permutation(5)] * rng.choice([-1, 1], 5)
    penalty = 0.1 * np.abs(S).max()
    plain = cs.relax(S, name, **keywords(name, 3, penalty))
    changed = cs.relax(scale * Q @ S @ Q.T, name, **keywords(name, 3, scale * penalty))
    assert changed.upper_bound / scale == pytest.approx(plain.upper_bound, rel=2e-4, abs=1e-6)


@pytest.mark.parametrize("name", ALL)
def test_no_time_still_gives_a_point_and_a_bound(name):
    S = random_matrix(0, 9)
    relaxed = cs.relax(S, name, time_limit=0, solver="SCS", **keywords(name, 3, 0.1))
    assert relaxed.status == "time_limit"
    assert relaxed.value <= cs.verify(S, relaxed.certificate)


@pytest.mark.parametrize("p", [300, 1500])
def test_no_bound_is_worse_than_a_trivial_one(p):
    X = np.random.default_rng(0).standard_normal((20, p))
    X[:, 0] *= 100
    covariance = cs.Covariance.from_data(X)
    plain = np.linalg.norm(X - X.mean(axis=0), 2) ** 2 / 19
    results = [
        cs.relax(covariance, "basic", k=30, time_limit=0),
        cs.solve(covariance, q=0.5, rho=10, time_limit=0),
        *cs.penalty_path(covariance, [0.1, 1], time_limit=0),
    ]
    for result in results:
        assert cs.verify(covariance, result.certificate) <= result.upper_bound <= 1.001 * plain


def test_wide_data_forms_no_square_matrix():
    X = np.random.default_rng(0).standard_normal((20, 6000))
    X[:, :5] += 4 * X[:, [0]]
    covariance = cs.Covariance.from_data(X)
    cs.relax(covariance.restrict(np.arange(50)), k=5)  # compiles
    tracemalloc.start()
    relaxed = cs.relax(covariance, "basic", k=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert relaxed.support.tolist() == [0, 1, 2, 3, 4]
    assert relaxed.converged
    assert peak < 8 * 6000**2 / 4


def test_native_does_not_import_cvxpy():
    code = (
        "import sys, cvxspca as cs; S = cs.datasets.pitprops_covariance();"
        "cs.relax(S, k=5); cs.penalty_path(S, [0.2], n_components=2, solver='native');"
        "print(cs.relaxations()); sys.exit('cvxpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize(("d", "solver"), [(1, None), (2, None), (2, "SCS")])
def test_penalty_path_matches_single_solves(pitprops, d, solver):
    penalties = [0.2, 0.5, 0.1, 0.2]
    path = cs.penalty_path(pitprops, np.array(penalties), n_components=d, solver=solver)
    assert path.to_frame()["penalty"].tolist() == penalties
    for penalty, step in zip(penalties, path, strict=True):
        single = cs.relax(pitprops, "fantope", penalty=penalty, n_components=d)
        assert cs.verify(pitprops, step.certificate) == pytest.approx(single.upper_bound, rel=2e-4)


@pytest.mark.parametrize(
    ("name", "stated", "message"),
    [
        ("nonesuch", {"k": 2}, "choose from basic, boolean"),
        ("l1", {"penalty": -1}, "at least 0"),
        ("l1", {"k": 2}, "takes a penalty alone.*use basic"),
        ("basic", {"penalty": 1}, "use l1, fantope, l0"),
        ("basic", {}, "give k"),
        ("l1", {"penalty": 1, "exclude": [0]}, "no include or exclude.*use basic"),
        ("soc", {"q": 0.5, "rho": 2}, "q = 0 only.*use basic, perspective"),
        ("l1", {"penalty": 1, "n_components": 2}, "use fantope"),
        ("fantope", {"penalty": 1, "n_components": 14}, "from 1 to 13"),
        ("basic", {"k": 2, "gap": -1}, "gap"),
        ("basic", {"k": 2, "solver_options": {"eps": 1}}, "name one"),
        ("perspective", {"k": 2, "solver": "native"}, "only basic, .*l1, fantope"),
    ],
)
def test_bad_input_says_what_would_work(pitprops, name, stated, message):
    with pytest.raises(cs.CvxspcaError, match=message):
        cs.relax(pitprops, name, **stated)


@pytest.mark.parametrize("penalties", [[], 0.1, [0.1, -1], ["a"]])
def test_bad_penalties(pitprops, penalties):
    with pytest.raises(cs.InputError, match="penalt"):
        cs.penalty_path(pitprops, penalties)


@pytest.mark.parametrize("name", ["boolean", "spartrahedron"])
@pytest.mark.parametrize(
    ("solver", "options"), [("SCS", {"max_iters": 10}), ("CLARABEL", {"max_iter": 3})]
)
def test_a_solver_cut_short_has_not_converged(pitprops, name, solver, options):
    assert not cs.relax(pitprops, name, k=5, solver=solver, solver_options=options).converged


@pytest.mark.parametrize("penalty", [1e6, 1e300])
def test_a_huge_l0_penalty_leaves_one_variable(pitprops, penalty):
    relaxed = cs.relax(pitprops, "l0", penalty=penalty)
    assert (len(relaxed.support), relaxed.value, relaxed.stop) == (1, 1 - penalty, None)
    assert relaxed.value <= cs.verify(pitprops, relaxed.certificate)


@pytest.mark.parametrize("rank", [5, 300])
def test_eigenvectors_of_a_large_lifted_matrix(rank):
    factor = np.random.default_rng(0).standard_normal((300, rank))
    X = factor @ factor.T / np.vdot(factor, factor)
    found, expected = leading_eigenvectors(X, 3, Monitor()), np.linalg.eigh(X)[1][:, :-4:-1]
    np.testing.assert_allclose(np.abs(found @ expected), np.eye(3), atol=1e-7)


def test_small_programs_keep_blas_on_one_thread(pitprops, monkeypatch):
    seen = set()
    cs.relax(pitprops, k=5)  # loads every library
    monkeypatch.setattr(Monitor, "report", lambda *_: seen.update(counts()))
    with threadpool_limits(2):
        before = counts()
        cs.relax(pitprops, "fantope", penalty=0.2, n_components=2)
        cs.penalty_path(pitprops, [0.2, 0.3])
        assert (seen, counts()) == ({1}, before)


def test_a_stop_has_a_bound_when_exclusion_leaves_more_rows_than_variables():
    rng = np.random.default_rng(0)
    places = rng.integers(10_000, size=(2, 10_000))
    X = sparse.csr_array((rng.random(10_000), tuple(places)), shape=(12_000, 10_001))
    S = cs.Covariance.from_data(X)
    relaxed = cs.relax(S, "basic", k=5, exclude=range(1000, S.p), time_limit=0)
    assert S.diagonal[:1000].max() <= cs.verify(S, relaxed.certificate) < np.inf
