"""Run notebooks and store their outputs: python notebooks/execute.py [NOTEBOOK ...]"""

import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
COMPILING = re.compile(r"(cvxspca: compiling .*\n)+")


def execute(path: Path) -> nbformat.NotebookNode:
    """Run a notebook in an empty folder, on one thread, and return it with fresh outputs."""
    notebook = nbformat.read(path, as_version=4)
    environment = os.environ | {
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    with TemporaryDirectory() as folder:
        client.execute(cwd=folder, env=environment)
    # That a solver was compiled says something about the machine, and nothing about the notebook.
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if not COMPILING.fullmatch(o.get("text", ""))]
    return notebook


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or NOTEBOOKS:
        nbformat.write(execute(path), path)
        print(path.name)
