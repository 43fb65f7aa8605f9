"""Exported programs, read and solved by other people's code."""

import numpy as np
import pytest
from scipy import sparse

import cvxspca as cs
from tests.lifted.cases import ALL, keywords
from tests.reference import random_matrix

S = random_matrix(2, 5, "correlation") - 0.9 * np.eye(5)  # indefinite, so that l0 has a constant
CASES = [(name, keywords(name, 3, 0.1)) for name in ALL]
CASES += [("perspective", {"k": 2, "include": [4], "exclude": [0]})]


def exported(file, name, stated):
    program = cs.formulate(S, name, **stated)
    program.export(file)
    return program.problem.solve(solver="CLARABEL")


@pytest.mark.parametrize(("name", "stated"), CASES)
@pytest.mark.parametrize(("suffix", "sign"), [(".cbf", 1), (".dat-s", -1)])
def test_copt_solves_the_file(tmp_path, name, stated, suffix, sign):
    coptpy = pytest.importorskip("coptpy")
    expected = exported(file := tmp_path / f"program{suffix}", name, stated)
    model = coptpy.Envr().createModel()
    model.read(str(file))
    model.solve()
    assert sign * model.objval == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "stated"), [case for case in CASES if case[0] != "permutation"])
def test_sdpa_solves_the_file(tmp_path, name, stated):
    sdpap = pytest.importorskip("sdpap")
    expected = exported(file := tmp_path / "program.dat-s", name, stated)
    info = sdpap.solve(*sdpap.importsdpa(str(file)), {"print": "no"})[2]
    # It holds the dual of the file's program as a minimum, which turns the sign back.
    assert info["dualObj"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["perspective", "tightened"])
def test_power_cones_as_mosek_reads_them(tmp_path, name):
    """MOSEK reads without a licence, and what it has read is solved by Clarabel."""
    mosek, cp = pytest.importorskip("mosek"), pytest.importorskip("cvxpy")
    expected = exported(file := tmp_path / "program.cbf", name, {"q": 0.5, "rho": 1.8})
    with mosek.Task() as task:
        task.readdata(str(file))
        x, count = cp.Variable(task.getnumvar()), task.getnumafe()
        i, j, entries = task.getafeftrip()
        rows = sparse.csr_array((entries, (i, j)), (count, x.size)) @ x + task.getafegslice(
            0, count
        )
        constraints = []
        for number in range(task.getnumacc()):
            domain, e = task.getaccdomain(number), rows[list(task.getaccafeidxlist(number))]
            constraints.append(mosek_cone(mosek, cp, task, domain, e))
        assert task.getnumcon() == 0
        assert task.getobjsense() == mosek.objsense.maximize
        problem = cp.Problem(cp.Maximize(np.array(task.getc()) @ x), constraints)
    assert problem.solve(solver="CLARABEL") == pytest.approx(expected, rel=1e-5)


def mosek_cone(mosek, cp, task, domain, e):
    kind, kinds = task.getdomaintype(domain), mosek.domaintype
    if kind == kinds.primal_power_cone:
        a, b = task.getpowerdomainalpha(domain)
        return cp.PowCone3D(e[0], e[1], e[2], a / (a + b))
    if kind == kinds.svec_psd_cone:
        at = np.zeros((5, 5), dtype=int)
        at[np.triu_indices(5)] = at.T[np.triu_indices(5)] = np.arange(15)
        return cp.multiply(e[at], np.where(np.eye(5), 1, 0.5**0.5)) >> 0
    if kind == kinds.quadratic_cone:
        return cp.SOC(e[0], e[1:])
    return {kinds.rzero: e == 0, kinds.rplus: e >= 0}[kind]


def test_what_cannot_be_written_is_refused_and_nothing_is_lost(tmp_path):
    program, file = cs.formulate(S, "perspective", q=0.5, rho=2), tmp_path / "old.dat-s"
    file.write_text("old")
    with pytest.raises(cs.InputError, match=r"no power cone.*\.cbf"):
        program.export(file)
    with pytest.raises(cs.InputError, match=r"must end in \.cbf or \.dat-s"):
        program.export(tmp_path / "program.txt")
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("old.dat-s", "old")]
