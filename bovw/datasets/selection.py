"""What the user says about reading a data set, and what is known of each image."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bovw._errors import BovwError
from bovw.datasets.labels import composed, tidied


class Entry(NamedTuple):
    """An image's label and stated group. Either is "" where there is none."""

    label: str = ""
    group: str = ""


@dataclass(frozen=True)
class Selection:
    """The arguments of `read_dataset`. With `min_classes=0`, labels are optional."""

    label_column: str | None = None
    label_pattern: str | None = None
    split: str | None = None
    images: Path | None = None
    group_by: str | None = None
    group_pattern: str | None = None
    min_classes: int = 2

    def __post_init__(self) -> None:
        for one, other in ("label_column", "label_pattern"), ("group_by", "group_pattern"):
            if getattr(self, one) and getattr(self, other):
                raise BovwError(f"Give either {option(one)} or {option(other)}, not both.")

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.label_column, self.group_by]))

    @property
    def splits(self) -> list[str]:
        return [name.strip() for name in self.split.split(",")] if self.split else []


def option(name: str) -> str:
    """An argument as both kinds of user write it, for a message."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def captured(pattern: str, path: str) -> str:
    """The first group that `pattern` finds in the file's name, or "" if it finds nothing."""
    try:
        found = re.search(composed(pattern), composed(Path(path).name))
    except re.error as error:
        raise BovwError(f"{pattern} is not a regular expression ({error}). Correct it.") from None
    return (found[min(1, found.re.groups)] or "") if found else ""


def folded(name: str) -> str:
    """A name that the user types, in the form in which it is compared."""
    return tidied(name).casefold()
