"""The fit that a plot is about."""

from typing import Any

from cvxspca.base.errors import InputError
from cvxspca.base.printing import rounded_up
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


def verdict(model: FittedModel) -> str | None:
    """Say what is proven about the whole set, if anything is."""
    if model.whole is None:
        return None
    kind, share = model.settings["deflation"], sum(model.facts["explained_variance_ratio"])
    if model.whole["status"] == "optimal":
        return f"The best {kind} set: {share:.1%} of the variance"
    return f"Within {rounded_up(100 * model.whole['gap'], 2):.2g}% of the best {kind} set"


def titles(model: FittedModel) -> list[str]:
    """Name each component, with the share of the variance that it adds."""
    shares = model.facts["explained_variance_ratio"]
    return [f"{name} ({share:.1%})" for name, share in zip(model.labels, shares, strict=True)]
