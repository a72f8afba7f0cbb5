"""The command: options in, text out."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

# As a shell reports a process that Ctrl-C ended.
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        _limit_polars(arguments)
    try:
        from nearkin.cli.app import run  # here, so that Ctrl-C is quiet during the imports too

        return run(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _limit_polars(arguments: Sequence[str]) -> None:
    """Polars counts its threads as it is imported, which is before Typer reads `--threads` and reports any mistake."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--threads", nargs="?", default="", const="")
    threads = parser.parse_known_args(arguments)[0].threads
    if threads.isdecimal() and int(threads):
        os.environ["POLARS_MAX_THREADS"] = str(min(int(threads), os.cpu_count() or 1))
