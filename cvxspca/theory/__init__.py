"""The statistical theory of sparse PCA: models, losses, bounds, tests and Monte Carlo studies.

Equations, lemmas and Theorems 2.1 and 2.2 are numbered as in Vu and Lei, "Minimax rates of
estimation for sparse PCA in high dimensions" (2012). Numbers that start with 16 are those of
Rinaldo's lecture 16, on the Davis–Kahan theorem and the spiked model.
"""

from cvxspca.theory.detection import Detection, detect, detection_threshold
from cvxspca.theory.estimators import diagonal_thresholding, pca
from cvxspca.theory.fano import fano_bound, kl_divergence, minimax_lower_bound, packing_set
from cvxspca.theory.inequalities import (
    Inequality,
    basic_inequality,
    curvature_lemma,
    entrywise_inequality,
    support_inequality,
)
from cvxspca.theory.losses import (
    loss,
    recovers_support,
    sign_distance,
    sin_angle,
    subspace_distance,
)
from cvxspca.theory.models import Model
from cvxspca.theory.perturbation import davis_kahan, yu_wang_samworth
from cvxspca.theory.rates import (
    lower_rate,
    pca_limit,
    pca_rate,
    samples_needed,
    sparse_pca_rate,
    upper_rate,
)
from cvxspca.theory.regime import Assumption, Regime, assumption
from cvxspca.theory.simulation import simulate
from cvxspca.theory.slopes import fit_slopes
from cvxspca.theory.trials import Draw, draw
from cvxspca.theory.vectors import decaying_vector, flat_vector, least_favourable_vector, lq_size

__all__ = [
    "Assumption",
    "Detection",
    "Draw",
    "Inequality",
    "Model",
    "Regime",
    "assumption",
    "basic_inequality",
    "curvature_lemma",
    "davis_kahan",
    "decaying_vector",
    "detect",
    "detection_threshold",
    "diagonal_thresholding",
    "draw",
    "entrywise_inequality",
    "fano_bound",
    "fit_slopes",
    "flat_vector",
    "kl_divergence",
    "least_favourable_vector",
    "loss",
    "lower_rate",
    "lq_size",
    "minimax_lower_bound",
    "packing_set",
    "pca",
    "pca_limit",
    "pca_rate",
    "recovers_support",
    "samples_needed",
    "sign_distance",
    "simulate",
    "sin_angle",
    "sparse_pca_rate",
    "subspace_distance",
    "support_inequality",
    "upper_rate",
    "yu_wang_samworth",
]
