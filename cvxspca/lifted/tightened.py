"""The root of the search for q > 0: the exact ℓ1 maximum, its products, and the budget's hull.

maximise ⟨S, X⟩ over X ⪰ 0, tr X = 1 and Y ≥ |X|, where r is the largest feasible ‖b‖₁,

    r t_j = Σ_i Y_ij,   r w = Σ t_j,   w ≤ 1,   t_j² ≤ w X_jj,
    Σ t_j^(2−q) / X_jj^(1−q) ≤ rho w^(1−q/2).

`simplex` has the constraints, for any region of the search.
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats
from cvxspca.certificates.lq.leaf import Multipliers
from cvxspca.certificates.lq.region import Region
from cvxspca.certificates.lq.tree import ROOT_KIND
from cvxspca.lifted import simplex
from cvxspca.lifted.constraints import dual, hyperbolic, maximise
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


class RegionProgram:
    """The constraints of a region as CVXPY objects, all but the one that fixes the trace."""

    def __init__(self, region: Region, y: Floats, norms: Floats) -> None:
        self._region, self.v = region, simplex.Lifting.create(region, cp.Variable)
        written = simplex.constraints(self.v, region, y, norms, cp.multiply)
        self._zero = {name: e == 0 for name, e in written.zero.items() if e.size}
        self._nonnegative = {name: e >= 0 for name, e in written.nonnegative.items() if e.size}
        self._psd = self.v.X >> 0
        self._none = dict.fromkeys([*written.zero, *written.nonnegative], np.zeros(0))
        linear = [*self._zero.values(), *self._nonnegative.values()]
        self.constraints = [self._psd, *linear, *(hyperbolic(*cone) for cone in written.cones)]
        self.cost = written.cost

    def multipliers(self) -> Multipliers:
        """Read them after a solve. CVXPY's Lagrangian subtracts an equality's term."""
        duals = self._none | {name: -dual(row) for name, row in self._zero.items()}
        duals |= {name: dual(row) for name, row in self._nonnegative.items()}
        return simplex.multipliers(self._region, duals, dual(self._psd))


def build(S: Floats, problem: Problem) -> Program:
    """Write the program, with cones where the nodes of the search make do with tangents."""
    region, q = Region.whole(problem).on(np.arange(len(S))), problem.q
    root = RegionProgram(region, np.full(len(S), 1 / region.radius), np.ones(1))
    v, exact = root.v, []
    if q < 1:
        exact.append(cp.PowCone3D(root.cost, v.second, v.first, 1 / (2 - q)))
    if 1 - q / 2 < 1:
        exact.append(cp.PowCone3D(v.w, v.norm, v.spent / region.budget, 1 - q / 2))
    program = maximise(cp.vdot(S, v.X), *root.constraints, *exact, v.norm == 1)
    return Program(program, v.X, ROOT_KIND, lambda: root.multipliers()._asdict())
