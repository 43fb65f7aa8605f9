"""The scikit-learn estimators, and a bootstrap for them."""

from cvxspca.estimators.sparse_pca import SparsePCA
from cvxspca.estimators.sparse_pca_cv import SparsePCACV
from cvxspca.estimators.stability import bootstrap

__all__ = ["SparsePCA", "SparsePCACV", "bootstrap"]
