"""The relaxations under test, taken from the table so that a new one is covered at once."""

from itertools import combinations

import numpy as np

import cvxspca as cs

ALL = list(cs.relaxations())
CONSTRAINED = [name for name, form in cs.relaxations().items() if not form.penalty]
SOLVERS = ["SCS", "CLARABEL"]


def keywords(name, k, penalty):
    return {"k": k} if name in CONSTRAINED else {"penalty": penalty}


def best_with_l0_penalty(S, penalty):
    supports = (T for size in range(1, len(S) + 1) for T in combinations(range(len(S)), size))
    return max(np.linalg.eigvalsh(S[np.ix_(T, T)])[-1] - penalty * len(T) for T in supports)
