"""Rule out variables whose loading cannot be as large as a support that beats τ needs.

Let b be the leading eigenvector of such a support. Without j it falls to the bound for one variable
fewer, which is `slack` lower, so b_j² ≥ slack / (slack + τ − S_jj). Yet (τ − S_jj)|b_j| is at most
Σ|S_ij||b_i|, so upper limits on the loadings give new ones, round after round.
"""

import numpy as np

from cvxspca.base.arrays import EPS, Floats, Ints
from cvxspca.certificates.cardinality.steps import MOST_ROUNDS
from cvxspca.certificates.cardinality.tree import top_sums
from cvxspca.certificates.pace import advance
from cvxspca.certificates.proof import UNDERFLOW
from cvxspca.covariance import Covariance

_BLOCK_ENTRIES = 2**18


def are_ruled_out(
    covariance: Covariance,
    nonnegative: bool,
    size: int,
    tau: float,
    slack: float,
    alive: Ints,
    candidates: Ints,
) -> bool:
    """Tell whether the rounds leave only candidates, of the variables that the ceilings leave."""
    limits = np.ones(len(alive))
    for done in range(MOST_ROUNDS):
        advance("rounds of screening", done, MOST_ROUNDS)
        room = tau - covariance.diagonal[alive]
        pull, squares = _row_sums(covariance.restrict(alive), nonnegative, size - 1, limits)
        limits = np.minimum(limits, np.minimum(pull / room, np.sqrt(squares / (squares + room**2))))
        limits *= 1 + 4 * (size + 4) * EPS
        stays = limits**2 >= slack / (slack + room)
        alive, limits = alive[stays], limits[stays]
        if np.isin(alive, candidates).all():
            return True
    return False


def _row_sums(S: Covariance, nonnegative: bool, r: int, limits: Floats) -> Floats:
    """Return the r largest |S_ij| limits_j of each row summed, and the r largest S_ij²."""
    sums, height = np.empty((2, S.p)), max(1, _BLOCK_ENTRIES // S.p)
    for start in range(0, S.p, height):
        part = slice(start, start + height)
        entries = np.maximum(S.rows(part), 0) if nonnegative else np.abs(S.rows(part))
        entries += S.entry_error + UNDERFLOW
        np.fill_diagonal(entries[:, part], 0)
        sums[:, part] = top_sums(entries * limits, r), top_sums(entries**2, r)
    return sums
