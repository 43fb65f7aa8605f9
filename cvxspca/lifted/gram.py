"""The factor of S in which `l0` is stated."""

import numpy as np

from cvxspca.base.arrays import EPS, Floats


def gram_factor(S: Floats) -> tuple[Floats, float]:
    """Return A, with as few rows as the rank allows, and the shift ≥ 0 in A'A = S + shift I."""
    values, vectors = np.linalg.eigh(S)
    negligible = len(S) * EPS * np.abs(values).max()
    shift = -float(values[0]) if values[0] < -negligible else 0.0
    rank = max(1, int(np.count_nonzero(values + shift > negligible)))
    return (vectors * np.sqrt(np.maximum(values + shift, 0))).T[-rank:], shift
