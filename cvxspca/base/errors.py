"""The exceptions that the package raises on purpose, and the remedies that they offer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Remedy:
    """A keyword that settles a doubt. The value is `...` where the caller must choose it."""

    keyword: str
    value: object = ...

    def __str__(self) -> str:
        return f"`{self.keyword}={'NAME' if self.value is ... else repr(self.value)}`"


class Message(str):
    """Text that keeps its remedies apart, so that the command can show them as flags."""

    parts: tuple[object, ...]

    def __new__(cls, *parts: object) -> Self:
        """Join text, remedies and other messages."""
        message = super().__new__(cls, "".join(map(str, parts)))
        nested = (part.parts if isinstance(part, Message) else (part,) for part in parts)
        message.parts = tuple(part for group in nested for part in group)
        return message

    def spelled(self, spell: Callable[[Remedy], str]) -> str:
        """Return the text with each remedy as `spell` writes it."""
        return "".join(spell(p) if isinstance(p, Remedy) else str(p) for p in self.parts)


class CvxspcaError(Exception):
    """Base of every error that names a cause the caller can mend.

    Attributes
    ----------
    remedies : tuple
        The settings that the message offers, each with a `keyword` and a `value`.

    Examples
    --------
    >>> import cvxspca as cs
    >>> issubclass(cs.InputError, cs.CvxspcaError)
    True
    """

    def __init__(self, *parts: object) -> None:
        self.message = Message(*parts)
        self.remedies = tuple(part for part in self.message.parts if isinstance(part, Remedy))
        super().__init__(self.message)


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
