import pytest

from cvxspca.base.jit import kernel


@pytest.mark.uncompiled
def test_a_kernel_runs_where_nothing_can_be_cached():
    namespace = {}
    exec("def double(x):\n    return 2 * x", namespace)  # it has no file to put a cache beside
    assert kernel(namespace["double"])(21) == 42
