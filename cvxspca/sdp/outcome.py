"""What a solver of a relaxation hands back, before it is stated for the user."""

from dataclasses import dataclass

from cvxspca.base.arrays import Floats, Ints
from cvxspca.base.clock import Status
from cvxspca.certificates.proof import Proof


@dataclass(frozen=True, eq=False)
class LiftedOutcome:
    """A lifted matrix that is `block` on the variables in `active` and zero elsewhere."""

    active: Ints
    block: Floats
    proof: Proof
    stop: Status | None = None
