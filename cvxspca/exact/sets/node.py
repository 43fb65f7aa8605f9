"""A node of the tree: its estimated bound, the R that gives it, and where to branch."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.certificates.cardinality.steps import MAX_SIGNED_INCLUDE
from cvxspca.certificates.sets.problem import SetProblem
from cvxspca.certificates.sets.proof import SetLeaf
from cvxspca.exact.sets import dual
from cvxspca.exact.sets.pool import Groups, Pool, empty_pool, usage
from cvxspca.exact.sets.shortlist import Shortlist
from cvxspca.exact.sets.supports import BARRED, FREE, HELD, lowered

_SLICE, _MOST_SLICES = 10**8, 10  # work between two looks at the clock


class SparseVectors(NamedTuple):
    """Sparse vectors on the shortlist, each for one group of components, or for all if −1."""

    supports: Ints
    vectors: Floats
    groups: Ints


class Estimate(NamedTuple):
    """What local search says of a node, in the unit of the shortlist."""

    bound: float
    R: Floats
    tops: Floats  # the optimum of each group on S − R'R
    atoms: SparseVectors
    weights: Floats
    smoothing: float
    choice: tuple[int, int] | None  # the component and the variable to branch on
    work: int


class Aim(NamedTuple):
    """A bound below `cutoff` is enough. One above is wanted to a share of its excess."""

    cutoff: float
    precision: float
    least: float  # no bound is wanted more closely than this


@dataclass(eq=False)
class SetNode:
    """Some of the sets. `leaf` is the best proof so far that needs no children."""

    problem: SetProblem
    estimate: Estimate
    children: list["SetNode"] | None = None
    leaf: SetLeaf | None = None
    refutations: int = 0
    allowance: float = 0.0  # added to its estimate, if it cannot branch and its proofs fail
    is_hard: bool = False  # whether its own proof has been given up

    @property
    def own_bound(self) -> float:
        """The bound of its own proof."""
        return self.leaf.bound if self.leaf else math.inf


def inherited(parent: SetNode, child: SetProblem) -> SparseVectors:
    """Hand each group of a child the supports of the group that it comes from."""
    atoms, places = parent.estimate.atoms, list(parent.problem.groups)
    chosen = [
        np.flatnonzero(atoms.groups == places.index(parent.problem.problems[members[0]]))
        for members in child.groups.values()
    ]
    every, groups = np.concatenate(chosen), np.arange(len(chosen)).repeat([*map(len, chosen)])
    return SparseVectors(atoms.supports[every], atoms.vectors[every], groups)


def estimated(
    shortlist: Shortlist,
    problem: SetProblem,
    R: Floats,
    stocks: list[SparseVectors],
    smoothing: float,
    aim: Aim,
    monitor: Monitor,
) -> Estimate:
    """Estimate the least bound for a node, setting out from an R and from some supports."""
    groups, R, S = shortlist.groups(problem), shortlist.padded(R), shortlist.S
    k = int(groups.sizes.max())
    pool = empty_pool(groups, min(30 + 2 * k * int(groups.copies.max()), 10 + 10**5 // k**2))
    M = lowered(S, R, groups.nonnegative)
    for atoms in stocks:
        dual.stock(pool, groups, M, *atoms)
    dice, work = np.array([smoothing * 1e6 % 1]), 2 * 10**5
    for _ in range(_MOST_SLICES):
        bound, smoothing, spent = dual.minimise(pool, groups, S, R, smoothing, *aim, dice, _SLICE)
        work += spent
        if spent <= _SLICE or monitor.stop:
            break
    is_kept = np.arange(pool.keys.shape[1]) < pool.counts[:, None]
    is_kept &= pool.values[:, :, 0] >= pool.tops[:, None] - 10 * smoothing - 0.1 * max(
        bound - aim.cutoff, 0
    )
    atoms = SparseVectors(
        pool.supports[is_kept], pool.vectors[:, :, 0][is_kept], is_kept.nonzero()[0]
    )
    choice = _choice(shortlist, problem, groups, pool, R)
    weights = pool.weights[:, :, 0][is_kept]
    return Estimate(bound, R, pool.tops, atoms, weights, smoothing, choice, work)


def _choice(
    shortlist: Shortlist, problem: SetProblem, groups: Groups, pool: Pool, R: Floats
) -> tuple[int, int] | None:
    """Prefer a variable that a group's supports disagree about, and that is much in demand."""
    share, mass = np.zeros((2, *groups.rules.shape))
    usage(pool, groups, share, mass)
    copies = groups.copies[:, None]
    holders, price = (groups.rules == HELD).sum(axis=0), 1e-4 + (R * R).sum(axis=0)
    score = copies * mass * (1 - share).clip(1e-4) * price * (1 + holders)
    if problem.disjoint:
        score += mass * price * ((copies * share).sum(axis=0) - 1).clip(0, 1)
    most = np.minimum(groups.sizes, MAX_SIGNED_INCLUDE) if groups.nonnegative else groups.sizes
    has_room = (groups.rules == HELD).sum(axis=1) < most
    score[(groups.rules != FREE) | ~has_room[:, None]] = -1
    g, place = divmod(int(score.argmax()), score.shape[1])
    listed = (groups.rules != BARRED).sum(axis=1)
    runs_out = any(
        count == 1 < one.p - len(one.exclude)
        for count, one in zip(listed, problem.groups, strict=True)
    )
    if score[g, place] < 0 or runs_out:
        return None
    return list(problem.groups.values())[g][0], int(shortlist.order[place])


def completed(shortlist: Shortlist, problem: SetProblem, estimate: Estimate) -> Floats:
    """Return R on all p variables, and in their units, for a proof.

    A column that is smaller than those that a set can use costs nothing. So outside the shortlist,
    each cancels as much as it can of its variable's pull on the pool's vectors.
    """
    atoms, R = estimate.atoms, shortlist.widened(estimate.R) * math.sqrt(shortlist.unit)
    held, barred, places = problem.union
    squares = np.delete((R * R).sum(axis=0), np.concatenate([held, barred]))
    if not 0 < places < len(squares) or len(shortlist) == problem.p:
        return R
    X = np.zeros((len(atoms.groups), len(shortlist)))
    np.add.at(X, (np.arange(len(X))[:, None], atoms.supports), atoms.vectors)
    used = np.flatnonzero(X.any(axis=0))
    X, used = X[:, used] * np.sqrt(estimate.weights + 1e-3)[:, None], shortlist.order[used]
    fit = np.linalg.pinv(X @ R[:, used].T, rcond=0.1) @ X @ shortlist.covariance.rows(used)
    cut = np.partition(squares, -places)[-places]
    fit *= np.sqrt(cut / np.maximum((fit * fit).sum(axis=0), cut or 1.0))
    return np.where(shortlist.places < 0, fit, R)
