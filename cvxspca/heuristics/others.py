"""Take the other components out of a matrix, as the low-rank terms that `climb` works with."""

from cvxspca.base.arrays import Floats
from cvxspca.base.jit import kernel


@kernel
def _add(terms: Floats, target: int, weight: float, source: int) -> None:
    for j in range(terms.shape[1]):
        terms[target, j] += weight * terms[source, j]


@kernel
def _dot(terms: Floats, first: int, second: int) -> float:
    total = 0.0
    for j in range(terms.shape[1]):
        total += terms[first, j] * terms[second, j]
    return total


@kernel
def take_out(S: Floats, W: Floats, skipped: int, is_span: bool, terms: Floats) -> None:
    """Fill the thirds of `terms` with Q, Z and Q again, for all rows of W but one.

    Q is an orthonormal basis of those rows, with zeros for one that adds nothing. Without their
    span, S − Q'Z − Z'Q is left. For their scores the basis is orthonormal under S, and S − Z'Z is.
    """
    m = len(W) - 1
    dual = 0 if is_span else m
    for c in range(m):
        row, size = c + (c >= skipped), 0.0
        for j in range(len(S)):
            terms[c, j], terms[m + c, j] = W[row, j], 0.0
        for i in range(len(S)):
            weight = W[row, i]
            if weight != 0:
                size += abs(weight) * abs(S[i, i]) ** 0.5
                for j in range(len(S)):
                    terms[m + c, j] += weight * S[i, j]
        for turn in range((1 + is_span) * c):  # Gram–Schmidt, twice over against rounding
            product = _dot(terms, dual + turn % c, c)
            for first in range(0, 2 * m, m):
                _add(terms, first + c, -product, first + turn % c)
        square = _dot(terms, dual + c, c)
        factor = square**-0.5 if square > (1e-14 if is_span else 1e-11 * size * size) else 0.0
        for j in range(len(S)):
            terms[2 * m + c, j] = terms[c, j] = factor * terms[c, j]
            terms[m + c, j] *= factor
    for c in range(m if is_span else 0):
        for d in range(m):
            _add(terms, m + c, -_dot(terms, m + c, d) / 2, d)
