import cvxpy as cp
import numpy as np
import pytest

import cvxspca as cs
from cvxspca.certificates.lq.region import largest_l1_norm
from tests.reference import random_matrix


def textbook_value(S, q, rho):
    """The program of the module's docstring, written out with CVXPY's own atoms."""
    p, r = len(S), largest_l1_norm(cs.Problem(len(S), q, rho))
    X, Y = cp.Variable((p, p), symmetric=True), cp.Variable((p, p), symmetric=True)
    z, t = cp.Variable(p), cp.sum(Y, axis=1) / r
    w = cp.sum(t) / r
    constraints = [X >> 0, cp.trace(X) == 1, cp.abs(X) <= Y, cp.diag(Y) == cp.diag(X), w <= 1]
    constraints += [cp.quad_over_lin(t[j], w) <= X[j, j] for j in range(p)]
    constraints += [cp.PowCone3D(z, cp.diag(X), t, 1 / (2 - q))]
    constraints += [cp.sum(z) <= rho * cp.power(w, 1 - q / 2)]
    return cp.Problem(cp.Maximize(cp.trace(S @ X)), constraints).solve(solver="CLARABEL")


@pytest.mark.parametrize(("seed", "q", "rho"), [(0, 0.5, 2.1), (1, 0.25, 2.4), (5, 0.75, 1.7)])
def test_it_is_the_stated_program_and_lies_between_basic_and_the_optimum(seed, q, rho):
    S = random_matrix(seed, 7)
    relaxed = cs.relax(S, "tightened", q=q, rho=rho, gap=1e-6)
    bound = cs.verify(S, relaxed.certificate)
    assert bound == pytest.approx(textbook_value(S, q, rho), rel=1e-5)
    assert cs.solve(S, q=q, rho=rho).value <= bound
    assert bound <= cs.relax(S, "basic", q=q, rho=rho).upper_bound * (1 + 1e-6)


def test_it_closes_a_flat_matrix_that_basic_does_not():
    S = np.ones((6, 6))
    relaxed = cs.relax(S, "tightened", q=0.5, rho=2.0)
    assert relaxed.status == "optimal"
    assert cs.relax(S, "basic", q=0.5, rho=2.0).gap > 0.05
