"""``cvxspca verify`` on single files, and on the numbered files of release 0.1.0."""

import os
import re
from dataclasses import replace

import pytest

import cvxspca as cs


@pytest.fixture
def numbered(shell, pitprops):
    for j, each in enumerate(cs.solve_components(pitprops, 3, 4), 1):
        replace(each.certificate, loadings=None, value=None).save(f"q-{j}.npz")


@pytest.mark.usefixtures("numbered")
def test_numbered_files_go_by_their_common_name(shell):
    checked = shell.json("verify pitprops q.npz")["certificates"]
    assert [(c["file"], c["value"]) for c in checked] == [(f"q-{j}.npz", None) for j in (1, 2, 3)]
    assert "not checked" in shell.text("verify pitprops q-2.npz")


@pytest.mark.usefixtures("numbered")
@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_numbered_set_with_a_file_missing(shell, number):
    os.remove(f"q-{number}.npz")
    assert f"lacks its file q-{number}.npz" in shell.refusal("verify pitprops q.npz")


@pytest.mark.usefixtures("numbered")
def test_a_stale_file_beside_newer_numbered_ones(shell):
    os.utime("q-1.npz", (2000, 2000))
    shell.text("solve pitprops -k 3 --certificate q.npz")
    assert len(shell.json("verify pitprops q.npz")["certificates"]) == 1
    os.utime("q.npz", (1000, 1000))
    assert "q-1.npz is newer" in shell.refusal("verify pitprops q.npz")
    assert len(shell.json("verify pitprops q.npz q-1.npz")["certificates"]) == 2


def test_the_time_limit_is_named_as_a_flag(shell):
    shell.text("solve pitprops -k 3 --certificate q.npz")
    assert "--time-limit" in shell.refusal("verify pitprops q.npz --time-limit 0")


@pytest.mark.parametrize("flag", ["", "--exact"])
def test_it_prints_the_value_the_bound_and_the_gap(shell, flag):
    solved = shell.json("solve pitprops -k 5,3 --certificate q.npz")["components"]
    checked = shell.json(f"verify pitprops q.npz {flag}")["certificates"]
    for claim, found in zip(solved, checked, strict=True):
        assert found["loadings"] == claim["loadings"]
        for key in ("value", "upper_bound", "gap"):
            assert found[key] == pytest.approx(claim[key], abs=1e-10)
    text = shell.text(f"verify pitprops q.npz {flag}")
    assert float(re.findall(r"upper bound +(\S+)", text)[0]) >= checked[0]["upper_bound"]
    assert ("exact arithmetic" in text, "note" in text) == (bool(flag), False)


def test_a_set_put_together_from_two_runs_is_pointed_out(shell, pitprops):
    parts = (cs.solve_components(pitprops, 2, k)[j].certificate for j, k in enumerate((2, 5)))
    cs.CertificateSet(tuple(parts)).save("q.npz")
    assert "are not those in this file" in shell.text("verify pitprops q.npz")
