import nbformat
import pytest

from notebooks.execute import NOTEBOOKS, execute
from notebooks.without_solutions import main as copy_without_solutions

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def complaints(notebook):
    return [o for o in outputs(notebook) if o.output_type == "error" or o.get("name") == "stderr"]


def test_the_readme_lists_the_whole_course():
    readme = (NOTEBOOKS[0].parent / "README.md").read_text(encoding="utf-8")
    assert len(NOTEBOOKS) >= 9
    assert all(path.name in readme for path in NOTEBOOKS)


@each_notebook
def test_a_notebook_is_stored_with_clean_outputs_from_one_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert figures(notebook) > 0
    assert not complaints(notebook)


def test_the_copies_keep_the_exercises_and_lose_the_solutions(tmp_path):
    copy_without_solutions([str(tmp_path)])
    for path in NOTEBOOKS:
        whole, copy = (nbformat.read(file, as_version=4) for file in (path, tmp_path / path.name))
        nbformat.validate(copy)
        *lesson, exercises, blank = copy.cells
        assert lesson == whole.cells[: len(lesson)]
        assert "## Exercises" in "".join(cell.source for cell in copy.cells)
        assert "Solutions" not in exercises.source
        assert blank.source == ""
        assert len(whole.cells) >= len(copy.cells)


def test_copying_again_keeps_a_students_work(tmp_path):
    (work := tmp_path / NOTEBOOKS[0].name).write_text("my answers")
    copy_without_solutions([str(tmp_path)])
    assert work.read_text() == "my answers"


@pytest.mark.notebooks
@each_notebook
def test_a_notebook_runs_and_draws_its_figures(path):
    fresh = execute(path)
    assert not complaints(fresh)
    assert figures(fresh) == figures(nbformat.read(path, as_version=4))
