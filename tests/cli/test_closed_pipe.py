"""Unlike the other tests of a real process, this runs on Windows, which has its own error for a closed pipe."""

import subprocess
import sys


def test_a_closed_pipe_ends_the_run_quietly(folder):
    (folder / "long.csv").write_text("x,y\n" + "0.2,0.4\n" * 100_000)
    command = [sys.executable, "-m", "nearkin", "classify", "six.csv", "long.csv", "--label", "label", "--plain"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"nearkin:" not in process.stderr.read()
        assert process.wait() == 141
