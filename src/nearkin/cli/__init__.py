"""The command: options in, text out."""

from collections.abc import Sequence

# As a shell reports a process that Ctrl-C ended.
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    try:
        from nearkin.cli.app import run  # here, so that Ctrl-C is quiet during the imports too

        return run(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
