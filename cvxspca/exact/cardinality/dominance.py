"""Tests on the largest couplings in each row: the peel, and weighted diagonal dominance.

The r largest of some numbers v sum to at most r·t + Σ max(v − t, 0) for any t, with equality at
the r-th largest. That form needs no sorting and vectorises. Each row keeps its own t from one
call to the next, and every call moves it nearer to the best.
"""

from typing import Final

import numpy as np

from cvxspca.arrays import EPS, Bools, Floats
from cvxspca.exact.cardinality.schur import Singles, padded
from cvxspca.jit import kernel

# Rows of a node's hints, which its children inherit. A second layer has its own last two.
PEEL_CUT: Final = 0
WEIGHT: Final = 1
CUT: Final = 2

HEAVIEST: Final = 65535  # weights are whole numbers, so that they fit a step of the proof
ZERO: Final = np.float32(0)


@kernel
def single_precision_safety(n: int) -> float:
    """Return a factor that covers the rounding of a sum of n products in single precision."""
    return 1 + 2.4e-7 * (n + 16)


@kernel
def _excess(value: np.float32) -> np.float32:
    return value if value > 0 else ZERO


@kernel
def top_sums(
    N: Singles, n: int, r: int, weight: Singles, squared: bool, cut: Singles, work: Singles
) -> None:
    """Bound in work[0] the r largest N_ij weight_j, or N_ij² weight_j, of each row i."""
    width = padded(n)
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
    prior = np.float32(1.2 if squared else 0.6)
    wanted, one = np.float32(r), np.float32(1)
    for i in range(width):
        excess, count, t = work[0, i], work[1, i], cut[i]
        work[0, i] = excess + wanted * t
        # In an exponential tail the best cut is t + (mean excess) log(count / r). A few
        # entries say little about that mean, so it is drawn towards a share of t.
        root = np.sqrt((count + one) / (wanted + one))
        spacing = (excess + prior * t) / (count + np.float32(3))
        cut[i] = max(t + spacing * np.float32(4) * (root - one) / (root + one), np.float32(0.5) * t)


@kernel
def peel(
    G: Floats, N: Singles, n: int, m: int, slack: float, cut: Singles, work: Singles, gone: Bools
) -> int:
    """Mark each j whose m − 1 largest G_ij² sum to less than G_jj·slack, and count them."""
    weight = work[2]
    for j in range(n):
        weight[j] = G[j, j] / slack
    top_sums(N, n, m - 1, weight, True, cut, work)
    limit = 1 / single_precision_safety(n)
    count = 0
    for j in range(n):
        gone[j] = work[0, j] < limit
        count += gone[j]
    return count


@kernel
def dominance(N: Singles, n: int, m: int, weight: Singles, cut: Singles, work: Singles) -> float:
    """Seek weights under which the m − 1 largest N_ij weight_j sum to at most weight_i.

    Return 0 if `weight` now does that, and otherwise an estimate of the best possible ratio.
    """
    safety = np.float32(single_precision_safety(n))
    ratio = 1.0
    for step in range(1, 13):
        top_sums(N, n, min(m, n) - 1, weight, False, cut, work)
        failed = 0
        gain = norm = ZERO
        for i in range(n):
            failed += not work[0, i] * safety <= weight[i]
            gain += work[0, i] * weight[i]
            norm += weight[i] * weight[i]
        if failed == 0:
            return 0.0
        ratio = float(gain / norm)
        # A damped power step: weights that jump would leave the cuts behind.
        damping, heaviest = np.float32(0.5 * ratio), np.float32(1)
        for i in range(n):
            work[0, i] += damping * weight[i]
            heaviest = max(heaviest, work[0, i])
        factor = np.float32(HEAVIEST - 1) / heaviest
        for i in range(n):
            weight[i] = np.floor(work[0, i] * factor) + np.float32(1)
        if step > 1 and ratio > 1 + 0.4 / step**2:
            break
    return ratio


@kernel
def is_near_tie(N: Singles, n: int, m: int, weight: Singles, work: Singles, picks: Floats) -> bool:
    """Tell whether the m heaviest variables are so near the threshold that precision decides."""
    for i in range(n):
        work[0, i], picks[i] = weight[i], 0.0
    for _ in range(min(m, n)):
        best = 0
        for i in range(n):
            best = i if work[0, i] > work[0, best] else best
        picks[best], work[0, best] = weight[best], -1
    gain = norm = 0.0
    for i in range(n):
        if picks[i] > 0:
            norm += picks[i] ** 2
            for j in range(n):
                gain += picks[i] * N[i, j] * picks[j]
    return 0.99 * norm < gain < 1.00001 * norm


@kernel
def _replace_smallest(heap: Floats, r: int, value: float) -> None:
    place, child = 0, 1
    while child < r:
        child += child + 1 < r and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = value


@kernel
def fine_dominance(G: Floats, n: int, m: int, signed: bool, work: Floats) -> bool:
    """Run the dominance test in double precision with exact sums, from the weights in work[0]."""
    weight, image, scale, top = work[0], work[1], work[2], work[3]
    r = min(m, n) - 1
    for i in range(n):
        scale[i] = 1 / np.sqrt(G[i, i])
    previous = np.inf
    for _ in range(60):
        worst = heaviest = 0.0
        for i in range(n):
            for s in range(r):
                top[s] = 0.0
            for j in range(n):
                value = (-G[i, j] if signed else abs(G[i, j])) * scale[j] * weight[j]
                if value > top[0] and j != i:
                    _replace_smallest(top, r, value)
            image[i] = 0.0
            for s in range(r):
                image[i] += top[s] * scale[i]
            worst, heaviest = max(worst, image[i] / weight[i]), max(heaviest, image[i])
        if worst <= 1 - 4 * (r + 4) * EPS:
            return True
        if worst - 1 > 0.9 * previous:
            return False
        previous = worst - 1
        for i in range(n):
            weight[i] = (image[i] + weight[i] / m) / heaviest + 1e-14
    return False
