"""Side constraints and LaTeX in ``relax`` and ``compare``."""

import json

from cvxspca.cli import main

SIDES = ["-k", "3", "--include", "knots", "--exclude", "moist,testsg"]


def test_relax_obeys_include_and_exclude(capsys):
    assert main(["relax", "pitprops", "-r", "permutation", *SIDES, "--json"]) == 0
    [component] = json.loads(capsys.readouterr().out)["components"]
    assert "knots" in component["loadings"]
    assert not {"moist", "testsg"} & set(component["loadings"])


def test_compare_writes_latex_with_bounds_that_hold(tmp_path, capsys):
    file = tmp_path / "table.tex"
    arguments = ["-r", "basic,perspective", *SIDES, "-o", str(file), "--json"]
    assert main(["compare", "pitprops", *arguments]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    head, *body = (line.split(" & ") for line in file.read_text().splitlines() if " & " in line)
    assert head[:4] == ["k", "relaxation", "upper bound", "rounded value"]
    for row, cells in zip(rows, body, strict=True):
        assert 0 <= float(cells[2]) - row["upper_bound"] <= 1e-6
