"""The refusals of a certificate that a caller may want to tell from a faulty proof."""

from cvxspca.base.errors import CertificateError


class OtherMatrixError(CertificateError):
    """The certificate was made for another matrix."""


class UnfinishedCheckError(CertificateError):
    """The check reached its time limit, so the certificate is neither confirmed nor refuted."""
