"""The examples in the README, the docs and the docstrings run."""

import doctest
import importlib
import json
import re
import shlex
import shutil
import sys
import textwrap
import threading
from http.client import HTTPConnection
from pathlib import Path

import matplotlib
import pytest
import uvicorn

import nearkin
from nearkin.cli import main
from nearkin.server import running

matplotlib.use("agg")  # or the examples would open windows on a desktop

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE = Path(nearkin.__file__).parent
WITH_EXAMPLES = [path for path in sorted(SOURCE.rglob("*.py")) if ">>> " in path.read_text("utf-8")]
# A recipe for one of these runs only where it is installed. They are large, and slow to load and compile.
OTHER_LIBRARIES = ["umap", "scanpy", "imblearn"]


def code_blocks(page):
    """Each fenced block's language and text."""
    found = re.findall(r"^ *```(.*)\n((?:.*\n)*?) *```", page.read_text("utf-8"), re.MULTILINE)
    return [(language, textwrap.dedent(block)) for language, block in found]


def imports(block, library):
    return re.search(rf"\b(from|import) {library}\b", block) is not None


class Reader:
    """Follows a page from the top. In the guide, a block or a command that it cannot run is a failure."""

    def __init__(self, capsys):
        self.capsys = capsys
        self.names = {"__name__": "__main__"}
        self.servers = []
        self.runs_everything = False

    def follow(self, page, without=OTHER_LIBRARIES):
        self.runs_everything = page.parent.name == "guide"
        runners = {
            "python": self.python,
            "pycon": self.pycon,
            "sh": self.sh,
            "console": self.console,
            "dockerfile": self.dockerfile,
        }
        for language, block in code_blocks(page):
            if language not in runners:
                assert not self.runs_everything, f"no test runs a block of {language!r}"
            elif not any(imports(block, library) for library in without):
                runners[language](block)

    def python(self, block):
        exec(block, self.names)

    def pycon(self, block):
        examples = doctest.DocTestParser().get_doctest(block, self.names, "block", None, 0)
        result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False)
        assert (result.failed, result.attempted > 0) == (0, True)
        self.names.update(examples.globs)

    def sh(self, block):
        for line in re.split(r"\n| && ", block.replace("\\\n", "")):
            if words := shlex.split(line, comments=True):
                self.command(words)

    def console(self, block):
        assert block.startswith("$ ")
        for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", ""), re.MULTILINE):
            self.capsys.readouterr()
            if self.command(shlex.split(line)):
                out, err = self.capsys.readouterr()
                # Notes come before or after the result, and the one on compiling comes only once.
                printed = {*out.splitlines(), *err.splitlines(), "..."}
                assert [line for line in shown.splitlines() if line not in printed] == []

    def dockerfile(self, block):
        """No image is built. Its Python and its command run here, with this folder for /app."""
        for code in re.findall(r'python -c "(.*?)"', block):
            self.python(code)
        [command] = re.findall(r"^CMD (.*)", block.replace("/app/", ""), re.MULTILINE)
        self.command(json.loads(command))

    def command(self, words):
        """Whether it was run."""
        program, *arguments = words
        if program in ("nearkin", ".venv/bin/nearkin"):
            assert main(arguments) == 0, words
        elif program == "curl" and self.servers:
            self.post(*arguments)
        else:
            assert not self.runs_everything, f"no test runs {program!r}"
            return False
        return True

    def post(self, url, option, body):
        address, _, path = url.removeprefix("http://").partition("/")
        assert (address, option) == ("127.0.0.1:8000", "-d")
        port = self.servers[-1][0]
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("POST", f"/{path}", body.encode())
        response = connection.getresponse()
        print(response.read().decode())
        connection.close()
        assert response.status == 200

    def serve_in_background(self, app, listener, on_ready):
        listener = listener.dup()  # the command closes its own as it returns
        listener.listen()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        self.servers.append((listener.getsockname()[1], server, thread))
        thread.start()


@pytest.fixture
def reader(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    reader, bound_socket = Reader(capsys), running.bound_socket
    # Whatever address a page gives, its server takes a free port that only this machine can reach.
    monkeypatch.setattr(running, "bound_socket", lambda host, port: bound_socket("127.0.0.1", 0))
    monkeypatch.setattr(running, "run", reader.serve_in_background)
    yield reader
    for _, server, thread in reader.servers:
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, reader):
    reader.follow(page)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.slow
@pytest.mark.parametrize("library", OTHER_LIBRARIES)
def test_a_recipe_for_another_library(library, reader, monkeypatch):
    monkeypatch.setitem(sys.modules, "awkward", None)  # scanpy would take ours for the package of that name
    pytest.importorskip(library)
    [page] = [page for page in PAGES if any(imports(block, library) for _, block in code_blocks(page))]
    reader.follow(page, without=set(OTHER_LIBRARIES) - {library})


@pytest.mark.parametrize("text", ["```text\nnearkin\n```", "```\nnearkin\n```", "- So:\n  ```sh\n  ls\n  ```"])
def test_no_recipe_of_the_guide_is_passed_over(text, reader, tmp_path):
    page = tmp_path / "guide" / "new.md"
    page.parent.mkdir()
    page.write_text(text)
    with pytest.raises(AssertionError, match="no test runs"):
        reader.follow(page)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.name)
def test_docstring_examples(path, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    assert doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS).failed == 0
