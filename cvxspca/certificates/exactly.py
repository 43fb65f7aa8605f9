"""Hand a certificate to the checker that works in exact arithmetic."""

from importlib.util import find_spec

from cvxspca.base.errors import CertificateError, InputError
from cvxspca.certificates.format import Certificate, as_stored
from cvxspca.certificates.pace import advance
from cvxspca.covariance import Covariance

MAX_VARIABLES = 5000  # it holds several p x p matrices


def check_exactly(covariance: Covariance, certificate: Certificate) -> tuple[float | None, float]:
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

    try:
        return check(covariance.dense(), *as_stored(certificate), advance)
    except NotConfirmedError as error:
        raise CertificateError(f"the certificate is not confirmed: {error}") from None
