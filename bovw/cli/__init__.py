"""The command line.

A command is a module with a function `command`, listed in `COMMANDS`. It parses, calls the library
and prints. It imports the library inside that function, so that `--help` answers at once.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from bovw.cli.faults import guarded, stop_promptly

COMMANDS = [
    "demo",
    "build-vocabulary",
    "train",
    "tune",
    "predict",
    "evaluate",
    "explain",
    "index",
    "search",
    "info",
]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the program, on `arguments` or else on those of the process. Ends in `SystemExit`."""
    if arguments is None:
        stop_promptly()
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_program)
    for name in COMMANDS:
        app.command(name)(guarded(import_module(f"bovw.cli.{name.replace('-', '_')}").command))
    app(arguments, prog_name="bovw")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("bovw", version("bovw"))
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Classify and search images with bags of visual words. Start with `bovw demo`."""
