"""``cvxspca relax``."""

from argparse import Namespace

import numpy as np

from cvxspca.api.relax import relax
from cvxspca.base.printing import aligned
from cvxspca.cli import keywords
from cvxspca.cli.outputs import Outputs, loadings_table
from cvxspca.cli.report import Report, named_loadings, solution_record, was_interrupted
from cvxspca.cli.source import Source
from cvxspca.components.model import component_labels


def run(options: Namespace) -> Report:
    """Solve one relaxation, and report its bound and its rounding."""
    outputs = Outputs(options)
    source = Source.read(options)
    relaxed = relax(
        source.covariance,
        options.relaxation,
        options.k,
        q=options.q,
        rho=options.rho,
        penalty=options.penalty,
        n_components=options.components,
        **keywords.sides(options),
        **keywords.effort(options),
    )
    names, W = relaxed.names, relaxed.components
    labels = component_labels(len(W))
    outputs.table("output", lambda: loadings_table(names, labels, W))
    outputs.certificates([relaxed])
    outputs.plot("plot", "lifted", relaxed)
    facts = ("relaxation", "solver", "rounded_value", "lifted_value", "converged", "rank")
    # The figures of a Fantope are about the whole subspace, so each of its rows has the same.
    shared = solution_record(relaxed)
    components = [shared | {"loadings": named_loadings(b, names)} for b in W]
    record = {name: getattr(relaxed, name) for name in facts} | {"components": components}
    body = str(relaxed)
    if len(W) > 1:
        rows = [
            {"variable": names[j]}
            | {label: x or None for label, x in zip(labels, W[:, j], strict=True)}
            for j in np.flatnonzero(W.any(axis=0))
        ]
        formats = {"variable": ""} | dict.fromkeys(labels, ".4f")
        lines = [{"label": label, "text": text} for label, text in relaxed.facts()]
        head = aligned(lines, {"label": "", "text": ""}, header=False)
        body = f"{head}\n\n{aligned(rows, formats)}"
    return Report(source, body, record, outputs.write(), was_interrupted([relaxed]))
