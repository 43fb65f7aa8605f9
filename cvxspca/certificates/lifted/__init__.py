"""Check the dual bounds of the relaxations that `threshold` and `lq` do not cover.

Each bound is a formula that holds for any multipliers. docs/certificates/lifted.md derives them.
"""

from functools import partial

from cvxspca.certificates.lifted import l0, permutation, rows, spartrahedron
from cvxspca.certificates.proof import Checker

CHECKERS: dict[str, Checker] = {
    "rows": rows.check,
    "rows_soc": partial(rows.check, minors_only=True),
    "spartrahedron": spartrahedron.check,
    "permutation": permutation.check,
    "l0": l0.check,
}
