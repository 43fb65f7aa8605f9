"""Solve a region's program roughly, by Douglas-Rachford splitting.

A step projects onto the cones and solves one sparse system, whose factors are kept. For n variables
that takes time n³, where a step of an interior-point method takes n⁶.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cvxspca.backends.cones import ConeProgram, ConeSolution
from cvxspca.base.arrays import Floats
from cvxspca.base.jit import kernel
from cvxspca.exact.lq.rows import RowLayout
from cvxspca.sdp.admm.anderson import Anderson

_LONGEST_SPARSE_ROW, _RELAXATION = 4, 1.6
_FINEST_FOR_SINGLE = 5e-7  # the tolerance down to which eigenvalues are in single precision


class RowValues(NamedTuple):
    """The value and the multiplier of each row, from which a related program can start."""

    layout: RowLayout
    values: Floats
    prices: Floats


class Splitting:
    """Maximises gain · v, with the program's norm held at 1."""

    def __init__(
        self,
        program: ConeProgram,
        gain: Floats,
        tolerance: float,
        layout: RowLayout,
        starts: Iterable[RowValues],
    ) -> None:
        self._program, self._gain, self._layout = program, gain, layout
        self._precision = np.float32 if tolerance >= _FINEST_FOR_SINGLE else np.float64
        self._values, self._prices = np.zeros((2, len(program.h)))
        for start in starts:
            here, there = layout.shared(start.layout)
            self._values[here], self._prices[here] = start.values[there], start.prices[there]
        self._triangle = np.ravel_multi_index(program.triangle, (program.side, program.side))

    def weigh(self, diagonal: Floats) -> None:
        """Weigh the rows for an X with this diagonal, and factor the system."""
        from scipy import sparse
        from scipy.sparse.linalg import splu

        self._weights = weights = self._layout.weights(diagonal)
        self._A = A = (sparse.diags(weights) @ self._program.A).tocsr()
        # Long rows would fill A'A, so they get unknowns of their own.
        is_long = np.diff(A.indptr) > _LONGEST_SPARSE_ROW
        long, short = A[is_long], A[~is_long]
        square = short.T @ short + 1e-9 * sparse.eye(A.shape[1])
        system = sparse.bmat([[square, long.T], [long, -sparse.eye(long.shape[0])]], "csc")
        self._factors = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        self._z = weights * self._values - self._prices / weights
        self._anderson = Anderson(self._z)

    def advance(self, steps: int) -> tuple[ConeSolution, float, float]:
        """Return the iterate, an estimate of the optimum, and the most that a row is violated."""
        z, A, n, weights = self._z, self._A, len(self._gain), self._weights
        transposed, h, right = A.T, weights * self._program.h, np.zeros(self._factors.shape[0])
        for _ in range(steps):
            values = self._projected(z)
            prices, wanted = values - z, h - values
            right[:n] = self._gain + transposed @ (wanted - prices)
            v = self._factors.solve(right)[:n]
            residual = wanted - A @ v
            z += _RELAXATION * residual
            self._anderson.extrapolate(z)
        self._values, self._prices = values / weights, prices * weights
        lagrangian = float(self._gain @ v + prices @ residual)
        violation = float(np.abs(residual / weights).max())
        return ConeSolution(v, self._values, self._prices), lagrangian, violation

    def _projected(self, z: Floats) -> Floats:
        from scipy.linalg import lapack

        program, triangle = self._program, self._triangle
        # The last inequality, norm ≤ 1, is left at zero like the equalities.
        first = program.equalities + program.inequalities
        values = _onto_small_cones(z, program.equalities, first - 1, first, program.cones)
        X = np.zeros((program.side, program.side), self._precision)
        X.ravel()[triangle] = z[-len(triangle) :] / program.stretch
        eigenpairs = lapack.get_lapack_funcs("syevx", dtype=self._precision)
        sizes, vectors, rank, *_ = eigenpairs(X.T, range="V", vl=0, vu=1e30, overwrite_a=True)
        X = vectors[:, :rank] * sizes[:rank] @ vectors[:, :rank].T
        values[-len(triangle) :] = X.take(triangle) * program.stretch
        return values


@kernel
def _onto_small_cones(z: Floats, start: int, end: int, first: int, cones: int) -> Floats:
    """Project z[start:end] onto z ≥ 0, and triples from `first` on onto second-order cones."""
    values = np.zeros(len(z))
    for i in range(start, end):
        values[i] = max(z[i], 0.0)
    for i in range(first, first + 3 * cones, 3):
        length = np.sqrt(z[i + 1] * z[i + 1] + z[i + 2] * z[i + 2])
        values[i] = max(max(z[i], (z[i] + length) / 2), 0.0)
        share = values[i] / length if values[i] < length else 1.0
        values[i + 1], values[i + 2] = share * z[i + 1], share * z[i + 2]
    return values
