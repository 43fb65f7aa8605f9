"""The bounds that need no solver, for when one has stopped short."""

import numpy as np

from cvxspca.certificates.lifted import l0
from cvxspca.certificates.proof import Proof
from cvxspca.certificates.threshold import proof_from_dual
from cvxspca.covariance import Covariance
from cvxspca.problem import AnyProblem, Problem


def trivial_proof(covariance: Covariance, problem: AnyProblem) -> Proof:
    """Return the better of plain PCA's bound and the one from the largest entries of S."""
    if not isinstance(problem, Problem) and problem.norm == "l0":
        return Proof("l0", {}, l0.check(covariance, problem, {}))
    off_diagonal = covariance.dense() - np.diag(covariance.diagonal)
    proofs = (proof_from_dual(covariance, problem, U) for U in (0 * off_diagonal, off_diagonal))
    return min(proofs, key=lambda proof: proof.bound)
