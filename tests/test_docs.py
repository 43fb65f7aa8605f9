"""Every Python example of the README and the manual runs, in order within its page."""

import re
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pytest

from cvxspca.lifted.registry import RELAXATIONS

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    str(page.relative_to(ROOT)): examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (examples := EXAMPLE.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    # An example may register a relaxation, which other tests must not see.
    with patch.dict(RELAXATIONS):
        for example in PAGES[page]:
            exec(compile(example, page, "exec"), namespace)
    plt.close("all")
    assert len(namespace) > 2
