"""Run a solver under the monitor.

Neither CVXPY's compilation nor a factorisation can be interrupted. They are brief for a small
program, which is solved in place. A large one goes to another process, which can be ended.
"""

import multiprocessing
import os
import signal
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, wait
from contextlib import closing
from typing import Any

import cvxpy as cp
from cvxpy.lin_ops.lin_utils import ID_COUNTER

from cvxspca.backends import memory
from cvxspca.backends.choice import SolverChoice, cones
from cvxspca.backends.job import Attempt, Job
from cvxspca.backends.options import backend
from cvxspca.base.clock import Monitor, Status
from cvxspca.base.errors import SolverError

# The largest programs solved in place, by their bytes. SCS can stop between iterations, whereas
# the others must be done within about a second, as Clarabel is with a sparse factor.
_IN_PLACE_SPARSE, _IN_PLACE = 120e6, 45e6
_WORKER_SHARE = 0.9  # of the time left, so that the last iterate arrives before the limit
_IDLE_SECONDS = 300  # after which a worker whose caller has died gives up
_attempts: Iterator[Attempt] = iter(())  # in a worker, what is left of its job


def run(
    program: cp.Problem, choice: SolverChoice, tolerances: Sequence[float], monitor: Monitor
) -> Generator[Attempt, None, None]:
    """Solve to each tolerance in turn. An attempt's solution, if any, is put in `program`."""
    solver, has_psd_cone = str(choice.name), bool(memory.psd_sides(program))
    if has_psd_cone and "PSD" not in cones(solver):
        raise SolverError(f"{solver} takes no semidefinite cone; use SCS or CLARABEL, or relax soc")
    has_power_cone = any(isinstance(item, cp.PowCone3D) for item in program.constraints)
    if has_power_cone and "power" not in cones(solver):
        raise SolverError(f"{solver} takes no power cone; use SCS or CLARABEL")
    size = memory.needed(program, solver)
    memory.require_room(size, choice)
    if monitor.stop:
        return
    sparse = backend(solver).first_order or (solver == "CLARABEL" and not has_psd_cone)
    is_brief = size <= (_IN_PLACE_SPARSE if sparse else _IN_PLACE)
    if is_brief or multiprocessing.current_process().daemon:  # a daemon may start no process
        attempts = Job(program, solver, tolerances, choice.options, monitor).attempts()
    else:
        part = monitor.within(_WORKER_SHARE * monitor.remaining)
        job = Job(program, solver, tolerances, choice.options, part)
        attempts = _in_worker(job, memory.allowance(choice), monitor)
    with closing(attempts):
        for attempt in attempts:
            if attempt.stop is Status.INTERRUPTED:
                monitor.interrupt()
            if attempt.solution is not None:
                program.unpack(attempt.solution)
            yield attempt


def _in_worker(job: Job, allowance: float, monitor: Monitor) -> Generator[Attempt, None, None]:
    from joblib.externals.loky import ProcessPoolExecutor

    ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **ignore_ctrl_c)
    worker = None

    def call(*task: Any) -> Any:
        pending = pool.submit(*task)
        while not (wait([pending], timeout=0.05).done or monitor.stop):
            if worker and memory.in_use(worker) > allowance:
                raise memory.too_large(job.solver, "more memory than", allowance)
            monitor.report(f"{job.solver} is solving")
        return pending.result() if pending.done() else None

    try:
        worker = call(_begin, job, ID_COUNTER.count)
        while worker and (attempt := call(_advance)):
            yield attempt
    except BrokenExecutor:
        if not monitor.stop:
            raise SolverError("the solver's process ended early, perhaps out of memory") from None
    finally:
        pool.shutdown(kill_workers=True)


def _begin(job: Job, count: int) -> int:
    global _attempts
    # CVXPY numbers its objects, and new ones must not share a number with those of the job.
    ID_COUNTER.count, _attempts = count, job.attempts()
    return os.getpid()


def _advance() -> Attempt | None:
    return next(_attempts, None)
