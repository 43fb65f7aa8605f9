"""Against the general global solvers SCIP and Gurobi."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np

import cvxspca as cs
from benchmarks.harness import Context, Table, factor_data, timed

State = Callable[[Callable, Callable], object]  # writes a model, and returns its objective
Peer = Callable[[State, float, float], tuple[float, float]]


def _state(S: np.ndarray, q: float, rho: float, variable: Callable, require: Callable) -> object:
    """Write the sparse problem in a solver's own variables, and return its objective."""
    p = len(S)
    b = [variable(-1, 1, "C") for _ in range(p)]
    t = [variable(0, 1, "C" if q else "B") for _ in range(p)]
    for b_j, t_j in zip(b, t, strict=True):
        require(b_j <= t_j)
        require(-b_j <= t_j)
    require(sum(b_j * b_j for b_j in b) == 1)
    cost = t
    if 0 < q < 1:
        cost = [variable(0, 1, "C") for _ in range(p)]
        for z_j, t_j in zip(cost, t, strict=True):
            require(z_j == t_j**q)
    require(sum(cost) <= rho)
    return sum(float(S[i, j]) * b[i] * b[j] for i in range(p) for j in range(p))


def _scip(state: State, gap: float, limit: float) -> tuple[float, float]:
    from pyscipopt import Model

    model = Model()
    model.hideOutput()
    value = model.addVar(lb=None)
    objective = state(lambda lb, ub, kind: model.addVar("", kind, lb, ub), model.addCons)
    model.addCons(value <= objective)
    model.setObjective(value, "maximize")
    model.setParams({"limits/time": limit, "limits/gap": gap})
    model.optimize()
    return model.getPrimalbound(), model.getDualbound()


def _gurobi(state: State, gap: float, limit: float) -> tuple[float, float]:
    import gurobipy as gp

    options = {"OutputFlag": 0, "Threads": 1, "TimeLimit": limit, "MIPGap": gap}
    with gp.Env(params=options) as env, gp.Model(env=env) as model:
        objective = state(lambda lb, ub, kind: model.addVar(lb, ub, 0, kind), model.addConstr)
        model.setObjective(objective, gp.GRB.MAXIMIZE)
        model.optimize()
        return model.ObjVal if model.SolCount else -np.inf, model.ObjBound


PEERS: dict[str, tuple[str, Peer]] = {
    "SCIP": ("pyscipopt", _scip),
    "Gurobi": ("gurobipy", _gurobi),
}


def run(context: Context) -> list[Table]:
    """Time the mixed-integer and the ℓq model on each peer that is installed."""
    peers = {name: peer for name, (module, peer) in PEERS.items() if find_spec(module)}
    pitprops = cs.datasets.pitprops().to_numpy()
    factors = np.corrcoef(factor_data(200, 30), rowvar=False)
    counts = [
        ("pitprops", pitprops, 0, 5),
        ("pitprops", pitprops, 0, 10),
        ("factors", factors, 0, 5),
    ]
    budgets = [
        ("pitprops", pitprops, 0.5, 2.5),
        ("pitprops", pitprops, 1, 2),
        ("factors", factors, 0.5, 3),
    ]
    limit = 0.5 if context.quick else 15
    return [
        _table("The mixed-integer model", "q = 0", counts, peers, 1e-6, limit),
        _table("The ℓq model", "q > 0", budgets, peers, 1e-4, limit),
    ]


def _table(
    title: str, label: str, cases: list, peers: dict[str, Peer], gap: float, limit: float
) -> Table:
    rows = []
    for name, S, q, rho in cases:
        solve = partial(cs.solve, S, q=q, rho=rho)
        solve()
        seconds, solution = timed(solve)
        row = {
            "matrix": name,
            "p": len(S),
            "q": q,
            "rho": rho,
            "cvxspca": seconds,
            "gap": solution.gap,
        }
        for peer_name, peer in peers.items():
            theirs, (value, bound) = timed(partial(peer, partial(_state, S, q, rho), gap, limit), 1)
            row |= {peer_name: theirs, f"{peer_name}'s gap": (bound - value) / abs(bound)}
        rows.append(row)
    method = (
        f"All solvers are asked for a gap of {gap:g}. The peers get the plain nonconvex model with "
        f"|b| ≤ t, and are stopped after {limit} s: where their gap is still open, the true ratio "
        "is larger. Gurobi is its size-limited edition. Ratios are geometric means."
    )
    ratios = {
        f"{label}, against {name}": geometric_mean(row[name] / row["cvxspca"] for row in rows)
        for name in peers
    }
    return Table(title, method, rows, ratios)
