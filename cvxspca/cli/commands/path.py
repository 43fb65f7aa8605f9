"""``cvxspca path``."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

from cvxspca.api.solve import path
from cvxspca.base.errors import InputError
from cvxspca.base.parameters import whole_number
from cvxspca.base.printing import aligned, listed, rounded_up
from cvxspca.cli import keywords
from cvxspca.cli.outputs import Outputs, loadings_table
from cvxspca.cli.report import Report, as_columns, solution_record, was_interrupted
from cvxspca.cli.source import Source
from cvxspca.covariance import Covariance
from cvxspca.solution import Path, Solution

_FORMATS = {"value": "#.7g", "upper_bound": "#.7g", "gap": ".2g", "status": "", "variables": ""}


def run(options: Namespace) -> Report:
    """Print one row a step of the path."""
    parameter = _parameter(options)
    outputs = Outputs(options)
    source = Source.read(options)
    if parameter == "k":
        whole_number("--k-max", options.k_max)
    steps = _solve(source.covariance, options)
    sizes = [{parameter: getattr(step.problem, parameter)} for step in steps]
    pairs = list(zip(sizes, steps, strict=True))
    labels = [f"{parameter}={size[parameter]}" for size in sizes]
    loadings = [step.loadings for step in steps]
    whole = [size | _figures(step, step.upper_bound, ", ".join) for size, step in pairs]
    outputs.table("output", lambda: as_columns(whole))
    outputs.table("loadings", lambda: loadings_table(source.covariance.names, labels, loadings))
    outputs.certificates(steps)
    outputs.plot("plot", "path", steps)
    short = [size | _figures(step, rounded_up(step.upper_bound), listed) for size, step in pairs]
    body = aligned(short, {parameter: "g"} | _FORMATS)
    record = {"components": [size | solution_record(step) for size, step in pairs]}
    return Report(source, body, record, outputs.write(), was_interrupted(steps))


def _parameter(options: Namespace) -> str:
    """Return what changes along the path."""
    budgets = {"k": options.k_max, "rho": options.rho, "penalty": options.penalty}
    given = [name for name, budget in budgets.items() if budget is not None]
    if len(given) != 1 or (options.q is None if given == ["rho"] else options.q):
        raise InputError("give one of --k-max, -q with --rho, or --penalty")
    if options.penalty and any(keywords.sides(options).values()):
        raise InputError("--include, --exclude and --nonnegative do not go with --penalty")
    return given[0]


def _solve(covariance: Covariance, options: Namespace) -> Path:
    effort = keywords.effort(options)
    if options.penalty:
        from cvxspca.api.relax import penalty_path

        return penalty_path(covariance, options.penalty, **effort)
    budget = {"k_max": options.k_max, "q": options.q, "rhos": options.rho}
    return path(covariance, **budget, **keywords.sides(options), **effort, n_jobs=options.jobs)


def _figures(step: Solution, bound: float, join: Callable[[Sequence[str]], str]) -> dict[str, Any]:
    figures = {"value": step.value, "upper_bound": bound, "gap": step.gap}
    return figures | {"status": str(step.status), "variables": join(step.selected)}
