"""Several components: the estimator beside scikit-learn and abess, and the deflations."""

import importlib.util
import statistics
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from sklearn import datasets, decomposition
from sklearn.preprocessing import scale

import cvxspca as cs
from benchmarks.harness import Context, Floats, Table, factor_data, timed

COMPONENTS = 3
_MEASURES = {
    "adjusted": "peer's adjusted",
    "span": "peer's span",
    "span, generalized": "peer's span",
}
FROM_FOLDER = ("spambase", "communities", "eisen2", "stocks", "colon", "lymphoma")


def run(context: Context) -> list[Table]:
    """Measure each table."""
    cs.SparsePCA(COMPONENTS).fit(factor_data(50, 200))  # loads the compiled code
    return [_peers(context), _genes(context), _deflations(context), _scaling(context)]


def _data_sets(context: Context) -> Iterator[tuple[str, Floats]]:
    yield "wine", scale(datasets.load_wine().data)
    if context.quick:
        return
    yield "diabetes", scale(datasets.load_diabetes().data)
    yield "breast cancer", scale(datasets.load_breast_cancer().data)
    digits = datasets.load_digits().data
    yield "digits", digits - digits.mean(axis=0)
    yield "digits, transposed", scale(digits.T)
    matrices = context.matrices() if context.data else {}
    for name in filter(matrices.__contains__, FROM_FOLDER):
        yield name, _rows_with_covariance(matrices[name])


def _rows_with_covariance(S: Floats) -> Floats:
    """Return centred rows, one more than the rank of S, whose covariance is S in some unit."""
    values, vectors = np.linalg.eigh(S / S.diagonal().mean())
    kept = values > 1e-7 * values[-1]
    noise = np.random.default_rng(0).standard_normal((kept.sum() + 1, kept.sum()))
    rotation = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return rotation @ (vectors[:, kept] * np.sqrt(values[kept] * kept.sum())).T


def _share(X: Floats, W: Floats) -> float:
    return float(((X @ np.linalg.pinv(W) @ W) ** 2).sum() / (X**2).sum())


def _adjusted(X: Floats, W: Floats) -> float:
    """Return the adjusted share of unit loadings, with the strongest scores taken first."""
    scores = X @ (W / np.linalg.norm(W, axis=1, keepdims=True)).T
    triangle = linalg.qr(scores, mode="economic", pivoting=True)[1]
    return float((triangle.diagonal() ** 2).sum() / (X**2).sum())


def _scikit_learn(X: Floats, alpha: float) -> Floats:
    with warnings.catch_warnings(action="ignore"):
        return decomposition.SparsePCA(COMPONENTS, alpha=alpha, random_state=0).fit(X).components_


def _tuned_penalty(X: Floats, k: int) -> float:
    """Bisect for about k non-zeros a component, with no component empty."""
    low, high, tried = 0.0, float(np.linalg.norm(X, axis=0).max()), {}
    for _ in range(8):
        alpha = (low + high) / 2
        counts = np.count_nonzero(_scikit_learn(X, alpha), axis=1)
        tried[alpha] = (not counts.all(), abs(counts.mean() - k))
        low, high = (alpha, high) if counts.all() and counts.mean() > k else (low, alpha)
    return min(tried, key=tried.get)


def _abess(X: Floats, k: int) -> Floats:
    from abess.decomposition import SparsePCA

    sizes = np.zeros((k, COMPONENTS))  # a 1 in row s − 1 asks for s variables
    sizes[-1] = 1
    # With fewer rows than columns abess returns all ones. Zero rows only rescale the covariance.
    padded = np.pad(X, ((0, max(0, X.shape[1] - len(X))), (0, 0)))
    return SparsePCA(support_size=sizes).fit(padded, number=COMPONENTS).coef_.T


def _against(name: str, X: Floats, peer: str, fit: Callable[[], Floats]) -> dict[str, Any]:
    theirs, W = timed(fit)
    ks = np.count_nonzero(W, axis=1).tolist()
    ours, model = timed(lambda: cs.SparsePCA(COMPONENTS, ks, time_limit=10).fit(X))
    widest = cs.SparsePCA(COMPONENTS, ks, deflation="generalized", time_limit=2).fit(X)
    return {
        "data": name,
        "n x p": f"{len(X)} x {X.shape[1]}",
        "peer": peer,
        "non-zeros": ", ".join(map(str, ks)),
        "peer's adjusted": f"{_adjusted(X, W):.4f}",
        "adjusted": f"{_adjusted(X, model.components_):.4f}",
        "peer's span": f"{_share(X, W):.4f}",
        "span": f"{_share(X, model.components_):.4f}",
        "span, generalized": f"{_share(X, widest.components_):.4f}",
        "proven": f"{sum(each.status == 'optimal' for each in model.solutions_)} of {COMPONENTS}",
        "peer's time": theirs,
        "time": ours,
        "ratio": theirs / ours,
    }


def _peers(context: Context) -> Table:
    rows = []
    for name, X in _data_sets(context):
        k = min(10, X.shape[1] // 3)
        penalised = partial(_scikit_learn, X, _tuned_penalty(X, k))
        rows.append(_against(name, X, "scikit-learn", penalised))
        if importlib.util.find_spec("abess"):
            rows.append(_against(name, X, "abess", partial(_abess, X, k)))
    ratios = {
        f"SparsePCA against {peer}, geometric mean": statistics.geometric_mean(
            row["ratio"] for row in rows if row["peer"] == peer
        )
        for peer in dict.fromkeys(row["peer"] for row in rows)
    }
    sizes = {row["data"]: int(row["n x p"].split()[-1]) for row in rows}
    if wide := [
        row["ratio"] for row in rows if row["peer"] == "abess" and sizes[row["data"]] >= 50
    ]:
        ratios["SparsePCA against abess from 50 variables up"] = statistics.geometric_mean(wide)
    wins = [
        f"{ours} in {sum(float(row[ours]) >= float(row[theirs]) for row in rows)}"
        for ours, theirs in _MEASURES.items()
    ]
    method = (
        "Three components, each with as many non-zeros as the peer's. Adjusted is the share of "
        "variance that the scores explain with their overlap counted once, and span is the share "
        "in the span of the loadings. The time is that of the default deflation. The tuning of "
        "scikit-learn's penalty is not timed. A matrix from the data folder becomes rows that have "
        "it as their covariance. abess gets zero rows added to wide data, which it cannot take "
        f"otherwise. Only cvxspca makes proofs. Of {len(rows)} rows, cvxspca matches or beats the "
        f"peer as follows: {'; '.join(wins)}."
    )
    return Table("Against other estimators", method, rows, ratios)


def _seconds(estimator: str, options: dict[str, Any], X: Floats) -> tuple[float, int]:
    """Time a fit of five components to correlations, and count those that it proves."""
    cs.SparsePCA(2, k=3).fit(factor_data(50, 300))  # loads the compiled code
    model = getattr(cs, estimator)(5, standardize=True, **options)
    with warnings.catch_warnings(action="ignore"):
        seconds = timed(partial(model.fit, X))[0]
    return seconds, sum(each.status == "optimal" for each in model.solutions_)


def _genes(context: Context) -> Table:
    genes = context.genes()
    X = factor_data(64, 60 if context.quick else 2000) if genes is None else genes
    varied = X[:, np.argsort(-X.var(axis=0))[:200]]
    fits = {"SparsePCACV(5, ks=[10])": ("SparsePCACV", {"ks": [10]}, varied)}
    if not context.quick:
        fits["SparsePCA(5, k=30)"] = ("SparsePCA", {"k": 30}, X)
    rows, ratios = [], {}
    for label, fit in fits.items():
        seconds, proven = _seconds(*fit)
        shape = " x ".join(map(str, fit[2].shape))
        rows.append({"call": label, "n x p": shape, "proven": f"{proven} of 5", "time": seconds})
        before = context.released(_seconds, *fit) if fit[2] is varied else None
        rows[-1]["time of 0.1.0"] = before[0] if before else "not run"
        if before:
            ratios["Cross-validation against release 0.1.0"] = before[0] / seconds
    source = "Five sparse factors in noise" if genes is None else "The NCI60 genes"
    method = f"{source}, standardised. Cross-validation takes the 200 columns of most variance."
    return Table("Five components of genes", method, rows, ratios)


def _deflations(context: Context) -> Table:
    from cvxspca.components.plan import METHODS

    variants = {name: {"deflation": name} for name in METHODS}
    variants["schur, not refined"] = {"refine": False}
    rows = []
    for name, S in context.matrices().items():
        row: dict[str, Any] = {"matrix": name}
        for label, options in variants.items():
            components = cs.solve_components(S, COMPONENTS, 4, time_limit=2, **options)
            shares = components.adjusted_variance_ratio, components.explained_variance_ratio
            row[label] = " / ".join(f"{share.sum():.4f}" for share in shares)
        rows.append(row | {"bound": f"{components.total_bound / components.total_variance:.5f}"})
    method = (
        "The adjusted share of variance, and then the share in the span, of three components of "
        "four variables. The default is schur. The bound is on the span of any such set."
    )
    return Table("Deflations", method, rows, {})


def _peak_megabytes(call: Callable[[], object]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _scaling(context: Context) -> Table:
    shapes = [(300, 30)] if context.quick else [(200_000, 100), (500, 500), (60, 10_000)]
    rows = []
    for n, p in shapes:
        X = factor_data(n, p)
        calls = {
            "SparsePCA(3, k=5)": partial(cs.SparsePCA(3, k=5).fit, X),
            "SparsePCACV()": partial(cs.SparsePCACV().fit, X),
            "bootstrap, 10 resamples": partial(cs.bootstrap, cs.SparsePCA(3, k=5).fit(X), X, 10),
        }
        if p < n:
            calls["numpy.cov"] = partial(np.cov, X, rowvar=False)
        rows += [
            {"n x p": f"{n} x {p}", "call": label, "time": timed(call, 3)[0]}
            | {"peak MB": _peak_megabytes(call), "data MB": X.nbytes / 1e6}
            for label, call in calls.items()
        ]
    method = "Five sparse factors in noise. The peak is what NumPy allocates besides the data."
    return Table("Tall and wide data", method, rows, {})
