"""Proofs whose matrices cover only a core of the variables.

Every other variable is far. The far ones share one level, which pays for their entries of S up to
a limit, so one pass over S deals with them and the proof holds nothing about any one of them.
"""

from typing import NamedTuple

import numpy as np

from cvxspca.base.arrays import Bools, Floats, Ints
from cvxspca.certificates.lifted.terms import MAX_ORDER, order
from cvxspca.certificates.pace import advance
from cvxspca.certificates.proof import Arrays, read_floats, read_ints, require
from cvxspca.covariance import Covariance
from cvxspca.problem import Problem

_BLOCK_ENTRIES = 2**17  # so many stay in the cache


class Core(NamedTuple):
    """The variables that the matrices cover, which of them are included, and the rest."""

    variables: Ints
    included: Bools
    far: Ints
    far_level: float

    @classmethod
    def read(cls, covariance: Covariance, problem: Problem, arrays: Arrays) -> "Core":
        """Check untrusted arrays. Without a core, the matrices cover every variable."""
        if "core" in arrays:
            variables = read_ints(arrays, "core", range(1, MAX_ORDER + 1), below=covariance.p)
            level = max(0.0, float(read_floats(arrays, "far_level")))
        else:
            variables, level = np.arange(order(covariance)), 0.0
        far = np.delete(np.arange(covariance.p), variables)
        require(len(variables) + len(far) == covariance.p, "its core repeats a variable")
        # For q > 0 a loading may be as small as one likes, so it takes none of the budget.
        included = np.isin(variables, problem.include if problem.q == 0 else ())
        return cls(variables, included, far, level)


def excess(covariance: Covariance, core: Ints, far: Ints, limits: Floats, limit: float) -> Floats:
    """Return the norm of what is left of each far row of S, outside the diagonal.

    An entry is shrunk by `limits` in the columns of the core, where it counts twice since it also
    stands for its mirror image, and by `limit` in the others.
    """
    paid, weights = np.full(covariance.p, limit), np.ones(covariance.p)
    paid[core], weights[core] = limits, 4
    norms, height = np.empty(len(far)), max(1, _BLOCK_ENTRIES // covariance.p)
    for start in range(0, len(far), height):
        advance("variables", start, len(far))
        block = far[start : start + height]
        left = np.abs(covariance.rows(block))
        left -= paid
        left[np.arange(len(block)), block] = 0
        np.maximum(left, 0, out=left)
        norms[start : start + height] = np.sqrt(np.square(left, out=left) @ weights)
    return norms
