"""``cvxspca verify``."""

from argparse import Namespace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from cvxspca.base.errors import CertificateError
from cvxspca.certificates.format import Certificate
from cvxspca.certificates.verify import verify
from cvxspca.cli.outputs import numbered
from cvxspca.cli.report import Report, problem_record
from cvxspca.cli.source import Source


def run(options: Namespace) -> Report:
    """Check each certificate, and state the problem that its bound is about."""
    paths = [path for given in options.certificates for path in _files(given)]
    for path in paths:
        path.open("rb").close()  # a missing file is reported before a long input is read
    source = Source.read(options)
    records = [_checked(path, source) for path in paths]
    blocks = (
        f"{record['file']}: valid\n"
        f"  problem      {record['problem']['description']}\n"
        f"  upper bound  {record['upper_bound']:.10g}"
        for record in records
    )
    return Report(source, "\n".join(blocks), {"certificates": records})


def _files(path: Path) -> list[Path]:
    """Let the name that was given to --certificate stand for the numbered files that it made."""
    if path.exists():
        return [path]
    return list(takewhile(Path.exists, (numbered(path, j) for j in count(1)))) or [path]


def _checked(path: Path, source: Source) -> dict[str, Any]:
    certificate = Certificate.load(path)
    try:
        bound = verify(source.covariance, certificate)
    except CertificateError as error:
        hint = ""
        if str(error).startswith(("the certificate is for", "the certificate was made")):
            hint = "; read the input with the same flags as then, such as --standardize"
        raise CertificateError(f"{path}: {error}{hint}") from None
    problem = problem_record(certificate, source.covariance.names)
    return {"file": str(path), "upper_bound": bound, "problem": problem, "kind": certificate.kind}
