"""Solve a small cone program that is written with `Linear`, sparing CVXPY's compilation.

Clarabel and SCS are called directly. A solver that the caller names gets the same rows by CVXPY.
"""

from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cvxspca.backends.choice import SolverChoice
from cvxspca.backends.linear import Linear, interleaved, stacked
from cvxspca.backends.options import BACKENDS
from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor

# The sides of X up to which each is the faster.
_LARGEST_FOR_QDLDL, _LARGEST_FOR_CLARABEL = 14, 45
_SCS_ROUNDS, _SCS_STEPS, _SCS_SECONDS = 30, 300, 0.5
_SCS_STEPS_IF_NAMED = 20_000  # its last digits can take very long, and are seldom needed

_Found: TypeAlias = tuple[Floats, Floats] | None


class Goal(NamedTuple):
    """The accuracy to reach, and the objective with which the optimum will be compared."""

    cutoff: float
    tolerance: float


class ConeSolution(NamedTuple):
    """The unknowns, and the multipliers of each named constraint and of X ⪰ 0."""

    unknowns: Floats
    duals: dict[str, Floats]
    slack: Floats


class ConeProgram:
    """Named vectors that are zero or not negative, triples with a² ≤ bc, X ⪰ 0 and norm ≤ 1.

    They are held as the solvers take them: h − Av lies in a product of cones.
    """

    def __init__(
        self,
        zero: dict[str, Linear],
        nonnegative: dict[str, Linear],
        triples: list[tuple[Linear, Linear, Linear]],
        X: Linear,
        norm: Linear,
        unknowns: int,
    ) -> None:
        self._side, self._named = len(X), zero | nonnegative
        self._small = self._side <= _LARGEST_FOR_CLARABEL
        # Each solver has its own order for the triangle, and both scale it to keep inner products.
        i, j = self._triangle = np.tril_indices(len(X)) if self._small else np.triu_indices(len(X))
        self._stretch = np.where(i == j, 1, np.sqrt(2))
        cones = [interleaved(b + c, b - c, 2 * a) for a, b, c in triples]
        rows = [*self._named.values(), -1 * norm, *cones, self._stretch * X[i, j]]
        self._A = -stacked(rows, unknowns)
        self._ends = np.cumsum([len(part) for part in self._named.values()])
        self._h = np.zeros(self._A.shape[0])
        self._h[self._ends[-1]] = 1
        self._equalities = int(self._ends[len(zero) - 1])
        self._inequalities = int(self._ends[-1]) + 1 - self._equalities
        self._cones = sum(map(len, cones)) // 3

    def maximise(
        self, gain: Floats, goal: Goal, choice: SolverChoice, monitor: Monitor
    ) -> ConeSolution | None:
        """Return the last iterate, whatever the solver thinks of it."""
        if choice.name:
            found = self._through_cvxpy(-gain, goal, choice, monitor)
        else:
            found = (self._clarabel if self._small else self._scs)(-gain, goal, monitor)
        if found is None:
            return None
        (primal, dual), (i, j) = found, self._triangle
        slack = np.zeros((self._side, self._side))
        slack[i, j] = slack[j, i] = dual[-len(i) :] / self._stretch
        duals = dict(zip(self._named, np.split(dual, self._ends), strict=False))
        return ConeSolution(primal, duals, slack)

    def _clarabel(self, cost: Floats, goal: Goal, monitor: Monitor) -> _Found:
        import clarabel
        from scipy import sparse

        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.max_iter = False, 1, 60
        for name in BACKENDS["CLARABEL"].tolerances:
            setattr(settings, name, goal.tolerance)
        settings.direct_solve_method = "qdldl" if self._side <= _LARGEST_FOR_QDLDL else "faer"
        settings.iterative_refinement_enable = goal.tolerance < 1e-7
        settings.chordal_decomposition_enable = settings.presolve_enable = False
        settings.equilibrate_enable = False
        cones = [
            clarabel.ZeroConeT(self._equalities),
            clarabel.NonnegativeConeT(self._inequalities),
        ]
        cones += [clarabel.SecondOrderConeT(3)] * self._cones
        cones.append(clarabel.PSDTriangleConeT(self._side))
        quadratic = sparse.csc_matrix((len(cost), len(cost)))
        solver = clarabel.DefaultSolver(quadratic, cost, self._A, self._h, cones, settings)
        solver.set_termination_callback(lambda _: monitor.stop is not None)
        result = solver.solve()
        return np.array(result.x), np.array(result.z)

    def _scs(self, cost: Floats, goal: Goal, monitor: Monitor) -> _Found:
        import scs

        cones = {"z": self._equalities, "l": self._inequalities, "q": [3] * self._cones}
        solver = scs.SCS(
            {"A": self._A, "b": self._h, "c": cost},
            cones | {"s": [self._side]},
            verbose=False,
            max_iters=_SCS_STEPS,
            **BACKENDS["SCS"].limits(goal.tolerance, _SCS_SECONDS),
        )
        for _ in range(_SCS_ROUNDS):  # each starts where the last ended
            result = solver.solve()
            info = result["info"]
            if info["status_val"] == scs.SIGINT:  # SCS catches Ctrl-C itself
                monitor.interrupt()
                return None
            # Each digit is dear, so stop once it is plain on which side of the cutoff this lies.
            error = max(info["gap"], info["res_pri"], info["res_dual"])
            settled = error < min(0.1 * abs(info["pobj"] + goal.cutoff), 1e-3)
            if info["status_val"] == scs.SOLVED or settled or monitor.stop:
                break
        return result["x"], result["y"]

    def _through_cvxpy(
        self, cost: Floats, goal: Goal, choice: SolverChoice, monitor: Monitor
    ) -> _Found:
        import cvxpy as cp

        from cvxspca.backends.run import run

        v, (i, j) = cp.Variable(len(cost)), self._triangle
        sizes = np.cumsum([self._equalities, self._inequalities, 3 * self._cones])
        zero, nonnegative, cones, triangle = np.split(np.arange(len(self._h)), sizes)
        square = np.zeros((self._side, self._side), dtype=int)
        square[i, j] = square[j, i] = triangle

        def rows(at: Any) -> cp.Expression:
            return cp.reshape(self._h[at.ravel()] - self._A[at.ravel()] @ v, at.shape, order="C")

        cones = cones.reshape(-1, 3)
        constraints = [
            -rows(zero) == 0,
            rows(nonnegative) >= 0,
            cp.SOC(rows(cones[:, 0]), rows(cones[:, 1:]), axis=1),
            cp.multiply(np.where(np.eye(self._side), 1, np.sqrt(0.5)), rows(square)) >> 0,
        ]
        if choice.name == "SCS":
            choice = replace(choice, options={"max_iters": _SCS_STEPS_IF_NAMED, **choice.options})
        program = cp.Problem(cp.Minimize(cost @ v), constraints)
        attempts = list(run(program, choice, [goal.tolerance], monitor))
        if not attempts or attempts[0].solution is None:
            return None
        *linear, (heads, bodies), slack = (item.dual_value for item in constraints)
        on_cones = np.column_stack([np.ravel(heads), np.reshape(bodies, (-1, 2))])
        duals = [*linear, on_cones, self._stretch * np.reshape(slack, square.shape)[i, j]]
        return v.value, np.concatenate([np.ravel(part) for part in duals])
