"""Certificates that release 0.1.0 made from data verify against the same data."""

from pathlib import Path

import numpy as np
import pytest

import cvxspca as cs


def covariance(case):
    X = np.sin(np.arange(180.0) ** 2).reshape(30, 6)
    if case == "rounding":
        X[:, 2] = 1 + np.arange(30) % 3 * 2.0**-52
    else:
        X[(np.arange(180) ** 2 % 11 > 4).reshape(30, 6)] = np.nan
    return cs.Covariance.from_data(X, standardize=True, missing="pairwise")


@pytest.mark.parametrize("case", ["rounding", "pairwise"])
def test_the_certificate_verifies(case):
    certificate = cs.Certificate.load(Path(__file__).parent / "released" / f"{case}.npz")
    assert cs.verify(covariance(case), certificate) == pytest.approx(certificate.bound)
