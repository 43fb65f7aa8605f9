"""Hand a certificate to the checker that works in exact arithmetic."""

from contextlib import suppress
from functools import partial
from importlib.util import find_spec

from cvxspca.base.errors import CertificateError, InputError
from cvxspca.certificates import trivial
from cvxspca.certificates.format import Certificate, as_stored
from cvxspca.certificates.pace import advance
from cvxspca.certificates.sets.claim import SetClaim
from cvxspca.covariance import Covariance

MAX_VARIABLES = 5000  # it holds several p x p matrices


def check_exactly(
    covariance: Covariance, certificate: Certificate | SetClaim
) -> tuple[float | None, float]:
    """Return the value, rounded down, and the bound, rounded up."""
    if find_spec("flint") is None:
        raise InputError("the exact check needs python-flint: pip install 'cvxspca[exact]'")
    if covariance.p > MAX_VARIABLES:
        raise InputError(
            f"the exact check is limited to {MAX_VARIABLES:,} variables, and there are "
            f"{covariance.p:,}"
        )
    from cvxspca.rigorous.check import check
    from cvxspca.rigorous.reading import NotConfirmedError
    from cvxspca.rigorous.sets import check_set

    try:
        if isinstance(certificate, SetClaim):
            return check_set(covariance.dense(), *certificate.as_stored(), advance)
        checking = partial(check, covariance.dense(), *as_stored(certificate), advance)
        if certificate.deflation is None or certificate.kind == trivial.KIND:
            return checking()
        with suppress(NotConfirmedError):
            value, bound = checking()
            if bound <= certificate.bound + 1e-12 * abs(bound):
                return value, bound
        # The search saw the deflated matrix raised by its margin. Where units differ by many
        # orders, that is so far from the exact one that a tree may not fit both.
        return checking(certificate.deflation.apply(covariance).dense())
    except NotConfirmedError as error:
        raise CertificateError(f"the certificate is not confirmed: {error}") from None
