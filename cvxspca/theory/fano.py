"""The proof of the lower bound, in numbers: vectors far apart whose data look alike."""

import math
from itertools import combinations

import numpy as np
from scipy.special import betaln, logsumexp

from cvxspca.base.arrays import Floats
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import real_number, whole_number
from cvxspca.theory import inputs
from cvxspca.theory.losses import loss
from cvxspca.theory.regime import Regime

MAX_SUPPORTS = 50_000


def kl_divergence(first: inputs.VectorLike, second: inputs.VectorLike, regime: Regime) -> float:
    """Return the KL divergence between Gaussian samples whose leading vectors differ.

    For n draws from N(0, (λ1 − λ2) θθ' + λ2 I) it is n / (4σ²) · loss². Lemma 3.1.3 prints twice
    that.

    Parameters
    ----------
    first, second : array of shape (p,)
    regime : Regime
        Gives n, p and the eigenvalues, with lambda2 > 0.

    Returns
    -------
    float

    Examples
    --------
    >>> from cvxspca import theory
    >>> round(theory.kl_divergence([1, 0], [0, 1], theory.Regime(n=8, p=2, q=0, R=1)), 6)
    2.0
    """
    first = inputs.direction("first", first, regime.p)
    return _divergence(loss(first, inputs.direction("second", second, regime.p)), regime)


def _divergence(distance: float, regime: Regime) -> float:
    if regime.sigma_squared == 0:
        raise InputError("Lemma 3.1.3 needs lambda2 > 0")
    return regime.n / (4 * regime.sigma_squared) * distance**2


def fano_bound(separation: float, divergence: float, count: int) -> float:
    """Return Lemma 3.1.1's bound on any estimator's worst mean loss over a finite set.

    It is separation / 2 · (1 − (divergence + log 2) / log count), or 0 if that is negative.

    Parameters
    ----------
    separation : float
        The least loss between two members.
    divergence : float
        The largest KL divergence between two members.
    count : int
        The number of members, at least 2.

    Returns
    -------
    float

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.fano_bound(separation=1, divergence=0, count=4)
    0.25
    """
    return _fano(
        real_number("separation", separation, 0),
        real_number("divergence", divergence, 0),
        math.log(whole_number("count", count, 2)),
    )


def _fano(separation: float, divergence: float, log_count: float) -> float:
    return separation / 2 * max(0.0, 1 - (divergence + math.log(2)) / log_count)


def packing_set(regime: Regime, epsilon: float) -> Floats:
    """Build the set of Lemma 3.1.2: unit vectors in the ball, between ε/√2 and √2 ε apart.

    Each is √(1 − ε²) followed by d entries ε/√d, with d as large as the ball allows. Supports are
    taken in order, and kept if they differ from all earlier ones in more than d/2 positions.

    Parameters
    ----------
    regime : Regime
        Gives p ≥ 5, q and R ≥ 2.
    epsilon : float
        In (0, 1].

    Returns
    -------
    ndarray of shape (count, p)

    Raises
    ------
    InputError
        If there are more than 50,000 supports to try.

    Examples
    --------
    >>> from cvxspca import theory
    >>> theory.packing_set(theory.Regime(n=50, p=5, q=0, R=2), epsilon=0.6)
    array([[0.8, 0.6, 0. , 0. , 0. ],
           [0.8, 0. , 0.6, 0. , 0. ],
           [0.8, 0. , 0. , 0.6, 0. ],
           [0.8, 0. , 0. , 0. , 0.6]])
    """
    epsilon = inputs.positive("epsilon", epsilon, 1)
    p, d = regime.p, _support_size(regime, epsilon)
    if log_choose(p - 1, d) > math.log(MAX_SUPPORTS + 0.5):
        raise InputError(
            f"there are more than {MAX_SUPPORTS:,} ways to choose {d} of {p - 1} positions; "
            "minimax_lower_bound counts the set without building it"
        )
    supports = np.array(list(combinations(range(1, p), d)))
    if _fewest_swaps(d) > 1:
        kept, left = [], supports
        while len(left):
            kept.append(left[0].copy())
            left = left[np.isin(left, left[0], invert=True).sum(axis=1) >= _fewest_swaps(d)]
        supports = np.array(kept)
    inputs.require_room("the packing set", len(supports) * p)
    members = np.zeros((len(supports), p))
    members[:, 0] = math.sqrt(1 - epsilon**2)
    np.put_along_axis(members, supports, epsilon / math.sqrt(d), axis=1)
    return members


def minimax_lower_bound(regime: Regime) -> float:
    """Return a number that every estimator's worst mean loss reaches, on Gaussian data.

    This is Fano's bound for `packing_set`, at the best ε of a fine grid, with the set counted
    rather than built. It has no unknown constant, and does not need Assumption 2.1.

    Parameters
    ----------
    regime : Regime
        With p ≥ 5, R ≥ 2 and lambda2 > 0.

    Returns
    -------
    float

    Examples
    --------
    >>> from cvxspca import theory
    >>> round(theory.minimax_lower_bound(theory.Regime(n=1000, p=100, q=0, R=5)), 4)
    0.0328
    """

    def bound(epsilon: float) -> float:
        d = _support_size(regime, epsilon)

        def distance(swaps: int) -> float:
            drop = epsilon**2 * swaps / d  # 1 − the inner product of two members
            return math.sqrt(2 * drop * (2 - drop))

        divergence = _divergence(distance(d), regime)
        return _fano(distance(_fewest_swaps(d)), divergence, _log_count(regime.p - 1, d))

    smallest = min(0.1, math.sqrt(1 / _divergence(1.0, regime)) / 10)
    return max(map(bound, np.geomspace(smallest, 1, 400).tolist()))


def _support_size(regime: Regime, epsilon: float) -> int:
    if regime.p < 5 or regime.R < 2:
        raise InputError(f"Lemma 3.1.2 needs p >= 5 and R >= 2, not {regime.p} and {regime.R:g}")
    affordable = min(regime.R_bar / epsilon**regime.q, regime.p) ** (2 / (2 - regime.q))
    return math.floor(min((regime.p - 1) / 4, affordable))


def _fewest_swaps(d: int) -> int:
    """Each swap of one position for another adds 2 to a Hamming distance that must pass d/2."""
    return d // 4 + 1


def _log_count(positions: int, d: int) -> float:
    """Bound the log size of the set: each member rules out only the supports that are near it."""
    fewest = _fewest_swaps(d)
    swaps = np.arange(max(0, fewest - 20), fewest, dtype=float)  # each term is 30 times the last
    near = logsumexp(log_choose(d, swaps) + log_choose(positions - d, swaps))
    return float(log_choose(positions, d) - near)


def log_choose(total: int, chosen: int | Floats) -> Floats:
    """Return the logarithm of a binomial coefficient."""
    return np.asarray(-math.log1p(total) - betaln(total + 1.0 - chosen, chosen + 1.0))
