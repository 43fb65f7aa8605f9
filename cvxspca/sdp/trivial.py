"""The bounds that need no solver, for when one has stopped short."""

import numpy as np

from cvxspca.base.clock import Monitor
from cvxspca.base.spectrum import SPARE, eigenvalue_seconds, leading_values
from cvxspca.certificates import eigenvalue, threshold
from cvxspca.certificates.lifted import l0
from cvxspca.certificates.proof import Proof
from cvxspca.covariance import Covariance
from cvxspca.problem import AnyProblem, PenalisedProblem, Problem

_MOMENT = 0.35  # seconds of work that may follow a stop
_ENTRIES_IN_A_MOMENT = 3e7
_ROWS_PER_ENTRY = 50  # of wide data, whose products cost about as much as reading an entry


def trivial_proof(covariance: Covariance, problem: AnyProblem, monitor: Monitor) -> Proof:
    """Return the better of plain PCA's bound and that of the largest entries, as time allows."""
    if not isinstance(problem, Problem) and problem.norm == "l0":
        return Proof("l0", {}, l0.check(covariance, problem, {}))
    p, width = covariance.p, covariance.storage.width
    seconds = _MOMENT + (0 if monitor.stop else min(monitor.remaining, _MOMENT))

    def clipped(level: float, core: int, ceiling: float = 0.0) -> Proof:
        dual = threshold.Dual(level, np.arange(core), np.zeros((0, p)), ceiling)
        return dual.proof(threshold.check(covariance, problem, dual.proof(np.inf).arrays))

    entries = p**2 * (1 if covariance.is_dense else 1 + width / _ROWS_PER_ENTRY)
    is_readable, is_constrained = entries <= _ENTRIES_IN_A_MOMENT, isinstance(problem, Problem)
    proofs = [Proof(threshold.KIND, {}, np.inf)]
    if isinstance(problem, Problem):
        proofs.append(clipped(_off_diagonal(covariance) if is_readable else covariance.scale, 0))
    elif is_readable:
        proofs.append(clipped(problem.penalty, 0))

    if is_constrained and eigenvalue_seconds(p, width) <= seconds:
        proofs.append(Proof(eigenvalue.KIND, {}, eigenvalue.check(covariance, problem, {})))
    elif isinstance(problem, PenalisedProblem) and 2 * eigenvalue_seconds(p, p) <= seconds:
        proofs += [clipped(level, p, -covariance.scale) for level in (problem.penalty, 0.0)]
    elif getattr(problem, "n_components", 1) == 1 and eigenvalue_seconds(p, p) / 3 <= seconds:
        # A Cholesky factor confirms an estimate of the eigenvalue in a third of the time.
        ceiling = 1.0005 * leading_values(covariance.dense(), np.ones((p, 1)), SPARE, 12)[0]
        if ceiling < min(proof.bound for proof in proofs):
            proofs.append(clipped(0.0, p, ceiling))
    return min(proofs, key=lambda proof: proof.bound)


def _off_diagonal(covariance: Covariance) -> float:
    """Return the largest magnitude off the diagonal."""
    largest = 0.0
    for start, rows in covariance.row_blocks():
        sizes = np.abs(rows)
        np.fill_diagonal(sizes[:, start:], 0)
        largest = max(largest, float(sizes.max()))
    return largest
