"""Solve a relaxation whole with a CVXPY solver, until its checked bound meets its value."""

import math
from contextlib import closing

import numpy as np

from cvxspca.backends import memory
from cvxspca.backends.options import backend
from cvxspca.base.clock import Monitor
from cvxspca.certificates.proof import Proof
from cvxspca.certificates.verify import checker_for
from cvxspca.covariance import Covariance
from cvxspca.heuristics.lifted import round_lifted
from cvxspca.lifted.program import Program, Relaxation
from cvxspca.lifted.registry import BUILT_IN
from cvxspca.problem import AnyProblem
from cvxspca.sdp.outcome import LiftedOutcome
from cvxspca.sdp.scaled import Iterate, ScaledProgram
from cvxspca.sdp.settings import FINEST_TOLERANCE, Settings, Solved
from cvxspca.sdp.trivial import trivial_proof

_SMALL_BYTES = 15e6  # up to this size Clarabel keeps pace with SCS, and a further digit is cheap
_CHECKPOINT = 1e-3  # SCS drops its iterate at Ctrl-C, so a long solve first returns a rough one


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
    memory.require_room(memory.needed(scaled.program.problem, solver), solver)
    trivial = trivial_proof(covariance, problem)
    feasible = _rounded_pca(covariance, problem, monitor)

    proofs, last, stop = [trivial], feasible, None
    accurate = unproven = confirmed = False
    with closing(scaled.run(solver, tolerances, settings.options, monitor)) as steps:
        for tolerance, step in zip(tolerances, steps, strict=False):
            stop = step.stop
            if step.solution is None or (iterate := scaled.iterate()) is None:
                break
            last = iterate
            # A rough X is infeasible, so its value can meet a loose bound by chance.
            accurate |= step.reached and tolerance <= max(settings.gap / 10, FINEST_TOLERANCE)
            unproven = accurate and relaxation.name not in BUILT_IN
            if kind is None:
                break
            arrays = iterate.multipliers
            proof = Proof(kind, arrays, checker_for(kind)(covariance, problem, arrays))
            proofs.append(proof)
            if confirmed := accurate and settings.meets(last.value, proof.bound, covariance):
                # The relaxation's own value is the answer, even where a trivial bound beats it.
                if not settings.meets(last.value, trivial.bound, covariance):
                    proofs = [proof]
                stop, unproven = None, False
                break
            monitor.report(f"{relaxation.name}: bound {proof.bound:.7g}, value {last.value:.7g}")

    best = min(proofs, key=lambda proof: proof.bound)
    last = _repaired(last, feasible, math.inf if unproven else best.bound)
    outcome = LiftedOutcome(np.arange(covariance.p), last.X, best, stop or monitor.stop)
    return Solved(outcome, last.value, solver, unproven, rough=not (confirmed or unproven))


def _plan(program: Program, settings: Settings) -> tuple[str, list[float]]:
    """Choose the solver, and tolerances finer than the gap, since residuals add up in a bound."""
    small = memory.needed(program.problem, "CLARABEL") <= _SMALL_BYTES
    fastest = "CLARABEL" if small or not memory.psd_sides(program.problem) else "SCS"
    solver = settings.solver or fastest
    first_order = backend(solver).first_order
    digits = range(2 if small else 1, 5) if first_order else (3, 5)
    tolerances = {max(settings.gap / 10**n, FINEST_TOLERANCE) for n in digits}
    if first_order and program.kind and not (small or settings.options):
        tolerances.add(max(_CHECKPOINT, *tolerances))
    return solver, sorted(tolerances, reverse=True)


def _rounded_pca(covariance: Covariance, problem: AnyProblem, monitor: Monitor) -> Iterate:
    """Return bb' for a feasible b, which every relaxation allows."""
    leading = np.linalg.eigh(covariance.dense())[1].T[-1:]
    rows, value = round_lifted(covariance, problem, leading, monitor)
    return Iterate(rows.T @ rows, value, {})


def _repaired(iterate: Iterate, feasible: Iterate, bound: float) -> Iterate:
    """Give X trace 1. If its value is past the bound it is infeasible, so mix in `feasible`."""
    trace = iterate.X.trace()
    X = iterate.X / trace if trace > 1e-9 else feasible.X
    if iterate.value <= bound:
        return Iterate(X, iterate.value, {})
    weight = (iterate.value - bound) / (iterate.value - feasible.value)
    return Iterate((1 - weight) * X + weight * feasible.X, bound, {})
