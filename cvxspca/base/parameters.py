"""Checks on the numbers, names and lists that callers pass."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from cvxspca.base.errors import InputError


def _as_float(value: object) -> float:
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan


def _shown(value: object) -> str:
    return str(value) if isinstance(value, Real) else repr(value)


def whole_number(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` as an int, or say why it is not a whole number from `minimum` up."""
    number = _as_float(value)
    if not (number >= minimum and number.is_integer()):
        raise InputError(
            f"{name} must be a whole number of at least {minimum}, not {_shown(value)}"
        )
    return int(number)


def real_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    """Return `value` as a float, or say why it is not a finite number in [low, high]."""
    number = _as_float(value)
    if not (low <= number <= high and math.isfinite(number)):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number {span}, not {_shown(value)}")
    return number


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among the choices, or else list them."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def one_or_more(name: str, given: Any) -> list[Any]:
    """Return a list of at least one item, from one item or from an iterable of them."""
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
    if not items:
        raise InputError(f"{name} is an empty list")
    return items


def require_n_jobs(n_jobs: object) -> None:
    """Refuse what is no count of workers for joblib."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
