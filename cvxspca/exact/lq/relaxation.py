"""Solve the relaxation of one region on a working set."""

import operator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from cvxspca.arrays import Floats
from cvxspca.certificates.lq.leaf import Multipliers
from cvxspca.certificates.lq.region import Region
from cvxspca.exact.lq.affine import Linear, Unknowns
from cvxspca.exact.request import Request
from cvxspca.lifted import simplex
from cvxspca.monitor import Monitor

_NORMS = np.exp([0, *np.outer([-1, 1], 0.004 * 2.0 ** np.arange(8)).ravel()])
_LARGEST_FOR_CLARABEL = 40
_LARGEST_FOR_QDLDL = 14
_SCS_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Task:
    """Maximise ⟨S, X⟩ over a region, or settle for `floor`, near a guess at y and w."""

    S: Floats
    region: Region
    y: Floats
    w: float
    floor: float
    tolerance: float

    @property
    def norms(self) -> Floats:
        """Where tangents touch w^(1−q/2)."""
        return np.unique(np.minimum(self.w * _NORMS, 1))


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The relaxation's value, its solution and its multipliers."""

    value: float
    point: simplex.Lifting
    multipliers: Multipliers


_Found: TypeAlias = tuple[simplex.Lifting, Multipliers] | None


def solve_region(task: Task, request: Request, monitor: Monitor) -> Relaxed | None:
    """Use the request's solver through CVXPY, or else call Clarabel or SCS directly."""
    unit = max(float(np.abs(task.S).max()), abs(task.floor) / 4) or 1.0
    tolerance = min(task.tolerance / max(unit, abs(task.floor)), 1e-4)
    task = replace(task, S=task.S / unit, floor=task.floor / unit, tolerance=tolerance)
    if request.solver:
        found = _through_cvxpy(task, request.solver, request.solver_options or {}, monitor)
    else:
        found = _directly(task, monitor)
    if not found or not all(np.isfinite(a).all() for part in found for a in vars(part).values()):
        return None
    point, multipliers = found
    value = float(np.vdot(task.S, point.X) + task.floor * (1 - point.norm[0]))
    return Relaxed(
        unit * value, point, Multipliers(*[unit * a for a in vars(multipliers).values()])
    )


def _through_cvxpy(task: Task, solver: str, options: Any, monitor: Monitor) -> _Found:
    import cvxpy as cp

    from cvxspca.conic.run import run
    from cvxspca.lifted.tightened import RegionProgram

    program = RegionProgram(task.region, task.y, task.norms)
    v = program.v
    objective = cp.Maximize(cp.vdot(task.S, v.X) - task.floor * v.norm[0])
    problem = cp.Problem(objective, [*program.constraints, v.norm <= 1])
    steps = list(run(problem, solver, [task.tolerance], options, monitor))
    if not steps or steps[0].solution is None:
        return None
    point = simplex.Lifting(*[variable.value for variable in vars(v).values()])
    return point, program.multipliers()


def _directly(task: Task, monitor: Monitor) -> _Found:
    """Minimise c'v subject to h − Av in a product of cones, which both solvers take."""
    n, unknowns = len(task.S), Unknowns()
    v = simplex.Lifting.create(task.region, unknowns.variable)
    written = simplex.constraints(v, task.region, task.y, task.norms, operator.mul)
    cones = [_interleaved(b + c, b - c, 2 * a) for a, b, c in written.cones]
    use_clarabel = n <= _LARGEST_FOR_CLARABEL
    # Each solver has its own order for the triangle, and both scale it to keep inner products.
    i, j = np.tril_indices(n) if use_clarabel else np.triu_indices(n)
    stretch = np.where(i == j, 1, np.sqrt(2))
    named = written.zero | written.nonnegative
    A = -_stacked([*named.values(), -1 * v.norm, *cones, stretch * v.X[i, j]], unknowns.count)
    ends = np.cumsum([len(rows) for rows in named.values()])
    h = np.zeros(A.shape[0])
    h[ends[-1]] = 1  # the row of 1 − norm
    cost = -np.bincount(v.X.columns.ravel(), task.S.ravel(), unknowns.count)
    cost[v.norm.columns] = task.floor
    equalities = int(ends[len(written.zero) - 1])
    shape = equalities, int(ends[-1]) + 1 - equalities, sum(map(len, cones)) // 3, n
    solver = _clarabel if use_clarabel else _scs
    if (found := solver(cost, A, h, shape, task.tolerance, monitor)) is None:
        return None
    primal, dual = found
    slack = np.zeros((n, n))
    slack[i, j] = slack[j, i] = dual[-len(i) :] / stretch
    duals = dict(zip(named, np.split(dual, ends), strict=False))
    point = simplex.Lifting(*[variable.at(primal) for variable in vars(v).values()])
    return point, simplex.multipliers(task.region, duals, slack)


def _interleaved(*parts: Linear) -> Linear:
    """Return the first row of each part, then the second row of each, and so on."""
    shape = len(parts[0]), len(parts), max(part.columns.shape[1] for part in parts)
    columns, weights = np.zeros(shape, dtype=np.int64), np.zeros(shape)
    for place, part in enumerate(parts):
        terms = part.columns.shape[1]
        columns[:, place, :terms], weights[:, place, :terms] = part.columns, part.weights
    return Linear(columns.reshape(-1, shape[2]), weights.reshape(-1, shape[2]))


def _stacked(expressions: list[Linear], width: int) -> Any:
    lengths = np.repeat([e.columns.shape[1] for e in expressions], [len(e) for e in expressions])
    columns = np.concatenate([e.columns.ravel() for e in expressions])
    weights = np.concatenate([e.weights.ravel() for e in expressions])
    starts = np.concatenate([[0], lengths.cumsum()])
    matrix = sparse.csr_matrix((weights, columns, starts), (len(lengths), width)).tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _clarabel(
    cost: Floats, A: Any, h: Floats, shape: tuple[int, ...], tolerance: float, monitor: Monitor
) -> tuple[Floats, Floats] | None:
    import clarabel

    equalities, inequalities, cones, n = shape
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.max_iter = False, 1, 60
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    settings.direct_solve_method = "qdldl" if n <= _LARGEST_FOR_QDLDL else "faer"
    settings.iterative_refinement_enable = tolerance < 1e-7
    settings.chordal_decomposition_enable = settings.presolve_enable = False
    settings.equilibrate_enable = False
    kinds = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(inequalities)]
    kinds += [*[clarabel.SecondOrderConeT(3)] * cones, clarabel.PSDTriangleConeT(n)]
    quadratic = sparse.csc_matrix((len(cost), len(cost)))
    solver = clarabel.DefaultSolver(quadratic, cost, A, h, kinds, settings)
    solver.set_termination_callback(lambda _: monitor.stop is not None)
    result = solver.solve()
    return np.array(result.x), np.array(result.z)


def _scs(
    cost: Floats, A: Any, h: Floats, shape: tuple[int, ...], tolerance: float, monitor: Monitor
) -> tuple[Floats, Floats] | None:
    import scs

    equalities, inequalities, cones, n = shape
    result = scs.solve(
        {"A": A, "b": h, "c": cost},
        {"z": equalities, "l": inequalities, "q": [3] * cones, "s": [n]},
        verbose=False,
        eps_abs=tolerance,
        eps_rel=tolerance,
        max_iters=_SCS_STEPS,
        time_limit_secs=min(max(monitor.remaining, 1e-3), 1e9),
    )
    if result["info"]["status_val"] == scs.SIGINT:
        monitor.interrupt()
        return None
    return result["x"], result["y"]
