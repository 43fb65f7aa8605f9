"""Monte Carlo studies: what the runner adds to the solves, and what a second worker saves."""

from functools import partial
from typing import Any

import cvxspca as cs
from benchmarks.harness import Context, Table, timed
from cvxspca.theory import Regime


def run(context: Context) -> list[Table]:
    """Time studies of tiny, large and hard solves."""
    studies = {
        "tiny": (Regime(n=50, p=20, q=0, R=3), 1000),
        "wide": (Regime(n=100, p=1000, q=0, R=5, lambda1=5), 60),
        "hard": (Regime(n=100, p=100, q=0, R=7), 100),
        "q = 0.5": (Regime(n=200, p=50, q=0.5, R=3, lambda1=4), 30),
    }
    rows = [
        {"study": name} | _measure(regime, max(2, draws // 30) if context.quick else draws)
        for name, (regime, draws) in studies.items()
    ]
    method = (
        "Seconds for a whole study. The plain loop draws the same samples, solves them and works "
        "out the losses, with nothing else. The two workers are joblib's processes, already "
        "started; their table is checked to equal that of one worker."
    )
    return [Table("simulate against a plain loop", method, rows, {})]


def _measure(regime: Regime, draws: int) -> dict[str, Any]:
    study = partial(cs.theory.simulate, **vars(regime), replicates=draws, progress=False)
    for n_jobs in (1, 2):
        study(replicates=4, n_jobs=n_jobs)
    samples = (cs.theory.draw(regime, replicate=i).S for i in range(draws))
    solves = sum(timed(partial(_solve, S, regime), repeats=1)[0] for S in samples)
    loop, _ = timed(partial(_plain_loop, regime, draws), repeats=3)
    one, table = timed(study, repeats=3)
    two, shared = timed(partial(study, n_jobs=2), repeats=3)
    if not table.equals(shared):
        raise AssertionError(f"two workers changed the table for {regime}")
    return {
        "n": regime.n,
        "p": regime.p,
        "draws": draws,
        "solves alone": solves,
        "plain loop": loop,
        "simulate": one,
        "two workers": two,
        "simulate / loop": one / loop,
        "one / two workers": one / two,
    }


def _solve(S: cs.Covariance, regime: Regime) -> cs.Solution:
    return cs.solve(S, q=regime.q, rho=regime.R, progress=False)


def _plain_loop(regime: Regime, draws: int) -> list[float]:
    samples = (cs.theory.draw(regime, replicate=i) for i in range(draws))
    return [cs.theory.loss(_solve(data.S, regime), data.model.theta) for data in samples]
