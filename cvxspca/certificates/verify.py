"""Check a certificate against a matrix."""

import math
from importlib import import_module

import numpy as np

from cvxspca.base.errors import CertificateError
from cvxspca.certificates.format import Certificate, fingerprint
from cvxspca.certificates.proof import Checker, require
from cvxspca.covariance import MatrixLike, as_covariance
from cvxspca.problem import Problem

# Each module has a table CHECKERS from the kind of proof to its checker.
_MODULES = ("cardinality", "eigenvalue", "threshold", "lq", "lifted")


def checker_for(kind: str) -> Checker:
    """Return the checker of one kind of proof."""
    for name in _MODULES:
        checkers: dict[str, Checker] = import_module(f"cvxspca.certificates.{name}").CHECKERS
        if kind in checkers:
            return checkers[kind]
    raise CertificateError(f"the certificate holds an unknown kind of proof, {kind!r}")


def verify(S: MatrixLike, certificate: Certificate) -> float:
    """Work out the bound that a certificate proves, with NumPy alone.

    Parameters
    ----------
    S : array, DataFrame or Covariance
        The matrix that the certificate was made for, before any deflation.
    certificate : Certificate
        It need not be trusted.

    Returns
    -------
    float
        No feasible vector of ``certificate.problem`` does better.

    Raises
    ------
    CertificateError
        If the certificate is for another matrix, or does not prove its claim.

    Examples
    --------
    >>> import cvxspca as cs
    >>> S = cs.datasets.pitprops()
    >>> round(cs.verify(S, cs.solve(S, k=5).certificate), 4)
    3.4062
    """
    if not isinstance(certificate, Certificate):
        raise CertificateError(
            f"expected a Certificate, not {type(certificate).__name__}: "
            "pass solution.certificate or Certificate.load(path)"
        )
    covariance, problem = as_covariance(S), certificate.problem
    if problem.p != covariance.p:
        raise CertificateError(
            f"the certificate is for {problem.p} variables, but the matrix has {covariance.p}"
        )
    rounding = 1e-11 * covariance.p * covariance.scale
    if not np.abs(fingerprint(covariance) - certificate.fingerprint).max() <= rounding:
        raise CertificateError("the certificate was made for another matrix of the same size")
    if certificate.deflation:
        require(isinstance(problem, Problem), "a deflation does not go with a penalty")
        covariance = certificate.deflation.apply(covariance)
    if isinstance(problem, Problem) and problem.exclude:
        covariance, problem = covariance.restrict(problem.allowed), problem.reduced()
    try:
        with np.errstate(all="ignore"):
            bound = checker_for(certificate.kind)(covariance, problem, certificate.arrays)
    except np.linalg.LinAlgError as error:
        raise CertificateError(f"the certificate is not valid: {error}") from None
    if certificate.deflation:
        bound = certificate.deflation.bound(bound)
    require(math.isfinite(bound), "it proves no finite bound")
    require(
        bound <= certificate.bound + 1e-9 * abs(bound) + rounding,
        f"it claims {certificate.bound:.10g} but proves only {bound:.10g}",
    )
    return float(bound)
