"""How earlier components change the matrix that the next one is about."""

from dataclasses import dataclass

import numpy as np

from cvxspca.arrays import Floats
from cvxspca.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Deflation:
    """Earlier components, one a row, and the method that takes them out."""

    method: str
    earlier: Floats

    def apply(self, covariance: Covariance) -> Covariance:
        """Return the matrix on which the proof works."""
        for b in self.earlier:
            covariance = covariance.update(b[:, None], np.array([[-covariance.variance(b)]]))
        return covariance

    def bound(self, proven: float) -> float:
        """Turn a bound for that matrix into one for the stated problem."""
        return proven

    def __str__(self) -> str:
        return f"after {len(self.earlier)} earlier components, by {self.method} deflation"
