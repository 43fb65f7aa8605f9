"""Copy the course without its solutions: python notebooks/without_solutions.py FOLDER"""

import argparse
from pathlib import Path

import nbformat

HEADING = "## Solutions"


def without_solutions(path: Path) -> nbformat.NotebookNode:
    """Return a notebook up to the heading of its solutions, with an empty cell to work in."""
    notebook = nbformat.read(path, as_version=4)
    for position, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown" and HEADING in cell.source:
            cell.source = cell.source.partition(HEADING)[0].rstrip()
            notebook.cells[position + 1 :] = [nbformat.v4.new_code_cell()]
            break
    return notebook


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Copy the course without its solutions.")
    parser.add_argument("folder", type=Path, help="where to write; no file in it is replaced")
    folder = parser.parse_args(arguments).folder
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(Path(__file__).parent.glob("*.ipynb")):
        if (copy := folder / path.name).exists():
            print(f"kept  {copy}")
        else:
            nbformat.write(without_solutions(path), copy)
            print(f"wrote {copy}")


if __name__ == "__main__":
    main()
