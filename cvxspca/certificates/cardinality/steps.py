"""The steps in which a proof for q = 0 is written. The search and the checker share only these."""

from typing import Final

BRANCH: Final = 0  # variable; then the subtree with it, then the subtree without it
PEEL: Final = 1  # count, variables: each adds too little to be in a better support
MIXED: Final = 2  # count, variables: with each, the chosen ones need both signs
THRESHOLD: Final = 3  # takes one real: τ from here on
FEW: Final = 4  # leaf: no choice is left
CHOLESKY: Final = 5  # leaf: all that remains is positive definite
DOMINANT: Final = 6  # layer, then one whole-number weight a variable; leaf
DOMINANT_FINE: Final = 7  # layer; takes one real weight a variable; leaf
MIXED_CHOSEN: Final = 8  # leaf: the chosen variables alone need both signs
SPLIT: Final = 9  # takes one real a variable (two if signed) and one share a pair; leaf
RANK_ONE: Final = 10  # takes two reals a variable; leaf

WHOLE_SHARE: Final = 127  # the share that fills its box
TABLE_DEPTH: Final = 256  # how many of the largest squares of a row are summed exactly
MOST_ROUNDS: Final = 24  # of limits on the loadings, before a stage
MAX_CANDIDATES: Final = 2**13  # the most variables in one tree
MAX_SIGNED_INCLUDE: Final = 10  # with non-negative loadings, each subset of them is a search
