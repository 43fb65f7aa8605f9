"""Sums of the largest entries of rows in double precision, for when a bound is not enough."""

import numpy as np

from cvxspca.base.arrays import EPS, Floats
from cvxspca.base.jit import kernel

_STRETCH = 32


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
def _floor(row: Floats, n: int, sign: int, scale: Floats, r: int, guess: float) -> float:
    """Return 0 or a value that r entries reach, and few more. Counting is cheaper than the heap."""
    low, high = 0.0, np.inf
    for _ in range(7 if guess > 0 and n < 200 * r * r else 0):
        count = 0
        for j in range(n):
            count += (sign * row[j] if sign else abs(row[j])) * scale[j] >= guess
        low, high = (guess, high) if count >= r else (low, guess)
        if r <= count <= r + r // 3 + 1:
            break
        guess = min((low + high) / 2, 1.4 * guess) if low else 0.7 * guess
    return low


@kernel
def _largest(
    row: Floats, n: int, skip: int, sign: int, scale: Floats, r: int, heap: Floats
) -> None:
    """Put the r largest of sign·row·scale in the heap, or of |row|·scale if sign is 0.

    The heap comes with its smallest entry from another row, as a guess.
    """
    floor = _floor(row, n, sign, scale, r + 1, heap[0])
    for s in range(r):
        heap[s] = floor
    for start in range(0, n, _STRETCH):
        # Most stretches hold nothing new, and counting vectorises where searching would not.
        stretch = range(np.uint64(start), np.uint64(min(start + _STRETCH, n)))  # no wrap-around
        smallest, count = heap[0], 0
        for j in stretch:
            count += abs(row[j]) * scale[j] > smallest
        if count:
            for j in stretch:
                value = (sign * row[j] if sign else abs(row[j])) * scale[j]
                if value > smallest and j != np.uint64(skip):
                    _replace_smallest(heap, r, value)
                    smallest = heap[0]


@kernel
def largest_of_rows(rows: Floats, first: int, sign: int, ones: Floats, largest: Floats) -> None:
    """Fill `largest`, in no order, from rows whose diagonal starts at column `first`."""
    for i in range(len(rows)):
        largest[i, 0] = largest[i - 1, 0] if i else 0.0
        _largest(rows[i], len(ones), first + i, sign, ones, largest.shape[1], largest[i])


@kernel
def fine_dominance(G: Floats, n: int, m: int, sign: int, work: Floats) -> bool:
    """Run the dominance test exactly, from the weights in work[0], so that it can settle ties."""
    weight, image, scale, heap = work[0], work[1], work[2], work[3]
    r, previous = min(m, n) - 1, np.inf
    while True:
        for i in range(n):
            scale[i] = weight[i] / np.sqrt(G[i, i])
        worst = heaviest = gain = norm = 0.0
        for i in range(n):
            _largest(G[i], n, i, sign, scale, r, heap)
            image[i] = 0.0
            for s in range(r):
                image[i] += heap[s] / np.sqrt(G[i, i])
            worst, heaviest = max(worst, image[i] / weight[i]), max(heaviest, image[i])
            gain, norm = gain + image[i] * weight[i], norm + weight[i] ** 2
        excess = worst - 1 + 4 * (r + 4) * EPS
        if not 0 < excess < 0.8 * previous or gain > 1.01 * norm:
            return bool(excess <= 0)
        previous = excess
        for i in range(n):
            weight[i] = (image[i] + weight[i] / m) / heaviest + 1e-14
