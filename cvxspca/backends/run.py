"""Run a solver under the monitor.

Neither CVXPY's compilation nor a factorisation can be interrupted. They are brief for a small
program, which is solved in place. A large one goes to another process, which can be ended.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import Any

import cvxpy as cp
from cvxpy.lin_ops.lin_utils import get_id

from cvxspca.backends import memory
from cvxspca.backends.availability import cones
from cvxspca.backends.job import Job, Step
from cvxspca.backends.options import backend
from cvxspca.base.clock import Monitor, Status
from cvxspca.base.errors import SolverError

# The largest programs solved in place, by their bytes. SCS can stop between iterations, whereas
# the others must be done within about a second, as Clarabel is with a sparse factor.
_IN_PLACE_SPARSE, _IN_PLACE = 120e6, 30e6
_WORKER_SHARE = 0.9  # of the time left, so that the last iterate arrives before the limit


def run(
    program: cp.Problem,
    solver: str,
    tolerances: Sequence[float],
    options: Mapping[str, Any],
    monitor: Monitor,
) -> Generator[Step, None, None]:
    """Solve to each tolerance in turn. A step's solution, if it has one, is put in `program`."""
    has_psd_cone = bool(memory.psd_sides(program))
    if has_psd_cone and "PSD" not in cones(solver):
        raise SolverError(f"{solver} takes no semidefinite cone; use SCS or CLARABEL, or relax soc")
    size = memory.needed(program, solver)
    memory.require_room(size, solver)
    if monitor.stop:
        return
    sparse = backend(solver).first_order or (solver == "CLARABEL" and not has_psd_cone)
    in_place = size <= (_IN_PLACE_SPARSE if sparse else _IN_PLACE)
    deadline = time.time() + monitor.remaining * (1 if in_place else _WORKER_SHARE)
    job = Job(program, solver, tolerances, options, deadline)
    with closing(job.steps(monitor) if in_place else _steps_in_worker(job, monitor)) as steps:
        for step in steps:
            if step.stop is Status.INTERRUPTED:
                monitor.interrupt()
            if step.solution is not None:
                program.unpack(step.solution)
            yield step


def _steps_in_worker(job: Job, monitor: Monitor) -> Generator[Step, None, None]:
    message = pickle.dumps((get_id(), job))
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "cvxspca.backends.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the monitor
    )
    replies = _replies(worker, message)
    with suppress(BrokenPipeError), worker, ThreadPoolExecutor(1) as reader:
        try:
            while True:
                pending = reader.submit(next, replies)
                while not wait([pending], timeout=0.05).done:
                    if monitor.stop:
                        return
                    monitor.report(f"{job.solver} is solving")
                if isinstance(reply := pending.result(), SolverError):
                    raise reply
                if reply is None:
                    return
                yield reply
        finally:
            worker.kill()


def _replies(worker: Any, message: bytes) -> Iterator[Step | SolverError | None]:
    try:
        worker.stdin.write(message)
        worker.stdin.flush()
        while True:
            yield pickle.load(worker.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        yield SolverError("the solver's process ended early, perhaps for lack of memory")
