"""The exceptions that the package raises on purpose."""


class CvxspcaError(Exception):
    """Base of every error that names a cause the caller can mend.

    Examples
    --------
    >>> import cvxspca as cs
    >>> issubclass(cs.InputError, cs.CvxspcaError)
    True
    """


class InputError(CvxspcaError, ValueError):
    """A matrix, file or parameter is not acceptable.

    Examples
    --------
    >>> import cvxspca as cs
    >>> try:
    ...     cs.solve([[1.0]], k=0)
    ... except cs.InputError as error:
    ...     print(error)
    k must be a whole number of at least 1, not 0
    """


class SolverError(CvxspcaError, ValueError):
    """A solver is unknown, unusable, too small for the program, or failed.

    Examples
    --------
    >>> import cvxspca as cs
    >>> try:
    ...     cs.relax([[1.0]], "basic", k=1, solver="nonesuch")
    ... except cs.SolverError:
    ...     print("refused")
    refused
    """


class CertificateError(CvxspcaError, ValueError):
    """A certificate is damaged, belongs to another matrix, or does not prove its claim.

    Examples
    --------
    >>> import cvxspca as cs
    >>> try:
    ...     cs.verify([[2.0]], cs.solve([[1.0]], k=1).certificate)
    ... except cs.CertificateError as error:
    ...     print(error)
    the certificate was made for another matrix of the same size
    """
