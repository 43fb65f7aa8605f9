"""Plots in Matplotlib. Each takes an optional `Axes`, and returns the one that it drew on."""

from cvxspca.plot.canvas import save
from cvxspca.plot.curves import cross_validation, path
from cvxspca.plot.observations import biplot, scores
from cvxspca.plot.relaxations import comparison, lifted
from cvxspca.plot.variables import loadings, stability

__all__ = [
    "biplot",
    "comparison",
    "cross_validation",
    "lifted",
    "loadings",
    "path",
    "save",
    "scores",
    "stability",
]
