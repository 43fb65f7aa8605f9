"""Sparse PCA with a proof.

Names are imported on first use, so that CVXPY, Numba, scikit-learn and Matplotlib load only when
a call needs them.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "plot", "theory")
_EXPORTS = {
    "api.compare": ("compare",),
    "api.catalogue": ("relaxations", "solvers"),
    "api.relax": ("relax", "formulate", "penalty_path", "RelaxedSolution"),
    "api.solve": ("solve", "path"),
    "certificates.format": ("Certificate",),
    "certificates.verify": ("verify",),
    "components.selection": ("cross_validate", "CrossValidation"),
    "components.several": ("solve_components", "Components"),
    "covariance": ("Covariance",),
    "errors": ("CvxspcaError", "InputError", "SolverError", "CertificateError"),
    "estimators": ("SparsePCA", "SparsePCACV", "bootstrap"),
    "lifted": ("Relaxation", "register_relaxation"),
    "monitor": ("Status",),
    "problem": ("Problem", "PenalisedProblem"),
    "solution": ("Solution", "Path"),
    "tables": ("read_table", "Table"),
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
    return globals()[name]
