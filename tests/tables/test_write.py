import csv
import errno
import io
import os
import subprocess
import sys

import polars as pl
import pytest

from nearkin.tables import atomic_write, check_output, read_table, write_table

FRAME = pl.DataFrame({"": ["a", "b,\n\t"], "^n$": ["1", None]})
FORMATS = ["out.csv", "out.TSV", "out.csv.gz", "out.parquet"]
ALL_FORMATS = [*FORMATS, "out.xlsx"]


@pytest.mark.parametrize("name", FORMATS)
def test_batches_are_written_in_order_under_one_header(tmp_path, name):
    write_table(iter([FRAME, FRAME.clear(), FRAME.head(1)]), tmp_path / name)
    cells = read_table(tmp_path / name).cells
    assert (cells.columns, cells.rows()) == (FRAME.columns, [*FRAME.rows(), FRAME.row(0)])


def test_formulas_stay_text_and_nothing_else_changes(capsys):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd|' /C calc'!A0", "\tx", "-1\n+A1"]
    harmless = ["+", "-", "-1", "+1.5e-3", "-1,5", "-5%", "<=50K", "+/-", "a=b", "-inf"]
    text = pl.Series(formulas + harmless)
    write_table(pl.DataFrame({"=name": text, "category": text.cast(pl.Categorical), "n": [-1] * len(text)}))
    header, *rows = csv.reader(capsys.readouterr().out.splitlines(keepends=True))
    assert header == ["'=name", "category", "n"]
    assert rows == [[cell, cell, "-1"] for cell in ["'" + formula for formula in formulas] + harmless]


def test_a_terminal_gets_no_escape_codes(monkeypatch):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Terminal()))
    write_table(pl.DataFrame({"\x1b[2J": ["a\x1b]0;title\x07\x9bé"]}), "-")
    assert sys.stdout.buffer.getvalue().decode() == "\\x1b[2J\na\\x1b]0;title\\x07\\x9bé\n"


def test_parquet_is_not_escaped(tmp_path):
    write_table(pl.DataFrame({"a": ["=1"]}), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").item() == "=1"


@pytest.mark.parametrize("name", ALL_FORMATS)
@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_midway_leaves_the_earlier_file(save, tmp_path, name, failure):
    def batches():
        yield FRAME
        raise failure("row 3")

    path = save("earlier", name)
    with pytest.raises(failure, match=r"^row 3$"):
        write_table(batches(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(sys.platform != "linux", reason="nameless files are Linux's")
def test_neither_a_full_disk_nor_a_kill_leaves_a_partial_file(save, tmp_path):
    paths = [save("earlier", name) for name in FORMATS]
    script = """
import os, resource, sys, polars as pl
from nearkin.tables import atomic_write
from nearkin.tables import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for path in sys.argv[1:]:
    try:
        write_table(pl.DataFrame({"n": range(50_000)}), path)
    except OSError as error:
        print(error.errno, flush=True)
with atomic_write(path) as file:
    file.write(b"partial")
    file.flush()
    os.kill(os.getpid(), 9)
"""
    result = subprocess.run([sys.executable, "-B", "-c", script, *paths], capture_output=True, text=True)
    assert (result.returncode, result.stdout.split()) == (-9, [str(errno.EFBIG)] * len(paths))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "earlier")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_a_replaced_file_keeps_its_mode_and_its_links(save, tmp_path):
    path, link = save("earlier"), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"later")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("later", 0o600, True)
    with pytest.raises(ValueError, match="never overwritten"):
        check_output(link, [None, path])


@pytest.fixture
def shared_file(save):
    """A file that belongs to another group than a new one would."""
    if sys.platform == "win32":
        pytest.skip("needs groups")
    path = save("earlier")
    allowed = {1, 2} if os.geteuid() == 0 else set(os.getgroups())
    others = allowed - {path.stat().st_gid}
    if not others:
        pytest.skip("this account is in only one group")
    try:
        os.chown(path, -1, min(others))
    except OSError:
        pytest.skip("this file system has no other groups")
    path.chmod(0o660)
    return path


def test_a_replaced_file_has_the_old_ones_group_from_its_first_byte(shared_file):
    group = shared_file.stat().st_gid
    with atomic_write(shared_file) as file:
        assert os.fstat(file.fileno()).st_gid == group
        file.write(b"later")
    status = shared_file.stat()
    assert (shared_file.read_text(), status.st_gid, status.st_mode & 0o777) == ("later", group, 0o660)


def test_a_file_is_replaced_even_if_its_group_cannot_be_kept(shared_file, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "fchown", refuse)
    with atomic_write(shared_file) as file:
        file.write(b"later")
    assert shared_file.read_text() == "later"


def test_an_impossible_output_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no folder"):
        check_output(tmp_path / "absent" / "out.csv", [])
    with pytest.raises(ValueError, match="must end in"):
        write_table(FRAME, tmp_path / "out.json")
    with pytest.raises(ValueError, match=r"cannot hold the values of 'a'"):
        write_table(pl.DataFrame({"a": [b"b"]}), tmp_path / "out.csv")


def test_a_list_of_words_is_written_as_json(tmp_path):
    write_table(pl.DataFrame({"a": [["b", "é"], []], "n": [1, 2]}), tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["a"].to_list() == ['["b", "é"]', "[]"]
