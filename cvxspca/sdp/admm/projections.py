"""Projections onto the Fantope and the ℓ1 ball, each of which comes down to finding one shift."""

import numpy as np

from cvxspca.base.arrays import Bools, Floats
from cvxspca.base.jit import kernel


@kernel
def find_shift(
    values: Floats, weights: Floats, total: float, cap: float, low: float, high: float, guess: float
) -> float:
    """Solve Σ w clip(|v| − t w, 0, cap) = total for t in [low, high], by guarded Newton steps."""
    shift = guess
    for _ in range(100):
        surplus, slope = -total, 0.0
        for i in range(len(values)):
            part = abs(values[i]) - shift * weights[i]
            surplus += weights[i] * (cap if part > cap else part if part > 0 else 0.0)
            slope += weights[i] * weights[i] if (part > 0) & (part < cap) else 0.0
        if surplus > 0:
            low = shift
        else:
            high = shift
        if abs(surplus) <= 1e-12 * total or high - low <= 1e-15 * abs(shift):
            break
        newton = shift + surplus / slope if slope > 0 else high
        if newton <= low == 0 < shift:
            shift = 0.0
        else:
            shift = newton if low < newton < high else (low + high) / 2
    return shift


def fantope_weights(eigenvalues: Floats, d: int, costs: Floats) -> tuple[Floats, float]:
    """Return x = eigenvalues − t costs, clipped so that costs @ x = d and x ≤ 1 if d > 1, and t."""
    # Moving the d-th ratio to `reach` leaves t in [0, reach + 1], at any scale of the eigenvalues.
    reach = 1 / min(costs.tolist()) ** 2
    origin = sorted((eigenvalues / costs).tolist())[-d] - reach
    moved = np.maximum(eigenvalues - origin * costs, 0)
    cap = 1.0 if d > 1 else np.inf
    shift = find_shift(moved, costs, float(d), cap, 0.0, reach + 1, 0.0)
    return np.minimum(np.maximum(moved - shift * costs, 0.0), cap), origin + shift


def fantope_factor(vectors: Floats, weights: Floats, d: int, keep: Bools) -> Floats:
    """Return F with FF' in the Fantope, near V Diag(weights) V', and zero rows outside `keep`."""
    if keep.sum() < d:
        keep = np.ones_like(keep)
    if d == 1:
        factor = vectors * np.sqrt(weights) * keep[:, None]
        norm = np.linalg.norm(factor)
        return factor / norm if norm > 1e-6 else keep[:, None] / np.sqrt(keep.sum())
    left, singular, _ = np.linalg.svd(vectors[keep] * np.sqrt(weights), full_matrices=False)
    weights = fantope_weights(singular**2, d, np.ones(len(singular)))[0]
    factor = np.zeros((len(keep), len(weights)))
    factor[keep] = left * np.sqrt(weights)
    return factor
