"""Anderson acceleration, for the slow tail of a fixed-point iteration."""

import numpy as np

from cvxspca.base.arrays import Floats

_MEMORY = 5


class Anderson:
    """Mix the last few iterates so as to cancel their residuals."""

    def __init__(self, start: Floats) -> None:
        self._input = start.copy()
        self._last: tuple[Floats, Floats, float] | None = None
        # Differences between successive outputs and residuals need few digits.
        self._outputs, self._residuals = np.empty((2, _MEMORY, len(start)), np.float32)
        self._stored = 0

    def extrapolate(self, z: Floats) -> None:
        """Replace z, the map's output for the last input, by the next input."""
        output, residual = z.copy(), z - self._input
        norm = float(np.linalg.norm(residual))
        if self._last and self._stored and norm > 1.5 * self._last[2]:
            z[:] = self._last[0]  # the last mixture did harm, so take it back
            self._last, self._stored = None, 0
        else:
            if self._last:
                self._outputs[self._stored % _MEMORY] = output - self._last[0]
                self._residuals[self._stored % _MEMORY] = residual - self._last[1]
                self._stored += 1
                R = self._residuals[: self._stored]
                gram = (R @ R.T).astype(float)
                gram += (1e-6 * (gram.trace() + len(R) * norm**2) + 1e-30) * np.eye(len(R))
                mix = np.linalg.solve(gram, R @ residual.astype(np.float32))
                z -= mix.astype(np.float32) @ self._outputs[: len(R)]
            self._last = output, residual, norm
        self._input[:] = z
