import shutil
import sys
from collections import namedtuple
from pathlib import Path

import pytest

from nearkin.cli import main

Run = namedtuple("Run", "status out err")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the example tables and the founding example."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "six.csv").write_text("x,y,label\n1.0,0.9,A\n0.8,1.0,A\n0.8,0.9,A\n0.0,0.1,B\n0.3,0.0,B\n0.1,0.1,B\n")
    (tmp_path / "two.csv").write_text("x,y\n0.2,0.4\n0.7,0.4\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder, capsys, monkeypatch):
    """Call the command in this process. With `columns`, its output goes to a terminal that wide."""

    def call(line, *more, columns=None):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: bool(columns))
        monkeypatch.setenv("COLUMNS", str(columns or 100))
        return Run(main([*line.split(), *more]), *capsys.readouterr())

    return call
