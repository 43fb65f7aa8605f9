"""The sample covariance of tall, wide, sparse, chunked or incomplete data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from cvxspca.base.arrays import EPS, Bools, Floats, Ints
from cvxspca.covariance import checks
from cvxspca.covariance.moments import Moments, complete, deviations, total_weight
from cvxspca.covariance.observations import Chunk, Observations
from cvxspca.covariance.pairwise import pairwise
from cvxspca.covariance.recipe import Recipe, Sample
from cvxspca.covariance.storage import MAX_DENSE, Dense, Factored

_SPARSE_COST = 90  # dense products that take as long as one sparse product

_Estimate: TypeAlias = tuple[Dense | Factored, Sample]


def estimate(data: Observations, recipe: Recipe) -> _Estimate:
    """Return the covariance in the form that suits the data, and the record of it."""
    with np.errstate(over="ignore", invalid="ignore"):
        if data.is_in_blocks and data.table.is_lazy:
            return _from_dask(data, recipe)
        if checks.is_sparse(data.table):
            return _from_sparse(data, recipe)
        return _from_chunks(data.weighted_chunks(), recipe)


def rounding_noise(variances: Floats, sample: Sample, is_single: Bools) -> Ints:
    """Return the columns that vary only in the last few bits of their values."""
    precision = np.where(is_single, 2 * 2.0**-23, 32 * EPS)  # in units of the last place
    spread = np.sqrt(np.abs(variances)) * sample.divisor
    return np.flatnonzero((spread > 0) & (spread <= precision * np.abs(sample.mean)))


def _is_wide(n: float, p: int) -> bool:
    return p > MAX_DENSE // 2 or p > max(1000, 4 * n)


def _from_chunks(chunks: Iterator[Chunk], recipe: Recipe) -> _Estimate:
    held, n, p = [], 0, len(recipe.names)
    for rows, weights in chunks:
        held.append((rows.copy(), weights))  # a reader may fill the same buffer again
        n += len(rows)
        if not _is_wide(n, p) or (recipe.missing == "pairwise" and np.isnan(rows).any()):
            if recipe.missing == "pairwise":
                return pairwise(chain(held, chunks), recipe)
            return _from_moments(_moments(chain(held, chunks), recipe), recipe)
    rows = np.vstack([np.zeros((0, p)), *(rows for rows, _ in held)])
    given = [weights for _, weights in held if weights is not None]
    held.clear()
    return _from_wide(rows, np.concatenate(given) if given else None, recipe)


def _moments(chunks: Iterator[Chunk], recipe: Recipe) -> Moments:
    parts = (Moments.of(rows, weights, recipe.center) for rows, weights in chunks)
    first = next(parts, None) or Moments.of(np.zeros((0, len(recipe.names))), None, False)
    return reduce(Moments.merge, parts, first)


def _from_moments(moments: Moments, recipe: Recipe) -> _Estimate:
    recipe.check_gaps(*moments.gaps)
    degrees = recipe.degrees(moments.n, moments.weight, moments.gaps[0])
    return recipe.whole(moments.scatter / degrees, moments.n, moments.mean)


def _from_dask(data: Observations, recipe: Recipe) -> _Estimate:
    """Summarise each block where it lies, unless the data is wide or pairwise."""
    from dask.delayed import delayed

    if recipe.missing == "pairwise":
        return _from_chunks(data.weighted_chunks(), recipe)
    blocks = data.table.sources
    weights: list[Any] = [None] * len(blocks)
    if data.weights is not None or data.p > 1000:
        ends = np.cumsum(delayed([block.shape[0] for block in blocks]).compute())
        if data.weights is not None:
            weights = np.split(checks.row_weights(data.weights, ends[-1]), ends[:-1])
        if _is_wide(ends[-1], data.p):
            return estimate(data.in_memory(), recipe)
    summary = delayed(_block_moments)
    parts = [summary(*part, data.blank, recipe) for part in zip(blocks, weights, strict=True)]
    while len(parts) > 1:
        parts = [*parts[2:], delayed(Moments.merge)(*parts[:2])]
    return _from_moments(parts[0].compute(), recipe)


def _block_moments(block: Any, weights: Floats | None, blank: Ints, recipe: Recipe) -> Moments:
    if block.shape[0] == 0:
        return _moments(iter(()), recipe)
    data = replace(Observations.of(block), weights=weights, blank=blank)
    return _moments(data.weighted_chunks(), recipe)


def _from_wide(rows: Floats, weights: Floats | None, recipe: Recipe) -> _Estimate:
    rows, weights, gaps = complete(rows, weights)
    recipe.check_gaps(*gaps)
    degrees = recipe.degrees(len(rows), total_weight(len(rows), weights), gaps[0])
    D, mean = deviations(rows, weights, recipe.center)
    divisor = recipe.divisor(np.einsum("ij,ij->j", D, D) / degrees)
    D /= divisor * np.sqrt(degrees)
    factored = Factored(np.ascontiguousarray(D.T), np.zeros((len(mean), 0)), np.zeros((0, 0)))
    return factored, recipe.sample(len(rows), mean, divisor)


def _from_sparse(data: Observations, recipe: Recipe) -> _Estimate:
    from scipy import sparse

    if data.weights is not None and not data.weights.all():
        data = data.take(np.flatnonzero(data.weights))
    (absent, infinite, n), p = data.gaps(), data.p
    recipe.check_gaps(absent, infinite)
    if absent.any() and recipe.missing == "pairwise":
        return pairwise(data.weighted_chunks(), recipe)
    if absent.any():
        data = data.take(data.usable("drop"))
    n, weights = data.shape[0], data.weights
    weight = total_weight(n, weights)
    degrees = recipe.degrees(n, weight, absent)
    if not _is_wide(n, p) and _SPARSE_COST * np.mean(np.diff(data.table.indptr) ** 2.0) > p**2:
        return _from_moments(_moments(data.weighted_chunks(), recipe), recipe)
    X, origin, offset = data.sparse(), np.zeros(p), np.zeros(p)
    if recipe.center:
        # X'X − n mm' cancels badly only in columns that are mostly full. Shifting those by their
        # value in one row at most doubles their storage.
        row = 0 if weights is None else weights.argmax()
        each = None if weights is None else np.repeat(weights, np.diff(X.indptr))
        origin = X[[row]].toarray()[0] * (np.bincount(X.indices, each, p) > weight / 2)
        if origin.any():
            X = X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array(origin[None])
        offset = (np.ones(n) if weights is None else weights) @ X / weight
    checks.require_no_underflow(abs(X).max(axis=0).toarray())
    if weights is not None:
        X.data *= np.repeat(np.sqrt(weights), np.diff(X.indptr))
    if not _is_wide(n, p):
        S = ((X.T @ X).toarray() - weight * np.outer(offset, offset)) / degrees
        return recipe.whole(S, n, origin + offset)
    divisor = recipe.divisor((X.multiply(X).sum(axis=0) - weight * offset**2) / degrees)
    shrink = 1 / (divisor * np.sqrt(degrees))
    factor = sparse.csr_array(sparse.diags_array(shrink) @ X.T)
    factored = Factored(factor, (shrink * offset)[:, None], np.array([[-weight]]))
    return factored, recipe.sample(n, origin + offset, divisor)
