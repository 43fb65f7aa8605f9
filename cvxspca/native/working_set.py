"""Solve the program on the whole matrix."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.certificates.threshold import proof_from_dual
from cvxspca.covariance import Covariance
from cvxspca.monitor import Monitor
from cvxspca.outcome import LiftedOutcome
from cvxspca.problem import AnyProblem, Problem

Inner: TypeAlias = Callable[[Floats, float, Monitor], tuple[Floats, Floats] | None]


def _shift(values: Floats, total: float, most: float) -> float:
    low, high = values.min() - 1, values.max()
    for _ in range(60):
        middle = (low + high) / 2
        above = (values - middle).clip(0, most).sum() > total
        low, high = (middle, high) if above else (low, middle)
    return float(low)


def _fantope(W: Floats, d: int) -> Floats:
    values, V = np.linalg.eigh(W)
    return np.asarray(V * (values - _shift(values, d, 1)).clip(0, 1) @ V.T)


def solve_lifted(
    covariance: Covariance,
    problem: AnyProblem,
    *,
    gap: float,
    monitor: Monitor,
    inner: Inner | None = None,
    start: LiftedOutcome | None = None,
) -> LiftedOutcome:
    """Return a feasible X and a proof of a bound."""
    S, p, step = covariance.dense(), covariance.p, covariance.scale or 1.0
    d = 1 if isinstance(problem, Problem) else problem.n_components
    Y, U = np.eye(p) * d / p, np.zeros((p, p))
    for _ in range(1 if inner else 300):
        if inner and not monitor.stop:
            Y, U = inner(S, gap / 100, monitor) or (Y, U)
        for _ in range(0 if inner or monitor.stop else 20):
            W = _fantope(Y + (S - U) / step, d) + U / step
            if isinstance(problem, Problem):
                level = max(0, _shift(np.abs(W), problem.k_eff, np.inf))
            else:
                level = problem.penalty / step
            U = step * W.clip(-level, level)
            Y = W - U / step
        X = _fantope(Y, d)
        if isinstance(problem, Problem) and np.abs(X).sum() > max(problem.k_eff, 1 + 1e-12):
            share = (problem.k_eff - 1) / (np.abs(X).sum() - 1)
            X = share * X + (1 - share) * np.diag(X.diagonal())
        value = np.vdot(S, X) - getattr(problem, "penalty", 0) * np.abs(X).sum()
        proof = proof_from_dual(covariance, problem, U)
        if proof.bound - value <= gap * abs(proof.bound) or monitor.stop:
            break
    return LiftedOutcome(np.arange(p), (X + X.T) / 2, proof, monitor.stop)
