"""No edit of a proof, and no other matrix, may yield a bound below the optimum."""

from dataclasses import replace

import numpy as np
import pytest

import cvxspca as cs
from cvxspca.certificates.cardinality import steps as step
from cvxspca.certificates.format import fingerprint
from tests.certificates.forgery import unclaimed
from tests.reference import KINDS, brute_force, random_matrix


def is_rejected(S, certificate, optimum):
    try:
        bound = cs.verify(S, certificate)
    except cs.CertificateError:
        return True
    assert bound >= optimum - 1e-14 * np.abs(S).max()
    return False


def edited(arrays, rng):
    name = rng.choice([name for name, array in arrays.items() if array.size])
    array = arrays[name].copy()
    flat, at = array.reshape(-1), rng.integers(array.size)
    action = rng.integers(5)
    if action == 0 and array.ndim == 1:
        array = np.delete(array, slice(at, at + rng.integers(1, 4)))
    elif action == 1:
        flat[at] = flat[rng.integers(array.size)]
    elif name == "reals":
        flat[at] *= rng.choice([0, -1, 0.5, 0.999, 1e-200, 1e200, np.nan])
    else:
        flat[at] = rng.integers(12)
    return {**arrays, name: array}


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_edits_never_give_a_low_bound(kind, nonnegative, every_test):
    rng = np.random.default_rng(0)
    S = random_matrix(3, 11, kind)
    certificate = cs.solve(S, 4, nonnegative=nonnegative).certificate
    optimum = brute_force(S, 4, nonnegative=nonnegative)
    arrays = dict(certificate.arrays)
    assert not is_rejected(S, unclaimed(certificate, S), optimum)
    if not arrays["reals"].size:
        return
    # With the thresholds just below the optimum, any proof that passes is a false one.
    thresholds = np.isclose(arrays["reals"], certificate.bound, rtol=1e-9, atol=0)
    lowered = {
        **arrays,
        "reals": np.where(thresholds, optimum - 1e-7 * abs(optimum), arrays["reals"]),
    }
    outcomes = [
        is_rejected(S, unclaimed(certificate, S, arrays=edited(start, rng)), optimum)
        for start in (arrays, lowered)
        for _ in range(60)
    ]
    assert any(outcomes)


@pytest.mark.parametrize("kind", KINDS)
def test_other_matrices_and_problems_never_give_a_low_bound(kind, every_test):
    rng = np.random.default_rng(1)
    S = random_matrix(5, 10, kind)
    sides = [{}, {"nonnegative": True}, {"include": (2,)}, {"include": (2,), "nonnegative": True}]
    for side in sides:
        certificate = cs.solve(S, 4, **side).certificate
        assert not is_rejected(S, unclaimed(certificate, S), brute_force(S, 4, **side))
        for size in 10.0 ** rng.uniform(-6, 0, 8):
            other = S + size * np.abs(S).max() * random_matrix(rng.integers(999), 10, "indefinite")
            is_rejected(other, unclaimed(certificate, other), brute_force(other, 4, **side))
        for k in (3, 4, 5):
            for stated in sides:
                claim = unclaimed(certificate, S, problem=cs.Problem(10, 0, k, **stated))
                rejected = is_rejected(S, claim, brute_force(S, k, **stated))
                assert not (rejected and k == 4 and stated == side)


def one_leaf(S, k, steps, reals=(), shares=(), tau=1.5, nonnegative=False):
    arrays = {
        "stages": np.array([[k, len(S)]]),
        "candidates": np.arange(len(S)),
        "steps": np.array(steps, np.uint16),
        "reals": np.array([tau, *reals]),
        "shares": np.array(shares, np.int8),
    }
    problem = cs.Problem(len(S), 0, k, nonnegative=nonnegative)
    return cs.Certificate(problem, "cardinality", arrays, np.inf, fingerprint(cs.Covariance(S)))


FALSE_LEAVES = [
    {"steps": [step.FEW]},
    {"steps": [step.CHOLESKY]},
    {"steps": [step.DOMINANT, 0, 0, 0, 0]},
    {"steps": [step.DOMINANT, 1, 1, 1, 1]},
    {"steps": [step.DOMINANT_FINE, 0], "reals": [5e-324] * 3},
    {"steps": [step.DOMINANT_FINE, 0], "reals": [1e308] * 3},
    {"steps": [step.PEEL, 2, 0, 1, step.FEW]},
    {"steps": [step.MIXED, 2, 0, 1, step.FEW], "nonnegative": True},
    {"steps": [step.MIXED_CHOSEN], "nonnegative": True},
    {"steps": [step.BRANCH, 0, step.MIXED, 2, 1, 2, step.FEW, step.FEW], "nonnegative": True},
    {"steps": [step.SPLIT], "reals": [0.1] * 3, "shares": [127] * 3},
    {"steps": [step.SPLIT], "reals": [1.0] * 3, "shares": [127] * 3},
    {
        "steps": [step.SPLIT],
        "reals": [0, 0, 0, 1, 1, -1],
        "shares": [-127] * 3,
        "nonnegative": True,
    },
    {"steps": [step.RANK_ONE], "reals": [1, 1, 1, 0.1, 0.1, 0.1]},
    {"steps": [step.RANK_ONE], "reals": [1, 1, 1, -1, -1, -1]},
    {"steps": [step.BRANCH, 0, step.FEW]},
    {"steps": [99]},
]


@pytest.mark.parametrize("leaf", FALSE_LEAVES)
def test_each_step_refuses_a_false_claim(leaf):
    S = np.ones((3, 3))  # the optimum for k = 2 is 2, and the claim is 1.5
    with pytest.raises(cs.CertificateError):
        cs.verify(S, one_leaf(S, 2, **leaf))


def test_a_proof_written_by_hand_is_accepted():
    S = np.array([[1, 0.5, 0.1], [0.5, 1, 0.1], [0.1, 0.1, 1]])
    certificate = one_leaf(S, 2, [step.DOMINANT, 0, 1, 1, 1], tau=1.5001)
    assert cs.verify(S, certificate) == pytest.approx(1.5001)


def test_a_proof_for_counts_says_nothing_of_other_problems(pitprops):
    certificate = cs.solve(pitprops, 3).certificate
    for problem in (cs.Problem(13, 0.5, 3), cs.PenalisedProblem(13, "l0", 0.1)):
        with pytest.raises(cs.CertificateError, match="q = 0 only"):
            cs.verify(pitprops, replace(certificate, problem=problem))
