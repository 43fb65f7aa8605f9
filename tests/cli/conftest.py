import json
import re
import shlex

import pytest
from sklearn.datasets import load_wine

from cvxspca.cli import main


class Shell:
    """Run the command in this process, in a folder that holds wine.csv."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def files(self):
        return {file.name: file.is_file() and file.read_bytes() for file in self.folder.iterdir()}

    def text(self, line, status=0):
        returned = main(shlex.split(line))
        out, err = self.capsys.readouterr()
        assert (returned, re.sub("cvxspca: compiling.*\n", "", err)) == (status, "")
        return out

    def json(self, line, status=0):
        return json.loads(self.text(f"{line} --json", status), parse_constant=pytest.fail)

    def refusal(self, line):
        """Return the one line of a command that must fail and change no file."""
        before = self.files()
        status = main(shlex.split(line))
        out, err = self.capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert self.files() == before
        return err


@pytest.fixture(scope="session")
def wine():
    return load_wine(as_frame=True).data


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys, wine):
    monkeypatch.chdir(tmp_path)
    wine.to_csv("wine.csv")
    return Shell(tmp_path, capsys)
