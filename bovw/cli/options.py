"""The arguments and options that several commands share, as types for their parameters."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class RowFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class ReportFormat(StrEnum):
    table = "table"
    json = "json"


Data = Annotated[
    str,
    Argument(metavar="DATA", help="A folder with one subfolder a class, or a CSV manifest."),
]
Images = Annotated[
    list[str], Argument(metavar="IMAGES...", help="Image files, folders or manifests.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]

Preset = Annotated[str, Option(metavar="NAME", help="classic, dense, fast, accurate or pixels.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a parameter, such as n_words=800. Repeatable."),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="Fixes every random choice.")]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, metavar="N", help="Threads.", show_default="all cores"),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Read and encode the images on this Dask scheduler's workers."),
]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="List missing or damaged images, and go on.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress bars.")]
Rows = Annotated[RowFormat, Option("--format", help="How to print the results.")]
Report = Annotated[ReportFormat, Option("--format", help="How to print the results.")]
