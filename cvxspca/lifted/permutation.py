"""Kim, Tawarmalani and Richard: the constraint is blind to order and sign, so lift those away.

With y = |b|, u its k entries in falling order, and z the indicator of the support,
Y stands for yy', U for uu', and T_ij for z_i y_j².
"""

import cvxpy as cp
import numpy as np

from cvxspca.base.arrays import Floats, Ints
from cvxspca.certificates.lifted.permutation import Forms
from cvxspca.certificates.lifted.terms import top
from cvxspca.certificates.proof import Arrays
from cvxspca.lifted.constraints import (
    Within,
    diagonal,
    dual,
    hyperbolic,
    hyperbolic_multipliers,
    indicators,
    maximise,
    minors,
    pairs,
)
from cvxspca.lifted.extension import Extension, joined
from cvxspca.lifted.program import Program
from cvxspca.problem import Problem


def build(S: Floats, problem: Problem) -> Program:
    """Write the program."""
    p, k = len(S), problem.k
    X = cp.Variable((p, p), symmetric=True, name="X")
    Y = cp.Variable((p, p), symmetric=True, name="Y")
    U = cp.Variable((k, k), symmetric=True, name="U")
    T = cp.Variable((p, p), name="T")  # with nonneg=True, COPT returns wrong duals
    z = cp.Variable(p, name="z")
    i, j = pairs(p)

    psd = X >> 0
    magnitudes = Within(X, Y)
    lifted = [psd, cp.trace(X) == 1, *magnitudes, cp.trace(Y) == 1, minors(Y)]

    falling = (np.eye(k) - np.eye(k, k=1)) @ U >= 0  # U_ij ≥ U_(i+1)j, and the last row ≥ 0
    totals = cp.sum(Y) == cp.sum(U)
    majorised = [cp.sum_largest(diagonal(X), n) <= cp.trace(U[:n, :n]) for n in range(1, k)]
    ordered = [U >> 0, cp.trace(U) == 1, falling, totals, *majorised]

    products = hyperbolic(Y[i, j], T[i, j], T[j, i])
    row_sums = cp.sum(T, axis=1) == z
    indicated = [
        *indicators(z, problem),
        cp.sum(z) <= k,
        products,
        row_sums,
        diagonal(T) == diagonal(Y),
    ]
    indicated += [T >= 0, diagonal(Y)[None, :] >= T, cp.sum(T, axis=0) <= k * diagonal(Y)]

    def multipliers() -> dict[str, Floats]:
        W, G = magnitudes.multiplier, np.zeros((p, p))
        _, G[i, j], G[j, i] = hyperbolic_multipliers(products)
        return {
            "W": W,
            "d": (S + dual(psd) - W).diagonal(),
            "total": dual(totals),
            "order": dual(falling),
            "G": G,
            "h": dual(row_sums),
        }

    program = maximise(cp.vdot(S, X), *lifted, *ordered, *indicated)
    return Program(program, X, "permutation", multipliers)


class PermutationExtension(Extension):
    """A variable's level is the surplus in its column of G − h. Its d and h cost nothing."""

    def __init__(self, S: Floats, problem: Problem, arrays: Arrays) -> None:
        forms = Forms.of(S, problem.k, np.isin(np.arange(len(S)), problem.include), arrays)
        self._arrays, self._forms, self._k = arrays, forms, problem.k
        self._in_y = top(forms.in_y)
        self.residual, self.levels = (forms.in_b + forms.in_b.T) / 2, forms.spare

    def _h(self, size: int) -> Floats:
        return np.append(self._forms.h, np.full(size - len(self.levels), self._forms.least_h))

    def box(self, own: Floats, others: Floats) -> tuple[Floats, Floats]:
        """Return total + √(G_ij G_ji)."""
        down = np.sqrt(np.add.outer(own, self._h(len(others))) + 1e-300)
        across = np.sqrt(self._forms.least_h + others)
        return np.maximum(self._forms.total + down * across, 0), (across / (2 * down)).clip(0, 10)

    def cost(self, levels: Floats, norms: Floats) -> Floats:
        """Return −d_j − W_jj, for the W_jj that does not raise the form in y."""
        forms = self._forms
        return (self._k - 1) * levels - (forms.least_d + forms.total + forms.least_h + self._in_y)

    def proof(
        self, core: Ints, S: Floats, shrunk: Floats, rows: Floats, levels: Floats, far_level: float
    ) -> tuple[str, Arrays]:
        """Write a proof of the kind `permutation`."""
        inner, n, size = self._arrays, len(self.levels), len(core)
        h, d = self._h(size), np.append(inner["d"], np.full(size - n, self._forms.least_d))
        G = np.add.outer(h, levels)
        G[:n, :n] = inner["G"]
        W = joined(inner["W"], shrunk, size, shrunk[:, :n].T)
        # The forms in b and in y have the same diagonal, so a shift moves from one to the other.
        diagonal = np.append(np.abs(inner["W"].diagonal()), -self.cost(levels[n:], rows) - d[n:])
        np.fill_diagonal(W, diagonal - min(diagonal.min(), 0))
        arrays = {"W": W, "d": d, "G": G, "h": h, "core": core, "far_level": np.array(far_level)}
        return "permutation", {**inner, **arrays}


extension = PermutationExtension
