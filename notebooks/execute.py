"""Run notebooks and store their outputs: python notebooks/execute.py [NOTEBOOK ...]"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))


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
        return client.execute(cwd=folder, env=environment)


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or NOTEBOOKS:
        nbformat.write(execute(path), path)
        print(path.name)
