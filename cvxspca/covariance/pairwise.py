"""The covariance of incomplete data, from the rows in which both columns of a pair are present."""

from collections.abc import Iterable

import numpy as np

from cvxspca.base.errors import InputError, Remedy
from cvxspca.covariance import checks
from cvxspca.covariance.moments import total_weight
from cvxspca.covariance.observations import Chunk
from cvxspca.covariance.recipe import Recipe, Sample
from cvxspca.covariance.storage import MAX_DENSE, Dense


def pairwise(chunks: Iterable[Chunk], recipe: Recipe) -> tuple[Dense, Sample]:
    """Read the chunks once. Entry (i, j) of each sum is over the rows that have both i and j."""
    p, n, weight = len(recipe.names), 0, 0.0
    if p > MAX_DENSE // 2:
        raise InputError(f"a pairwise covariance is limited to {MAX_DENSE // 2:,} variables")
    pairs, sums, squares, products = np.zeros((4, p, p))
    origin = np.full(p, np.nan if recipe.center else 0.0)  # each column's first value
    reach, infinite = np.zeros(p), np.zeros(p, np.int64)
    for rows, weights in chunks:
        if len(rows) == 0:
            continue
        n, weight = n + len(rows), weight + total_weight(len(rows), weights)
        absent, unset = np.isnan(rows), np.flatnonzero(np.isnan(origin))
        origin[unset] = rows[absent[:, unset].argmin(axis=0), unset]
        shifted = rows - origin
        np.copyto(shifted, 0, where=absent)
        reach = np.maximum(reach, np.abs(shifted).max(axis=0))
        if not np.isfinite(reach).all():
            infinite += np.isinf(rows).sum(axis=0)
        seen = (~absent).astype(np.float64) if absent.any() else np.ones((len(rows), 1))
        if weights is not None:
            root = np.sqrt(weights)[:, None]
            shifted, seen = shifted * root, seen * root
        pairs += seen.T @ seen
        products += shifted.T @ shifted
        if recipe.center:
            sums += shifted.T @ seen
        if recipe.standardize:
            squares += (shifted**2).T @ np.sign(seen)
    checks.require_none("infinite values", infinite, recipe.names)
    checks.require_no_underflow(reach)
    lost = weight - recipe.degrees(n, weight, infinite)
    short, excluded = pairs <= lost * (1 + 1e-9), np.isin(np.arange(p), recipe.excluded)
    if (faults := short & ~excluded & ~excluded[:, None]).any():
        i = faults.sum(axis=1).argmax()
        first, second = recipe.names[i], recipe.names[faults[i].argmax()]
        raise InputError(
            f"column {first!r} has too few rows in common with {second!r} for a covariance; give ",
            Remedy("exclude", first),
            " to leave it out",
        )
    pairs[short], products[short] = np.inf, 0  # an excluded column's undefined entries become 0
    scatter = products - sums * sums.T / pairs
    S = scatter / (pairs - lost)
    if recipe.standardize:
        # A correlation takes both spreads from the pair's own rows, which keeps it within ±1.
        own = squares - sums**2 / pairs
        spread = np.sqrt(np.where(own > 1e-12 * squares, own, np.inf))
        deviation = np.sqrt(S.diagonal())
        S = scatter / (spread * spread.T) * np.outer(deviation, deviation)
    return recipe.whole(S, n, origin + sums.diagonal() / pairs.diagonal())
