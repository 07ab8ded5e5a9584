"""The arguments and options that several commands share, as types for their parameters.

A dataclass here is a set of options. A command that takes one as a parameter gets them all.
"""

from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from bovw.datasets import Dataset


class RowFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class ReportFormat(StrEnum):
    table = "table"
    json = "json"


def _reading(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Reading the data")


Split = Annotated[str | None, _reading("NAME", "Read only this part, such as train or train,val.")]
ImageFolder = Annotated[
    Path | None, _reading("FOLDER", "Where the images of a label file are, if not beside it.")
]


@dataclass(frozen=True)
class Data:
    """DATA, and how to read it."""

    path: Annotated[
        str,
        Argument(metavar="DATA", help="A folder with a subfolder for each class, or a label file."),
    ]
    label_column: Annotated[str | None, _reading("NAME", "The column that holds the labels.")] = (
        None
    )
    label_pattern: Annotated[
        str | None, _reading("REGEX", "Take the label from the file's name: the first (group).")
    ] = None
    split: Split = None
    images: ImageFolder = None
    group_by: Annotated[
        str | None, _reading("COLUMN", "The column that says which images show the same object.")
    ] = None
    group_pattern: Annotated[
        str | None, _reading("REGEX", "Take that object from the file's name: the first (group).")
    ] = None

    def read(self, min_classes: int = 2) -> "Dataset":
        from bovw.datasets import read_dataset

        return read_dataset(**asdict(self), min_classes=min_classes)


@dataclass(frozen=True)
class TrainingData(Data):
    """The same, where DATA is optional. Its `path` is then empty."""

    path: Annotated[
        str,
        Option(
            "--data", metavar="DATA", help="The training set, for pictures of KNN's neighbours."
        ),
    ] = ""


@dataclass(frozen=True)
class Images:
    """IMAGES, which need no labels, and how to find them."""

    sources: Annotated[
        list[str], Argument(metavar="IMAGES...", help="Image files, folders or label files.")
    ]
    split: Split = None
    images: ImageFolder = None

    def find(self) -> list[str]:
        from bovw.datasets import find_images

        return find_images(**asdict(self))


Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Force = Annotated[
    bool, Option("--force", help="Replace an existing file even if this command did not make it.")
]

Preset = Annotated[str, Option(metavar="NAME", help="classic, dense, fast, accurate or pixels.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a parameter, such as n_words=800. Repeatable."),
]
Channels = Annotated[
    str | None,
    Option(metavar="N,N", help="Use only these channels, counted from 0.", show_default="all"),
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
