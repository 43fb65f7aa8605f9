"""Every example of the README and the manual runs, in order within its page.

A `python` block that prints is followed by a `text` block of that. In a `console` block, each
`$ cvxspca` line is followed by what the command prints. Three dots stand for anything.
"""

import doctest
import re
import shlex
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pytest

from cvxspca.cli import main
from cvxspca.lifted.registry import RELAXATIONS

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
COMMAND = re.compile(r"^\$ cvxspca (.*)\n((?:(?!\$ ).*\n)*)", re.M)
PAGES = {
    str(page.relative_to(ROOT)): examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if (examples := EXAMPLE.findall(page.read_text(encoding="utf-8")))
}


def agrees(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


@pytest.mark.parametrize("page", PAGES)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    # An example may register a relaxation, which other tests must not see.
    with patch.dict(RELAXATIONS):
        for language, example, shown in PAGES[page]:
            if language == "python":
                exec(compile(example, page, "exec"), namespace)
                printed = capsys.readouterr().out
                assert agrees(shown, printed), f"{example}\nprints\n{printed}"
                continue
            for arguments, shown in COMMAND.findall(example):
                status, (printed, errors) = main(shlex.split(arguments)), capsys.readouterr()
                printed = errors if status else printed
                assert agrees(shown, printed), f"cvxspca {arguments}\nprints\n{printed}"
    plt.close("all")
