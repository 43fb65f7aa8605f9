"""Solve a relaxation whole with a CVXPY solver, until its checked bound meets its value."""

from contextlib import closing

import numpy as np

from cvxspca.certificates.proof import Proof
from cvxspca.certificates.verify import checker_for
from cvxspca.conic import memory
from cvxspca.conic.backends import backend
from cvxspca.covariance import Covariance
from cvxspca.lifted.program import Program, Relaxation
from cvxspca.lifted.scaled import Iterate, ScaledProgram
from cvxspca.lifted.settings import Settings, Solved
from cvxspca.lifted.trivial import trivial_proof
from cvxspca.monitor import Monitor
from cvxspca.outcome import LiftedOutcome
from cvxspca.problem import AnyProblem, Problem

_SMALL_BYTES = 15e6  # up to this size Clarabel keeps pace with SCS, and a further digit is cheap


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
    kind, (solver, tolerances) = scaled.program.kind, _plan(scaled.program, settings)
    trivial, corner = trivial_proof(covariance, problem), _best_variable(covariance, problem)

    proofs, last, stop = [trivial], corner, None
    with closing(scaled.run(solver, tolerances, settings.options, monitor)) as steps:
        for step in steps:
            stop = step.stop
            if step.solution is None or (iterate := scaled.iterate()) is None:
                break
            last = iterate
            if kind is None:
                break
            arrays = iterate.multipliers
            proof = Proof(kind, arrays, checker_for(kind)(covariance, problem, arrays))
            proofs.append(proof)
            if settings.meets(last.value, proof.bound, covariance):
                # The relaxation's own value is the answer, even where a trivial bound beats it.
                if not settings.meets(last.value, trivial.bound, covariance):
                    proofs = [proof]
                stop = None
                break
            monitor.report(f"{relaxation.name}: bound {proof.bound:.7g}, value {last.value:.7g}")

    best = min(proofs, key=lambda proof: proof.bound)
    last = _repaired(last, corner, best.bound)
    outcome = LiftedOutcome(np.arange(covariance.p), last.X, best, stop or monitor.stop)
    return Solved(outcome, last.value, solver)


def _plan(program: Program, settings: Settings) -> tuple[str, list[float]]:
    """Choose the solver, and tolerances finer than the gap, since residuals add up in a bound."""
    size = memory.needed(program.problem, "CLARABEL")
    small, has_psd_cone = size <= _SMALL_BYTES, size > memory.needed(program.problem, "SCS")
    solver = settings.solver or ("SCS" if has_psd_cone and not small else "CLARABEL")
    digits = range(2 if small else 1, 5) if backend(solver).first_order else (3, 5)
    return solver, sorted({max(settings.gap / 10**n, 1e-10) for n in digits}, reverse=True)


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
