from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

import cvxspca as cs
from cvxspca.base.threads import one_thread


def counts():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def set_limit(limits):
    """Set it for good, and leave no thread in control of it, as at the start of a process."""
    threadpool_limits(limits)
    with threadpool_limits(limits):
        pass


def test_overlapping_threads_leave_the_limit_as_it_was(pitprops):
    cs.solve(pitprops, 5)
    original = threadpool_info()
    set_limit(2)
    before, first, second = counts(), one_thread(), one_thread()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        during = counts()
        one.submit(first.__exit__, None, None, None).result()
        other.submit(second.__exit__, None, None, None).result()
    after = counts()
    set_limit(original)
    assert (during, after) == ({1}, before)
