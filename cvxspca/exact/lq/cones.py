"""Hand a node's constraints straight to Clarabel or SCS, which spares CVXPY's compilation.

Both minimise c'v subject to h − Av in a product of cones.
"""

from typing import Any, NamedTuple

import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.base.clock import Monitor
from cvxspca.exact.lq.linear import Linear, interleaved
from cvxspca.lifted.simplex import Constraints

# The sides of X up to which each is the faster.
_LARGEST_FOR_QDLDL, _LARGEST_FOR_CLARABEL = 14, 45
_SCS_ROUNDS, _SCS_STEPS, _SCS_SECONDS = 30, 300, 0.5


class Goal(NamedTuple):
    """The accuracy to reach, and the objective with which the optimum will be compared."""

    cutoff: float
    tolerance: float


class Answer(NamedTuple):
    """The unknowns, and the multipliers of each named constraint and of X ⪰ 0."""

    unknowns: Floats
    duals: dict[str, Floats]
    slack: Floats


class ConeProgram:
    """The written constraints, with X ⪰ 0 and norm ≤ 1."""

    def __init__(self, written: Constraints, X: Linear, norm: Linear, unknowns: int) -> None:
        self._side, self._named = len(X), written.zero | written.nonnegative
        self._small = self._side <= _LARGEST_FOR_CLARABEL
        # Each solver has its own order for the triangle, and both scale it to keep inner products.
        i, j = self._triangle = np.tril_indices(len(X)) if self._small else np.triu_indices(len(X))
        self._stretch = np.where(i == j, 1, np.sqrt(2))
        cones = [interleaved(b + c, b - c, 2 * a) for a, b, c in written.cones]
        rows = [*self._named.values(), -1 * norm, *cones, self._stretch * X[i, j]]
        self._A = -_matrix(rows, unknowns)
        self._ends = np.cumsum([len(part) for part in self._named.values()])
        self._h = np.zeros(self._A.shape[0])
        self._h[self._ends[-1]] = 1
        self._equalities = int(self._ends[len(written.zero) - 1])
        self._inequalities = int(self._ends[-1]) + 1 - self._equalities
        self._cones = sum(map(len, cones)) // 3

    def maximise(self, gain: Floats, goal: Goal, monitor: Monitor) -> Answer | None:
        """Return the last iterate, whatever the solver thinks of it."""
        found = (self._clarabel if self._small else self._scs)(-gain, goal, monitor)
        if found is None:
            return None
        (primal, dual), (i, j) = found, self._triangle
        slack = np.zeros((self._side, self._side))
        slack[i, j] = slack[j, i] = dual[-len(i) :] / self._stretch
        duals = dict(zip(self._named, np.split(dual, self._ends), strict=False))
        return Answer(primal, duals, slack)

    def _clarabel(self, cost: Floats, goal: Goal, monitor: Monitor) -> tuple[Floats, Floats]:
        import clarabel
        from scipy import sparse

        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.max_iter = False, 1, 60
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = goal.tolerance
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

    def _scs(self, cost: Floats, goal: Goal, monitor: Monitor) -> tuple[Floats, Floats] | None:
        import scs

        cones = {"z": self._equalities, "l": self._inequalities, "q": [3] * self._cones}
        solver = scs.SCS(
            {"A": self._A, "b": self._h, "c": cost},
            cones | {"s": [self._side]},
            verbose=False,
            eps_abs=goal.tolerance,
            eps_rel=goal.tolerance,
            max_iters=_SCS_STEPS,
            time_limit_secs=_SCS_SECONDS,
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


def _matrix(vectors: list[Linear], unknowns: int) -> Any:
    """Stack the vectors' coefficients."""
    from scipy import sparse

    lengths = np.repeat([v.columns.shape[1] for v in vectors], [len(v) for v in vectors])
    columns = np.concatenate([v.columns.ravel() for v in vectors])
    weights = np.concatenate([v.weights.ravel() for v in vectors])
    starts = np.concatenate([[0], lengths.cumsum()])
    matrix = sparse.csr_matrix((weights, columns, starts), (len(lengths), unknowns)).tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
