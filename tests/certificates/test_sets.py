"""Both checkers replay the proof for a whole set, and no edit makes it prove too little."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import cvxspca as cs
from cvxspca.certificates.sets import proof
from cvxspca.certificates.sets.problem import SetProblem
from cvxspca.certificates.verify import proven_bound
from cvxspca.rigorous.reading import NotConfirmedError
from cvxspca.rigorous.sets import check_set

S = cs.Covariance(cs.datasets.pitprops())
CASES = {
    "orthogonal": {"n_components": 2, "k": 5, "deflation": "orthogonal"},
    "disjoint": {"n_components": 3, "k": [5, 5, 4], "deflation": "disjoint"},
    "sides": {"n_components": 2, "k": 5, "deflation": "disjoint", "include": [[0], [9]]},
    "signs": {"n_components": 3, "k": 4, "deflation": "disjoint", "nonnegative": True},
    "q": {"n_components": 2, "q": 1, "rho": 1.6, "deflation": "orthogonal", "gap": 0.01},
}


@cache
def solved(case):
    return cs.solve_components(S, **CASES[case])


def with_whole(case, **changes):
    certificate = solved(case).certificate
    return replace(certificate, whole=replace(certificate.whole, **changes))


def bounds(whole):
    """Yield what each checker proves, with no claim to hold it to. A refusal yields nothing."""
    with suppress(cs.CertificateError):
        yield proof.check(S, whole.problem, whole.arrays, proven_bound)
    with suppress(NotConfirmedError, LookupError, ValueError):
        yield check_set(S.dense(), *replace(whole, bound=1e9).as_stored(), lambda *_: None)[1]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("exact", [False, True])
def test_a_saved_set_proves_its_total_bound(case, exact, tmp_path):
    found = solved(case)
    found.certificate.save(tmp_path / "set.npz")
    loaded = cs.Certificate.load(tmp_path / "set.npz")
    assert cs.verify(S, loaded, exact=exact) == pytest.approx(found.total_bound, rel=1e-9)
    assert (loaded.whole.gap, len(loaded)) == (found.gap, len(found))


@pytest.mark.parametrize("case", ["orthogonal", "disjoint", "sides", "signs"])
def test_no_edit_of_the_proof_gives_a_bound_below_a_feasible_set(case):
    whole, rng, refusals = solved(case).certificate.whole, np.random.default_rng(0), 0
    names = [name for name, array in whole.arrays.items() if array.size]
    for name in names * 2 + ["tree", "leaf.factor"] * 8:
        array = whole.arrays[name].copy()
        place = rng.integers(array.size)
        if rng.random() < 0.2:
            array = np.delete(array, place % len(array), axis=0)
        elif array.dtype.kind == "f":
            array.flat[place if rng.random() < 0.5 else slice(None)] *= rng.choice([0, 0.9, 0.999])
        else:
            array.flat[place] = rng.choice([0, array.flat[place] + 1, array.flat[place - 1]])
        proven = list(bounds(replace(whole, arrays={**whole.arrays, name: array})))
        assert min(proven, default=np.inf) >= whole.value, name
        refusals += 2 - len(proven)
    assert refusals > len(names)


@pytest.mark.parametrize("case", ["disjoint", "sides", "signs"])
def test_a_proof_does_not_carry_over_to_a_wider_problem(case):
    whole = solved(case).certificate.whole
    problems, m = whole.problem.problems, len(whole.loadings)
    free = tuple(cs.Problem(13, 0, one.rho) for one in problems)
    roomy = tuple(replace(one, rho=6) for one in problems)
    for wider in (SetProblem(free, False), SetProblem(free, True), SetProblem(roomy, True)):
        sides = [[getattr(one, side) for one in wider.problems] for side in ("include", "exclude")]
        best = cs.solve_components(
            S,
            m,
            [one.k for one in wider.problems],
            deflation=wider.kind,
            include=sides[0],
            exclude=sides[1],
            nonnegative=wider.problems[0].nonnegative,
            gap=0.02,
        )
        assert min(bounds(replace(whole, problem=wider)), default=np.inf) >= best.value


@pytest.mark.parametrize("exact", [False, True])
def test_false_claims_are_refused(exact):
    whole = solved("orthogonal").certificate.whole
    first = solved("orthogonal").certificate[0]
    twice = replace(whole, loadings=whole.loadings[[0, 0]], value=2 * first.value)
    for forged, complaint in [
        (with_whole("orthogonal", bound=0.999 * whole.bound), "proves only"),
        (with_whole("orthogonal", value=1.001 * whole.value), "loadings have"),
        (with_whole("orthogonal", loadings=np.eye(13)[:2], value=2.0), "not made of"),
        (cs.CertificateSet((first, first), twice), "not orthogonal"),
        (
            cs.CertificateSet(
                (first, first), replace(twice, problem=replace(whole.problem, disjoint=True))
            ),
            "disjoint|share",
        ),
    ]:
        with pytest.raises(cs.CertificateError, match=complaint):
            cs.verify(S, forged, exact=exact)
