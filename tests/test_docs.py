"""The examples in the README, the docs and the docstrings run."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

import nearkin
from nearkin.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE = Path(nearkin.__file__).parent
WITH_EXAMPLES = [path for path in sorted(SOURCE.rglob("*.py")) if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False).failed == 0
            names.update(examples.globs)
        elif language == "console":
            for command, shown in re.findall(r"^\$ nearkin (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                capsys.readouterr()
                assert main(shlex.split(command)) == 0, command
                out, err = capsys.readouterr()
                # Notes come before or after the result, and the one on compiling comes only once.
                printed = {*out.splitlines(), *err.splitlines(), "..."}
                assert [line for line in shown.splitlines() if line not in printed] == []
        elif language == "sh":
            for command in re.findall(r"(?:^|\.venv/bin/)nearkin (.*)", block.replace("\\\n", ""), re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, command
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.name)
def test_docstring_examples(path, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    assert doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS).failed == 0
