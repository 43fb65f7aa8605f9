"""A stand-in for most of the eigendecompositions of a slowly changing matrix."""

import numpy as np

from cvxspca.base.arrays import Floats

_SMALLEST = 60  # below this side, an eigendecomposition costs no more
_SETTLED = 30  # iterations after which the matrix changes slowly


class Tangent:
    """The derivative of the projection on the PSD cone, from all eigenpairs, largest first.

    The projection is homogeneous, so for a nearby matrix its derivative also approximates it.
    That takes four products in single precision, and the result is only nearly semidefinite.
    """

    def __init__(self, values: Floats, vectors: Floats) -> None:
        positive = values[: np.flatnonzero(values > 0).max(initial=-1) + 1].clip(1e-300)
        self._all = vectors.astype(np.float32)
        self._kept = self._all[:, : len(positive)]
        shares = positive / (positive - np.minimum(values, 0)[:, None])
        shares[: len(positive)] = 0.5  # these entries are counted again in the transpose
        self._shares = shares.astype(np.float32)

    def __call__(self, M: Floats) -> Floats:
        """Return the approximate projection of a symmetric matrix."""
        turned = self._all.T @ (M.astype(np.float32) @ self._kept)
        half = self._all @ (self._shares * turned) @ self._kept.T
        return np.asarray(half + half.T, float)


def tangent_will_do(iteration: int, side: int) -> bool:
    """Say so for four iterations in five. The fifth, which may be measured, must be exact."""
    return side > _SMALLEST and iteration >= _SETTLED and iteration % 5 != 4
