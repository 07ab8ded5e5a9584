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
from bovw.cli.imports import import_modules
from bovw.cli.parsing import Command, Program, with_option_sets

COMMANDS = [
    "demo",
    "audit",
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
        # A terminal is written to in its own encoding, but a file must hold every name.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(
        cls=Program, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    app.callback()(_program)
    for name in COMMANDS:
        command = import_module(f"bovw.cli.{name.replace('-', '_')}").command
        app.command(name, cls=Command)(guarded(with_option_sets(command)))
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
    imports: Annotated[
        list[str] | None,
        typer.Option(
            "--import",
            metavar="MODULE",
            envvar="BOVW_IMPORT",
            help="A module or .py file that registers the model's own classes. Repeatable.",
        ),
    ] = None,
) -> None:
    """Classify and search images with bags of visual words. Start with `bovw demo`."""
    if imports:
        guarded(import_modules)(names=imports)
