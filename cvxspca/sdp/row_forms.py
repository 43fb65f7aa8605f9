"""Solve a relaxation on working sets, with its CVXPY program inside and its `extension` outside."""

import math
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from cvxspca.base.arrays import Floats, Ints, largest
from cvxspca.base.clock import Monitor
from cvxspca.base.errors import SolverError
from cvxspca.base.threads import one_thread
from cvxspca.certificates.lifted.terms import MAX_ORDER
from cvxspca.certificates.proof import Arrays, Proof
from cvxspca.certificates.verify import checker_for
from cvxspca.covariance import Covariance
from cvxspca.heuristics import round_and_polish
from cvxspca.lifted.program import Relaxation
from cvxspca.problem import Positions, Problem
from cvxspca.sdp import whole
from cvxspca.sdp.outcome import LiftedOutcome
from cvxspca.sdp.settings import Settings
from cvxspca.sdp.trivial import trivial_proof
from cvxspca.sdp.working_sets.extending import Extended, extend
from cvxspca.sdp.working_sets.loop import WorkingSets

_SPARE = 4  # variables in the first working set beyond the support
_SEEDS = 12
_IDLE = 1e-6
_WHOLE_UP_TO = 16
_MOST_VARIABLES = 300


def solve(
    covariance: Covariance,
    relaxation: Relaxation,
    problem: Problem,
    settings: Settings,
    monitor: Monitor,
) -> LiftedOutcome:
    """Return the solution for the whole matrix."""
    p, size = covariance.p, math.ceil(problem.k_eff) + len(problem.include) * bool(problem.q)
    if p <= max(_WHOLE_UP_TO, 1.5 * (size + _SPARE)):
        return whole.solve(covariance, relaxation, problem, settings, monitor)
    if p > MAX_ORDER:
        raise SolverError(
            f"the matrix is too large for {relaxation.name}, which takes up to {MAX_ORDER:,} "
            "variables; basic takes more"
        )
    b = _good_vector(covariance, problem, monitor)
    score = np.abs(covariance.product(b)) + 2 * covariance.p * covariance.scale * np.abs(b)
    score[list(problem.include)] = np.inf
    start = _Block(np.sort(largest(score, size + _SPARE)), covariance.variance(b))
    sets = _RowSets(covariance, relaxation, problem, settings, monitor, start)
    sets.refine(start, _Estimate(start.value, start.value, np.zeros(p)))
    return sets.outcome(b)


def _good_vector(covariance: Covariance, problem: Problem, monitor: Monitor) -> Floats:
    """Polish the most promising of a few truncated power iterations."""
    k, found = math.ceil(problem.k_eff), {}
    mass = np.concatenate(
        [np.sort(np.abs(rows))[:, -k:].sum(axis=1) for _, rows in covariance.row_blocks()]
    )
    for direction in covariance.rows(largest(mass, _SEEDS)):
        for _ in range(3):
            top = largest(np.abs(direction), k)
            x = direction[top] / (np.linalg.norm(direction[top]) or 1)
            direction = x @ covariance.rows(top)
        found[float(x @ direction[top])] = direction
    return round_and_polish(covariance, problem, found[max(found)], monitor)


@dataclass(frozen=True, eq=False)
class _Block:
    active: Ints
    value: float
    result: whole.ProgramResult | None = None


@dataclass(frozen=True, eq=False)
class _Estimate:
    inside: float
    overall: float
    priority: Floats


class _RowSets(WorkingSets[_Block, _Estimate]):
    """The last solution, the best proof, and the best extension that has not been checked."""

    def __init__(
        self,
        covariance: Covariance,
        relaxation: Relaxation,
        problem: Problem,
        settings: Settings,
        monitor: Monitor,
        start: _Block,
    ) -> None:
        self.covariance, self.relaxation, self.problem = covariance, relaxation, problem
        self.settings, self.monitor, self.last = settings, monitor, start
        self.limit = min(covariance.p, max(_MOST_VARIABLES, 2 * len(start.active)))
        self.extension = import_module(f"cvxspca.lifted.{relaxation.name}").extension
        self.proof = Proof("", {}, math.inf)
        self.unchecked: tuple[float, Extended] | None = None

    @property
    def allowance(self) -> float:
        return self.settings.allowance(self.last.value, self.covariance)

    @property
    def solved(self) -> bool:
        accurate = bool(self.last.result and self.last.result.accurate)
        return accurate and self.settings.meets(self.last.value, self.proof.bound, self.covariance)

    def growth(self, size: int) -> int:
        return max(6, size // 2)  # the cost of a solve grows with about the fourth power

    def _on(self, active: Ints) -> Problem:
        include = np.searchsorted(active, self.problem.include).tolist()
        return replace(self.problem, p=len(active), include=Positions(include))

    def solve_on(
        self, active: Ints, tolerance: float, point: _Block, verdict: _Estimate
    ) -> tuple[_Block | None, bool]:
        # A rough dual is hard to extend, so every solve is to a share of the final gap.
        share = 1 if len(active) == self.covariance.p else 0.3
        settings = replace(self.settings, gap=share * self.settings.gap)
        block = self.covariance.restrict(active)
        found = whole.solve_program(
            block, self.relaxation, self._on(active), settings, self.monitor
        )
        self.stop = found.stop
        if not (found.iterate and found.proof):
            return None, False
        point = _Block(active, found.iterate.value, found)
        if found.accurate or not self.last.result:
            self.last = point
        if len(active) == self.covariance.p and found.proof.bound < self.proof.bound:
            self.proof = found.proof
        return point, False

    @one_thread()
    def examine(self, point: _Block) -> _Estimate:
        assert point.result
        assert point.result.proof
        assert point.result.iterate
        active, inner, X = point.active, point.result.proof, point.result.iterate.X
        if len(active) == self.covariance.p:
            return _Estimate(inner.bound, inner.bound, np.zeros(len(active)))
        headroom = max(point.value + self.allowance - inner.bound, 0.3 * self.allowance)
        # The multipliers of idle variables took no account of those outside, so they are chosen
        # anew. If that fails, the solver's may still do better, since it has more freedom.
        weights = X.diagonal() + np.isin(active, self.problem.include)
        count = max(int((weights > _IDLE).sum()), math.ceil(self.problem.k_eff))
        found = self._extend(active, inner.arrays, np.sort(largest(weights, count)), headroom)
        if found.rise > headroom and count + _SPARE < len(active):
            other = self._extend(active, inner.arrays, np.arange(len(active)), headroom)
            found = replace(min(found, other, key=lambda x: x.rise), blame=other.blame)
        overall = inner.bound + found.rise
        if found.rise <= headroom:
            overall = self._check(found)
        elif not self.unchecked or overall < self.unchecked[0]:
            self.unchecked = overall, found
        # Where few variables are to blame, those that pull most on the solution join too.
        pull = np.abs(X[X.diagonal().argmax()] @ self.covariance.rows(active))
        pull *= 1e-6 * self.allowance / (pull.max() or 1)
        return _Estimate(inner.bound, overall, found.blame + pull)

    def _extend(self, active: Ints, arrays: Arrays, kept: Ints, headroom: float) -> Extended:
        """Extend the multipliers of the variables at these places in the working set."""
        arrays = {
            name: array[np.ix_(*[kept] * array.ndim)] if len(active) in array.shape else array
            for name, array in arrays.items()
        }
        terms = self.extension(
            self.covariance.submatrix(active[kept]), self._on(active[kept]), arrays
        )
        return extend(self.covariance, active[kept], terms, headroom, self.monitor)

    def _check(self, found: Extended) -> float:
        bound = checker_for(found.kind)(self.covariance, self.problem, found.arrays)
        if bound < self.proof.bound:
            self.proof = Proof(found.kind, found.arrays, bound)
        return bound

    def outcome(self, b: Floats) -> LiftedOutcome:
        """State the result. If no solver has answered, X is bb'."""
        active, value, result = self.last.active, self.last.value, self.last.result
        if not self.solved and self.unchecked and self.unchecked[0] < self.proof.bound:
            self._check(self.unchecked[1])
        if result and result.iterate:
            X, solver = result.iterate.X, result.solver
        else:
            active, solver = np.flatnonzero(b), self.settings.solver.name or "CLARABEL"
            X = np.outer(b[active], b[active])
        stop = None if self.solved else self.stop or self.monitor.stop
        found = LiftedOutcome(
            *(active, X / X.trace(), min(value, self.proof.bound), self.proof, solver, stop),
            rough=not self.solved,
            own_matrix=result is not None,
        )
        if self.solved:
            return found
        return found.or_bound(trivial_proof(self.covariance, self.problem, self.monitor))
