"""The search, cross-validation and simulation on a local Dask cluster that loses a worker."""

import os
import signal
import threading

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import cvxspca as cs


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def losing_a_worker(client):
    """Run on the cluster, and kill the first worker that is seen at work."""
    client.wait_for_workers(2)
    pids, finished, killed = client.run(os.getpid), threading.Event(), []

    def kill():
        while not killed and not finished.wait(0.002):
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if busy:
                os.kill(pids[busy[0]], signal.SIGTERM)
                killed.append(busy[0])

    def run(work):
        killer = threading.Thread(target=kill)
        killer.start()
        try:
            with joblib.parallel_config(backend="dask"):
                return work()
        finally:
            finished.set()
            killer.join()
            assert killed

    return run


def data(n, p):
    return np.random.default_rng(0).standard_normal((n, p))


def test_search(losing_a_worker, eager_workers):
    S = np.cov(data(140, 70), rowvar=False)
    shared = losing_a_worker(lambda: cs.solve(S, 16, n_jobs=2))
    assert eager_workers
    assert shared.status == "optimal"
    assert np.array_equal(shared.support, cs.solve(S, 16).support)
    assert cs.verify(S, shared.certificate) == pytest.approx(shared.upper_bound)


def test_cross_validation(losing_a_worker):
    X = data(200, 12)
    shared = losing_a_worker(lambda: cs.cross_validate(X, range(1, 6), n_jobs=2))
    assert shared.scores == pytest.approx(cs.cross_validate(X, range(1, 6)).scores)


def test_simulation(losing_a_worker):
    def study(n_jobs):
        return cs.theory.simulate([100, 200], 30, 0, 4, replicates=4, n_jobs=n_jobs)

    pd.testing.assert_frame_equal(losing_a_worker(lambda: study(2)), study(None))


def test_covariance_of_a_dask_array(client):
    X = data(1000, 6) + 1e6
    covariance = cs.Covariance.from_data(da.from_array(X, chunks=(130, 4)))
    assert covariance.dense() == pytest.approx(np.cov(X.T), abs=1e-9)
