"""The list of commands, and how a run ends."""

import errno
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from nearkin import __version__
from nearkin.cli.columns import columns
from nearkin.cli.explain import explain
from nearkin.cli.figures import plot, report
from nearkin.cli.models import fit, update
from nearkin.cli.predict import classify, estimate
from nearkin.cli.scores import audit, evaluate
from nearkin.cli.screen import note, showing_logs
from nearkin.cli.serve import serve
from nearkin.cli.similar import similar
from nearkin.cli.unlabeled import impute, outliers

# As a shell reports a process that wrote to a closed pipe.
_PIPE_CLOSED = 141


class _Command(TyperCommand):
    def get_help_option(self, ctx: Any) -> Any:
        """Typer would show it as `--help <bool>`."""
        option: Any = TyperCommand.get_help_option(self, ctx)
        option.metavar = ""
        return option

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep only the last value of an option that takes one."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise typer.BadParameter("it takes one value, but was given twice", param_hint=option.opts[-1])
        return super().parse_args(ctx, args)


class _Group(TyperGroup):
    get_help_option = _Command.get_help_option


app = typer.Typer(cls=_Group, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
_COMMANDS = {
    "Answer from labeled rows": (classify, estimate, explain),
    "With no label": (similar, impute, outliers),
    "Check the data and the model": (columns, evaluate, audit),
    "Keep a model": (fit, update, serve),
    "Draw": (plot, report),
}
for job, commands in _COMMANDS.items():
    for command in commands:
        app.command(cls=_Command, rich_help_panel=job)(command)


@app.callback(invoke_without_command=True, epilog="Example: nearkin classify penguins.csv new.csv --label species")
def nearkin(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", metavar="", help="Show the version.")] = False,
) -> None:
    """Classify rows, estimate a number or find look-alikes from the nearest known rows, and see those rows."""
    if version:
        print(f"nearkin {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Run the command, turning a user's mistake into one line and an exit status."""
    try:
        _invoke(arguments)
    except typer.Exit as end:
        return end.exit_code
    except typer.TyperException as misuse:
        note(f"nearkin: {misuse.format_message()}")
        return misuse.exit_code
    except (ValueError, OSError, MemoryError) as error:
        if _is_closed_pipe(error):
            _drop_output()
            return _PIPE_CLOSED
        note(*f"nearkin: {_describe(error)}".split("\n"))
        _drop_output()
        return 1
    return 0


def _invoke(arguments: Sequence[str]) -> None:
    command = typer.main.get_command(app)
    with showing_logs(), command.make_context("nearkin", list(arguments)) as context:
        command.invoke(context)
    sys.stdout.flush()


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None  # Windows calls a write to one an invalid argument
    return isinstance(error, BrokenPipeError)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "there is not enough memory for this job" if isinstance(error, MemoryError) else str(error)


def _drop_output() -> None:
    """If standard output can take no more, keep Python from trying again, aloud, as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
