"""What only a real process shows: its imports, its pipes, signals and a full disk."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

COMMAND = [sys.executable, "-m", "nearkin"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
STREAM = ["classify", "six.csv", "-", "--label", "label", "-k", "3", "--plain"]
# Long rows, so that a few fill more than one batch.
ROW = b"0.2,0.4," + b"z" * 1000 + b"\n"


@contextmanager
def feeding(process):
    """Write a table that never ends. Yields an event, set once the command has taken in many megabytes."""

    fed = threading.Event()

    def write(data):
        while data:  # an unbuffered pipe may take only a part
            data = data[process.stdin.write(data) :]

    def feed():
        try:
            write(b"x,y,remark\n" + ROW * 40_000)
            fed.set()
            while True:
                write(ROW * 100)
        except (OSError, ValueError):
            fed.set()

    (feeder := threading.Thread(target=feed, daemon=True)).start()
    try:
        yield fed
    finally:
        process.kill()
        feeder.join()  # or its last write could go to the next test's pipe, which gets the same descriptor


@pytest.mark.parametrize("options", [[], ["--threads", "1"]])
def test_a_small_job_loads_no_heavy_library_and_threads_limits_polars_too(folder, options):
    code = (
        "import sys, nearkin.cli; nearkin.cli.main(); import polars; "
        "print(polars.thread_pool_size(), *sys.modules, file=sys.stderr)"
    )
    arguments = ["classify", "penguins.csv", "new-penguins.csv", "--label", "species", *options]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    threads, *modules = done.stderr.split()
    assert "Gentoo" in done.stdout
    assert threads == "1" or not options
    assert not set(modules) & {"numba", "scipy", "sklearn", "pandas", "matplotlib", "rich", "jinja2"}


def test_answers_flow_before_the_input_ends_and_a_closed_pipe_ends_the_run_quietly(folder):
    with subprocess.Popen([*COMMAND, *STREAM], **PIPES) as process, feeding(process):
        assert process.stdout.readline() == b"x,y,remark,prediction,confidence\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_run_that_is_stopped_leaves_the_earlier_file_whole(folder, name, status, output):
    (folder / output).write_text("earlier")
    before = set(folder.iterdir())

    def hear_ctrl_c():  # a test run in the background inherits a shell's deafness to it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with (
        subprocess.Popen([*COMMAND, *STREAM, "-o", output], **PIPES, preexec_fn=hear_ctrl_c) as process,
        feeding(process) as fed,
    ):
        fed.wait()
        process.send_signal(getattr(signal, name))
        assert (process.wait(timeout=60), process.stderr.read()) == (status, b"")
    assert (folder / output).read_text() == "earlier"
    assert name == "SIGKILL" or set(folder.iterdir()) == before


@pytest.mark.parametrize(
    "line",
    [
        "fit penguins.csv -o out.nkin",
        "classify penguins.csv penguins.csv -o out.csv",
        "classify penguins.csv penguins.csv -o out.parquet",
    ],
)
def test_a_write_that_fails_half_way_leaves_the_earlier_file_whole(folder, line):
    import resource

    output = folder / line.split()[-1]
    output.write_text("earlier")
    before = set(folder.iterdir())
    done = subprocess.run(
        [*COMMAND, *line.split(), "--label", "species", "--plain"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "too large" in done.stderr
    assert (output.read_text(), set(folder.iterdir())) == ("earlier", before)


def test_updates_of_one_file_take_turns(run):
    run("fit penguins.csv --label species --plain -o m.nkin")
    jobs = [subprocess.Popen([*COMMAND, "update", "m.nkin", "--remove", row, "-o", "m.nkin"], **PIPES) for row in "123"]
    assert [job.communicate() and job.returncode for job in jobs] == [0, 0, 0]
    assert "341 rows" in run("fit m.nkin -o copy.nkin").out


def test_any_account_can_take_the_lock_that_an_update_leaves(run, folder):
    run("fit penguins.csv --label species --plain -o m.nkin")
    subprocess.run([*COMMAND, "update", "m.nkin", "--remove", "1", "-o", "m.nkin"], **PIPES, umask=0o077, check=True)
    assert [lock.stat().st_mode & 0o777 for lock in folder.glob(".*.lock")] == [0o666]


def test_an_output_that_cannot_be_replaced_is_called_by_its_name(run, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Permission denied", str(source), None, str(target))

    monkeypatch.setattr("pathlib.Path.replace", refuse)
    assert "nearkin: out.csv: Permission denied" in run("classify six.csv two.csv --label label -o out.csv").err
