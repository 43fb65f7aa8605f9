"""The fit that a plot is about."""

from typing import Any

from cvxspca.base.errors import InputError
from cvxspca.components.model import FittedModel
from cvxspca.components.result import Components


def fitted(subject: Any) -> FittedModel:
    """Return what can be drawn of `Components` or of an estimator, whether fitted or loaded."""
    model = (
        subject.model if isinstance(subject, Components) else getattr(subject, "_model", subject)
    )
    if not isinstance(model, FittedModel):
        raise InputError(f"expected Components or a fitted estimator, not {type(subject).__name__}")
    return model


def titles(model: FittedModel) -> list[str]:
    """Name each component, with the share of the variance that it adds."""
    shares = model.facts["explained_variance_ratio"]
    return [f"{name} ({share:.1%})" for name, share in zip(model.labels, shares, strict=True)]
