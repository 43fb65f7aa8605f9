"""Published values through the kernels outside the search for q = 0, compiled or not."""

import pytest

import cvxspca as cs
from tests.reference import random_matrix

pytestmark = pytest.mark.uncompiled


@pytest.mark.parametrize(
    ("name", "stated", "expected"),
    [
        ("basic", {"k": 5}, 3.45810),
        ("l1", {"penalty": 0.5}, 1.024974),
        ("fantope", {"penalty": 0.2, "n_components": 2}, 4.135356),
    ],
)
def test_the_native_solver(pitprops, name, stated, expected):
    relaxed = cs.relax(pitprops, name, solver="native", **stated)
    assert cs.verify(pitprops, relaxed.certificate) == pytest.approx(expected, rel=2e-4)


def test_the_native_solver_at_high_rank():
    S = random_matrix(0, 30, "noise")
    whole = cs.formulate(S, "basic", k=4).problem.solve(solver="CLARABEL")
    assert cs.relax(S, "basic", k=4, solver="native").upper_bound == pytest.approx(whole, rel=2e-4)


def test_the_search_for_positive_q(pitprops):
    solution = cs.solve(pitprops, q=0.5, rho=2.5)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(2.571384, rel=1e-6)


def test_the_best_set(pitprops):
    found = cs.solve_components(pitprops, 2, k=2, deflation="orthogonal")
    assert cs.verify(pitprops, found.certificate) == pytest.approx(1.954 + 1.882, rel=2e-4)


def test_several_components(pitprops):
    for solution in cs.solve_components(pitprops, 2, k=3):
        assert cs.verify(pitprops, solution.certificate) == pytest.approx(solution.value, rel=1e-6)
