"""The process that solves a large program: a job comes on standard input, and its steps go out."""

import os
import pickle
import sys
import threading

from cvxspca.base.clock import Monitor
from cvxspca.base.errors import SolverError


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes
    os._exit(0)


def main() -> None:
    """Write each step, then None or the error that ended the job."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a solver's log must not mix with them
    from cvxpy.lin_ops.lin_utils import ID_COUNTER

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    # CVXPY numbers its objects, and new ones must not share a number with those of the job.
    ID_COUNTER.count, job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        for step in job.steps(Monitor()):
            reply(step)
        reply(None)
    except SolverError as error:
        reply(error)


if __name__ == "__main__":
    main()
