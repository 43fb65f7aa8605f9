"""The variables on which the estimates are made. Only the proofs see all the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Monitor
from cvxspca.certificates.sets.problem import SetProblem
from cvxspca.covariance import Covariance
from cvxspca.exact.sets.pool import Groups
from cvxspca.exact.sets.supports import BARRED, HELD
from cvxspca.heuristics.starts import promise
from cvxspca.problem import Problem

_ENOUGH = 500


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Variables in order of promise. A longer list keeps the places of a shorter one."""

    covariance: Covariance
    order: Ints
    unit: float  # of variance: about that of the best component

    @classmethod
    def of(cls, covariance: Covariance, problem: SetProblem, W: Floats, monitor: Monitor) -> Self:
        """List the most promising variables, enough for each component, and those of W."""
        ks = [one.k for one in problem.problems]
        # Rounding must not decide the order, or a change of units would change the answer.
        appeal = promise(covariance, max(ks), monitor).astype(np.float32)
        order, is_listed = np.argsort(-appeal, kind="stable"), np.array(W.any(axis=0))
        for one in problem.groups:
            is_listed[order[~np.isin(order, one.exclude)][: max(_ENOUGH, 2 * sum(ks))]] = True
            is_listed[list(one.include)] = True
        order = order[is_listed[order]]
        unit = max(covariance.restrict(order).scale, *map(covariance.variance, W))
        return cls(covariance, order, unit or 1.0)

    def __len__(self) -> int:
        return len(self.order)

    def admitting(self, W: Floats) -> Self:
        """Return a list that has the variables of these rows too."""
        new = np.flatnonzero(W.any(axis=0) & (self.places < 0))
        return (
            type(self)(self.covariance, np.append(self.order, new), self.unit) if len(new) else self
        )

    @cached_property
    def places(self) -> Ints:
        """The place of each of the p variables, or −1."""
        places = np.full(self.covariance.p, -1)
        places[self.order] = np.arange(len(self))
        return places

    @cached_property
    def S(self) -> Floats:
        """The matrix on the list, in its unit."""
        return self.covariance.submatrix(self.order) / self.unit

    def widened(self, rows: Floats) -> Floats:
        """Give rows all p entries."""
        wide = np.zeros((len(rows), self.covariance.p))
        wide[:, self.order[: rows.shape[1]]] = rows
        return wide

    def padded(self, rows: Floats) -> Floats:
        """Copy rows that were made for a shorter list."""
        padded = np.zeros((len(rows), len(self)))
        padded[:, : rows.shape[1]] = rows
        return padded

    def rules(self, problems: list[Problem] | tuple[Problem, ...]) -> tuple[Ints, Ints]:
        """Return a row of rules for each problem, and the size of its supports."""
        rules = np.array([self._rule(one.include, one.exclude) for one in problems])
        return rules, np.minimum([one.k for one in problems], (rules != BARRED).sum(axis=1))

    def groups(self, problem: SetProblem) -> Groups:
        """State a set's problem for the compiled code."""
        rules, sizes = self.rules(list(problem.groups))
        copies = np.array([len(members) for members in problem.groups.values()])
        held, barred, places = problem.union
        nonnegative = problem.problems[0].nonnegative
        return Groups(copies, sizes, rules, nonnegative, self._rule(held, barred), places)

    def _rule(self, held: tuple[int, ...] | Ints, barred: tuple[int, ...] | Ints) -> Ints:
        rule = np.zeros(len(self) + 1, np.int64)  # the last entry takes what is not listed
        rule[self.places[list(barred)]], rule[self.places[list(held)]] = BARRED, HELD
        return rule[:-1]


def sparse_rows(V: Floats, k: int) -> tuple[Ints, Floats]:
    """Return the places of the k largest entries of each row, and those entries."""
    T = np.ascontiguousarray(np.argsort(-np.abs(V), axis=1, kind="stable")[:, :k])
    return T, np.take_along_axis(V, T, axis=1)
