"""Solve a relaxation whole with a CVXPY solver, until its checked bound meets its value."""

from contextlib import closing

import numpy as np

from cvxspca.certificates.proof import Arrays, Proof
from cvxspca.certificates.threshold import proof_from_dual
from cvxspca.certificates.verify import checker_for
from cvxspca.conic import memory
from cvxspca.conic.backends import backend
from cvxspca.covariance import Covariance
from cvxspca.lifted.program import Program, Relaxation
from cvxspca.lifted.scaled import Iterate, ScaledProgram
from cvxspca.lifted.settings import Settings, Solved
from cvxspca.monitor import Monitor
from cvxspca.outcome import LiftedOutcome
from cvxspca.problem import AnyProblem, Problem

_CLARABEL_BYTES = 30e6  # up to this size Clarabel is faster than SCS on semidefinite programs


def solve_whole(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: AnyProblem,
    settings: Settings,
    monitor: Monitor,
) -> Solved:
    """Return the last iterate and the best bound; trivial ones if the solver left nothing."""
    # Every program has X and a constraint on it, so the largest are refused before S is formed.
    memory.require_room(2 * covariance.p**2 * memory.BYTES_PER_ENTRY, settings.solver or "SCS")
    scaled = ScaledProgram(relaxation, covariance.dense(), problem)
    kind, solver = scaled.program.kind, settings.solver or _fastest(scaled.program)
    trivial, corner = _trivial_proof(covariance, problem), _best_variable(covariance, problem)

    proofs, last, stop = [trivial], corner, None
    tolerances = _tolerances(solver, settings.gap)
    with closing(scaled.run(solver, tolerances, settings.options, monitor)) as steps:
        for step in steps:
            stop = step.stop
            if step.solution is None or (iterate := scaled.iterate()) is None:
                break
            last = iterate
            if kind is None:
                break
            proof = _proof(covariance, problem, kind, iterate.multipliers)
            proofs.append(proof)
            slack = settings.slack(proof.bound, covariance.scale)
            if abs(proof.bound - last.value) <= slack:
                # The relaxation's own value is the answer, even where a trivial bound beats it.
                proofs = [proof] if trivial.bound < last.value - slack else proofs
                stop = None
                break
            monitor.report(f"{relaxation.name}: bound {proof.bound:.7g}, value {last.value:.7g}")

    best = min(proofs, key=lambda proof: proof.bound)
    last = _repaired(last, corner, best.bound)
    outcome = LiftedOutcome(np.arange(covariance.p), last.X, best, stop or monitor.stop)
    return Solved(outcome, last.value, solver)


def _fastest(program: Program) -> str:
    size = memory.needed(program.problem, "CLARABEL")
    has_psd_cone = size > memory.needed(program.problem, "SCS")
    return "SCS" if has_psd_cone and size > _CLARABEL_BYTES else "CLARABEL"


def _tolerances(solver: str, gap: float) -> list[float]:
    """Return what to ask of the solver: its residuals add up over the variables in a bound."""
    factors = (1e-1, 1e-2, 1e-3, 1e-4) if backend(solver).first_order else (1e-3, 1e-5)
    return sorted({max(gap * factor, 1e-10) for factor in factors}, reverse=True)


def _proof(covariance: Covariance, problem: AnyProblem, kind: str, arrays: Arrays) -> Proof:
    return Proof(kind, arrays, checker_for(kind)(covariance, problem, arrays))


def _trivial_proof(covariance: Covariance, problem: AnyProblem) -> Proof:
    """Return the better of λmax(S) and max S_ii + (k − 1) max |S_ij|; for a penalty, λmax − λ."""
    if not isinstance(problem, Problem):
        return _proof(covariance, problem, "l0", {})
    off_diagonal = covariance.dense() - np.diag(covariance.diagonal)
    proofs = (proof_from_dual(covariance, problem, U) for U in (0 * off_diagonal, off_diagonal))
    return min(proofs, key=lambda proof: proof.bound)


def _best_variable(covariance: Covariance, problem: AnyProblem) -> Iterate:
    """Return the lifting of the variable of most variance, which every relaxation allows."""
    j = int(covariance.diagonal.argmax())
    X = np.zeros((covariance.p, covariance.p))
    X[j, j] = 1
    penalty = 0 if isinstance(problem, Problem) else problem.penalty
    return Iterate(X, float(covariance.diagonal[j] - penalty), {})


def _repaired(iterate: Iterate, corner: Iterate, bound: float) -> Iterate:
    """Give X trace 1. If its value is past the bound it is infeasible, so draw it to `corner`."""
    trace = iterate.X.trace()
    X = iterate.X / trace if trace > 1e-9 else corner.X
    if iterate.value <= bound:
        return Iterate(X, iterate.value, {})
    weight = (iterate.value - bound) / (iterate.value - corner.value)
    return Iterate((1 - weight) * X + weight * corner.X, bound, {})
