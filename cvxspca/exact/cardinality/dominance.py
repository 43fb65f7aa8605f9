"""Tests on the largest couplings in each row: the peel, and weighted diagonal dominance.

The r largest of some numbers v sum to at most r·t + Σ max(v − t, 0) for any cut t, with equality
at the r-th largest. That form needs no sorting and vectorises. Each row keeps its own cut from
one call to the next, and every call moves it nearer to the best.
"""

from typing import Final

import numpy as np

from cvxspca.base.arrays import Bools, Floats
from cvxspca.base.jit import kernel
from cvxspca.exact.cardinality.schur import Singles, padded

# Each test has three rows of hints, which a node's children inherit.
WEIGHT: Final = 0
CUT: Final = 1
MOVE: Final = 2  # the last change of the cut

HEAVIEST: Final = 65535  # weights are whole numbers, so that each fits a step of the proof
_ZERO, _HALF, _ONE, _TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)


@kernel
def _safety(n: int) -> np.float32:
    """Return a factor that covers the rounding of a sum of n products in single precision."""
    return np.float32(1 + 2.4e-7 * (n + 16))


@kernel
def _excess(value: np.float32) -> np.float32:
    return value if value > 0 else _ZERO


@kernel
def _top_sums(N: Singles, n: int, r: int, squared: np.bool_, hints: Singles, work: Singles) -> None:
    """Bound in work[0] the r largest N_ij weight_j, or N_ij² weight_j, of each row i."""
    weight, cut, width = hints[WEIGHT], hints[CUT], padded(n)
    for i in range(width):
        work[0, i] = work[1, i] = 0
    for j in range(n, width):
        weight[j] = 0
    # N is symmetric, so four rows at a time add to the sums of all columns.
    for j in range(0, n, 4):
        wa, wb, wc, wd = weight[j], weight[j + 1], weight[j + 2], weight[j + 3]
        for i in range(width):
            a, b, c, d, t = N[j, i], N[j + 1, i], N[j + 2, i], N[j + 3, i], cut[i]
            if squared:
                a, b, c, d = a * a, b * b, c * c, d * d
            a, b, c, d = a * wa - t, b * wb - t, c * wc - t, d * wd - t
            work[0, i] += _excess(a) + _excess(b) + _excess(c) + _excess(d)
            above = np.float32(a > 0) + np.float32(b > 0) + np.float32(c > 0) + np.float32(d > 0)
            work[1, i] += above
    wanted, prior = np.float32(r), np.float32(1.2 if squared else 0.6)
    for i in range(width):
        excess, count, t, last = work[0, i], work[1, i], cut[i], hints[MOVE, i]
        work[0, i] = excess + wanted * t
        # In an exponential tail the best cut is t + (mean excess) log(count / r). A few entries
        # say little about that mean, so it is drawn towards a share of t.
        root = np.sqrt((count + _ONE) / (wanted + _ONE))
        spacing = (excess + prior * t) / (count + np.float32(3))
        move = max(spacing * np.float32(4) * (root - _ONE) / (root + _ONE), -_HALF * t)
        # Clustered entries defeat that model, so a change of direction bisects instead.
        most = abs(last) * (_HALF if move * last < 0 else _TWO) + np.float32(0.01) * t
        move = min(max(move, -most), most) if t > 0 else move
        cut[i], hints[MOVE, i] = t + move, move if move != 0 else last


@kernel
def peel(
    G: Floats, N: Singles, n: int, m: int, slack: float, hints: Singles, work: Singles, gone: Bools
) -> int:
    """Mark each j whose m − 1 largest G_ij² sum to less than G_jj·slack, and count them."""
    for j in range(n):
        hints[WEIGHT, j] = G[j, j] / slack
    _top_sums(N, n, m - 1, np.bool_(True), hints, work)
    count = 0
    for j in range(n):
        gone[j] = work[0, j] * _safety(n) < 1
        count += int(gone[j])
    return count


@kernel
def dominance(N: Singles, n: int, m: int, hints: Singles, work: Singles) -> float:
    """Seek weights under which the m − 1 largest N_ij weight_j sum to at most weight_i.

    Return 0 if the hints now hold such weights, and otherwise an estimate of the best ratio.
    """
    weight, safety, ratio = hints[WEIGHT], _safety(n), 1.0
    for step in range(1, 13):
        _top_sums(N, n, min(m, n) - 1, np.bool_(False), hints, work)
        failed = 0
        gain = norm = _ZERO
        for i in range(n):
            failed += not work[0, i] * safety <= weight[i]
            gain += work[0, i] * weight[i]
            norm += weight[i] * weight[i]
        if failed == 0:
            return 0.0
        ratio = float(gain / norm)
        # A damped power step: weights that jump would leave the cuts behind.
        damping, heaviest = np.float32(0.5 * ratio), _ONE
        for i in range(n):
            work[0, i] += damping * weight[i]
            heaviest = max(heaviest, work[0, i])
        factor = np.float32(HEAVIEST - 1) / heaviest
        for i in range(n):
            weight[i] = np.floor(work[0, i] * factor) + _ONE
        if step > 1 and ratio > 1 + 0.4 / step**2:
            break
    return ratio


@kernel
def cuts_are_astray(n: int, m: int, weight: Floats, work: Singles) -> bool:
    """Tell whether the last pass left many heavy rows far from their best cut, as ties do."""
    r, astray, total = min(m, n) - 1, 0.0, 0.0
    for i in range(n):
        astray += weight[i] * (abs(work[1, i] - r) > 1 + r / 3)
        total += weight[i]
    return astray > 0.3 * total
