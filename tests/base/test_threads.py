from threadpoolctl import threadpool_info, threadpool_limits

import cvxspca as cs
from cvxspca.base.threads import one_thread


def counts():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_the_limit_ends_with_the_last_of_overlapping_callers(pitprops):
    cs.solve(pitprops, 5)
    with threadpool_limits(2):
        before, first, second = counts(), one_thread(), one_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        cs.solve(pitprops, 5)
        assert counts() == before
