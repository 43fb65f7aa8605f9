"""How far eigenvectors move when their matrix does."""

import math
from dataclasses import dataclass

import numpy as np

from cvxspca.base.arrays import EPS, Floats
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.covariance import MatrixLike, as_covariance
from cvxspca.theory.inequalities import Inequality
from cvxspca.theory.losses import subspace_distance


@dataclass(frozen=True)
class _Spectrum:
    """Eigenvalues r to s of a matrix, counted from the largest, and their neighbours."""

    matrix: Floats
    vectors: Floats
    above: float
    highest: float
    lowest: float
    below: float


def _spectra(Sigma: MatrixLike, S: MatrixLike, r: int, s: int | None) -> list[_Spectrum]:
    matrices = as_covariance(Sigma).dense(), as_covariance(S).dense()
    p, other = map(len, matrices)
    if p != other:
        raise InputError(f"Sigma has {p} variables, but S has {other}")
    r = whole_number("r", r)
    s = r if s is None else whole_number("s", s)
    if not r <= s <= p:
        raise InputError(f"the theorem needs 1 <= r <= s <= p, not r = {r}, s = {s}, p = {p}")
    spectra = []
    for matrix in matrices:
        values, vectors = np.linalg.eigh(-matrix)
        padded = [math.inf, *(-values).tolist(), -math.inf]
        ends = (padded[j] for j in (r - 1, r, s, s + 1))
        spectra.append(_Spectrum(matrix, vectors[:, r - 1 : s], *ends))
    return spectra


def _sin_theta(true: _Spectrum, seen: _Spectrum, size: float, gap: float, name: str) -> Inequality:
    if gap <= 8 * len(true.matrix) * EPS * np.abs(true.matrix).max():
        raise InputError(f"the theorem needs {name} > 0, but it is {gap:.3g}")
    return Inequality(subspace_distance(seen.vectors, true.vectors) / math.sqrt(2), size / gap)


def davis_kahan(Sigma: MatrixLike, S: MatrixLike, r: int = 1, s: int | None = None) -> Inequality:
    """Evaluate the Davis–Kahan theorem: ‖sin Θ‖_F ≤ ‖S − Σ‖_F / δ.

    Θ holds the angles between the spans of eigenvectors r to s of Σ and of S. The gap δ mixes
    their eigenvalues λ and λ̂: it is min(λ̂_(r−1) − λ_r, λ_s − λ̂_(s+1)).

    Parameters
    ----------
    Sigma, S : array, DataFrame or Covariance
        A symmetric matrix, and its estimate.
    r, s : int
        Counted from 1, the largest eigenvalue. By default s = r.

    Returns
    -------
    Inequality
        The true ‖sin Θ‖_F on the left, the bound on the right.

    Raises
    ------
    InputError
        If δ is not positive.

    Examples
    --------
    >>> from cvxspca import theory
    >>> theorem = theory.davis_kahan([[2, 0], [0, 1]], [[2, 0.1], [0.1, 1]])
    >>> round(theorem.left, 4), round(theorem.right, 4)
    (0.0985, 0.14)
    """
    true, seen = _spectra(Sigma, S, r, s)
    delta = min(seen.above - true.highest, true.lowest - seen.below)
    size = float(np.linalg.norm(seen.matrix - true.matrix))
    return _sin_theta(true, seen, size, delta, "delta, the gap to the other eigenvalues of S,")


def yu_wang_samworth(
    Sigma: MatrixLike, S: MatrixLike, r: int = 1, s: int | None = None
) -> Inequality:
    """Evaluate the variant of `davis_kahan` whose gap depends on Σ alone.

    ‖sin Θ‖_F ≤ 2 min(√d ‖S − Σ‖₂, ‖S − Σ‖_F) / min(λ_(r−1) − λ_r, λ_s − λ_(s+1)), for
    d = s − r + 1 eigenvectors. After the best rotation, the eigenvectors themselves are within √2
    times that bound.

    Parameters
    ----------
    Sigma, S, r, s
        As for `davis_kahan`.

    Returns
    -------
    Inequality

    Raises
    ------
    InputError
        If the gap is not positive.

    Examples
    --------
    >>> from cvxspca import theory
    >>> theorem = theory.yu_wang_samworth([[2, 0], [0, 1]], [[2, 0.1], [0.1, 1]])
    >>> round(theorem.left, 4), round(theorem.right, 4)
    (0.0985, 0.2)
    """
    true, seen = _spectra(Sigma, S, r, s)
    gap = min(true.above - true.highest, true.lowest - true.below)
    noise = np.linalg.eigvalsh(seen.matrix - true.matrix)
    d = true.vectors.shape[1]
    size = 2 * min(math.sqrt(d) * float(np.abs(noise).max()), float(np.linalg.norm(noise)))
    return _sin_theta(true, seen, size, gap, "the eigengap of Sigma")
