"""Published figures, orderings, and agreement with the textbook programs."""

import cvxpy as cp
import numpy as np
import pytest

import cvxspca as cs
from tests.lifted.cases import CONSTRAINED, SOLVERS, best_with_l0_penalty, keywords
from tests.reference import brute_force, random_matrix

BY_K = {
    "basic": (3.45810, 4.21863),
    "boolean": (4.21863, 4.21863),
    "strengthened": (3.43026, 4.17776),
    "soc": (3.45747, 4.38957),
    "perspective": (3.41244, 4.17776),
    "spartrahedron": (3.40984, 4.17376),
    "permutation": (3.40615, 4.17333),
}
BY_PENALTY = [
    ("l1", 1, {0.1: 3.346005, 0.2: 2.648082, 0.5: 1.024974}),
    ("fantope", 2, {0.1: 5.194169, 0.2: 4.135356, 0.5: 1.906974}),
    ("l0", 1, {0.2: 2.601058, 0.4: 1.510825, 0.5: 1.130936}),
]
PITPROPS = [
    *((name, {"k": k}, x) for name in BY_K for k, x in zip((5, 10), BY_K[name], strict=True)),
    *(
        (name, {"penalty": penalty, "n_components": d}, x)
        for name, d, values in BY_PENALTY
        for penalty, x in values.items()
    ),
    ("basic", {"q": 1, "rho": 2}, 3.017163),
    ("perspective", {"q": 1, "rho": 2}, 3.017163),
    ("basic", {"q": 0.5, "rho": 2.5}, 2.721483),
    ("perspective", {"q": 0.5, "rho": 2.5}, 2.674879),
]


@pytest.mark.parametrize("solver", [*SOLVERS, "MOSEK"])
@pytest.mark.parametrize(("name", "stated", "expected"), PITPROPS)
def test_pitprops(pitprops, name, stated, expected, solver):
    if solver == "MOSEK" and not cs.solvers()[solver].usable:
        pytest.skip("MOSEK is not usable here")
    relaxed = cs.relax(pitprops, name, solver=solver, **stated)
    assert (relaxed.solver, relaxed.relaxation, relaxed.converged) == (solver, name, True)
    assert relaxed.lifted_value == pytest.approx(expected, rel=1e-4)
    assert expected - 1e-5 <= relaxed.upper_bound <= expected * (1 + 1e-4)
    assert relaxed.value <= relaxed.upper_bound >= relaxed.lifted_value
    assert cs.verify(pitprops, relaxed.certificate) == pytest.approx(relaxed.upper_bound, rel=1e-9)


@pytest.mark.parametrize(("name", "stated", "expected"), PITPROPS[::3])
def test_formulate_is_in_the_units_of_the_matrix(pitprops, name, stated, expected):
    stated = stated | {"penalty": 7 * stated["penalty"]} if "penalty" in stated else stated
    program = cs.formulate(7 * pitprops, name, **stated)
    assert program.problem.solve(solver="CLARABEL") == pytest.approx(7 * expected, rel=1e-5)
    assert program.X.value.trace() == pytest.approx(stated.get("n_components", 1))


def test_a_constraint_can_be_added(pitprops):
    program = cs.formulate(pitprops, "basic", k=5)
    added = [*program.problem.constraints, program.X[0, 0] == 0]
    value = cp.Problem(program.problem.objective, added).solve(solver="CLARABEL")
    assert value == pytest.approx(cs.relax(pitprops.iloc[1:, 1:], k=5).lifted_value, rel=2e-4)


@pytest.mark.parametrize("solver", ["native", *SOLVERS])
def test_loadings_of_the_2007_paper(pitprops, solver):
    published = np.zeros((3, 13))
    published[0, [0, 1, 6, 7, 8, 9]] = 0.560, 0.583, 0.263, 0.098, 0.371, 0.362
    published[1, [2, 3]] = 0.707, 0.707
    published[2, [5, 6, 12]] = 0.793, 0.609, -0.012
    S = pitprops.to_numpy()
    for k, expected in zip((5, 2, 2), published, strict=True):
        x = cs.relax(S, "basic", k=k, solver=solver, gap=1e-6).eigenvector
        np.testing.assert_allclose(x, expected, atol=2e-3)
        S = S - (x @ S @ x) * np.outer(x, x)


@pytest.mark.parametrize("seed", range(16))
def test_bounds_are_valid_tight_and_ordered(seed):
    S, k = random_matrix(seed, 7), 2 + seed % 3
    optimum, slack = brute_force(S, k), 2e-4 * np.abs(np.linalg.eigvalsh(S)).max()
    bound = {}
    for name in CONSTRAINED:
        relaxed = cs.relax(S, name, k=k)
        bound[name] = cs.verify(S, relaxed.certificate)
        assert relaxed.converged
        assert relaxed.value - 1e-9 * slack <= optimum <= bound[name]
        assert np.vdot(S, relaxed.lifted) == pytest.approx(relaxed.lifted_value, abs=slack / 100)
    for tighter, looser in [
        ("strengthened", "basic"),
        ("strengthened", "boolean"),
        ("strengthened", "soc"),
        ("perspective", "basic"),
        ("permutation", "basic"),
        ("tightened", "basic"),
    ]:
        assert bound[tighter] <= bound[looser] + slack


@pytest.mark.parametrize("seed", range(8))
def test_l0_bounds_and_finds_the_penalised_optimum(seed):
    S = random_matrix(seed, 6)
    penalty = 0.15 * np.abs(S).max()
    relaxed, optimum = cs.relax(S, "l0", penalty=penalty), best_with_l0_penalty(S, penalty)
    b = relaxed.loadings
    assert relaxed.converged
    assert relaxed.value == pytest.approx(b @ S @ b - penalty * np.count_nonzero(b))
    assert relaxed.value == pytest.approx(optimum, rel=0.02)
    assert optimum <= cs.verify(S, relaxed.certificate)


@pytest.mark.parametrize(("q", "rho"), [(0.01, 3), (0.3, 2.2), (0.7, 1.8), (0.99, 1.5), (1, 1.5)])
@pytest.mark.parametrize("seed", [0, 2, 5])
def test_perspective_for_every_q(seed, q, rho):
    S = random_matrix(seed, 7)
    basic, perspective = (cs.relax(S, name, q=q, rho=rho) for name in ("basic", "perspective"))
    assert perspective.converged
    assert max(basic.value, perspective.value) <= perspective.upper_bound
    assert perspective.upper_bound <= basic.upper_bound * (1 + 1e-4)
    assert (np.abs(perspective.loadings) ** q).sum() <= rho


@pytest.mark.parametrize("name", ["basic", "l1", "fantope"])
@pytest.mark.parametrize("seed", [0, 1, 5])
def test_working_sets_agree_with_the_whole_program(name, seed):
    S = random_matrix(seed, 20)
    stated = keywords(name, 4, 0.15) | {"n_components": 3 if name == "fantope" else 1}
    whole = cs.formulate(S, name, **stated).problem.solve(solver="CLARABEL")
    for solver in ["native", *SOLVERS]:
        relaxed = cs.relax(S, name, solver=solver, **stated)
        assert relaxed.lifted_value - 1e-6 <= whole <= relaxed.upper_bound + 1e-6
        assert relaxed.lifted_value == pytest.approx(relaxed.upper_bound, rel=1e-4)
