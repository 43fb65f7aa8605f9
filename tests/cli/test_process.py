"""What only a whole process shows: pipes, encodings, signals and imports."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cvxspca as cs
from cvxspca.base.clock import Monitor

COMMAND = [sys.executable, "-m", "cvxspca"]


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    run = subprocess.run([*COMMAND, "relaxations"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (run.returncode, run.stderr) == (141, b"")


def test_what_a_solver_prints_from_c_stays_out_of_the_json():
    script = (
        "import os; from cvxspca.cli import main; from cvxspca.cli.commands import catalogue as c; "
        "run = c.run; c.run = lambda options: os.write(1, b'banner') and run(options); main()"
    )
    command = [sys.executable, "-c", script, "relaxations", "--json"]
    run = subprocess.run(command, capture_output=True, check=True)
    assert json.loads(run.stdout)
    assert run.stderr == b"banner"


def test_an_ascii_terminal_and_the_libraries_that_stay_unloaded(shell):
    Path("S.csv").write_text("höhe,重さ\n2,1\n1,3\n", encoding="utf-8")
    script = (
        "import sys; from cvxspca.cli import main; main(['solve', 'S.csv', '-k', '2']); "
        "assert not {'cvxpy', 'sklearn', 'matplotlib'} & sys.modules.keys()"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (run.returncode, run.stderr) == (0, b"")
    assert rb"h\xf6he, \u91cd\u3055" in run.stdout


@pytest.mark.parametrize(
    "budget", ["solve S.npy -k 25", "solve S.npy -k 25,25", "path S.npy --k-max 25"]
)
def test_ctrl_c_prints_and_saves_the_best_so_far(shell, monkeypatch, budget):
    S = np.cov(np.random.default_rng(0).standard_normal((120, 100)))
    np.save("S.npy", S)
    enter = Monitor.__enter__

    def enter_and_press(monitor):
        enter(monitor)
        signal.raise_signal(signal.SIGINT)
        return monitor

    monkeypatch.setattr(Monitor, "__enter__", enter_and_press)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        record = shell.json(f"{budget} --certificate proof.npz", status=130)
    finally:
        signal.signal(signal.SIGINT, before)
        monkeypatch.setattr(Monitor, "__enter__", enter)
    last = record["components"][-1]
    assert last["status"] == "interrupted"
    assert np.ravel(cs.verify(S, cs.Certificate.load("proof.npz")))[-1] >= last["value"]
