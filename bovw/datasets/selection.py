"""What the user says about reading a data set, and how its splits are recognised."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from bovw._errors import BovwError
from bovw._text import listed
from bovw.datasets.labels import tidied

NAMES_SHOWN = 30  # in a message that lists the splits or columns to choose from
SPLIT_WORD = re.compile(r"train(?:ing)?|test(?:ing)?|e?val(?:id)?(?:u?ation)?|dev|holdout", re.I)
PLAIN_SPLIT = re.compile(
    rf"(?:public|private)?_?({SPLIT_WORD.pattern})[ _-]?(v?\d*|set|data|images?|imgs?)", re.I
)


class Entry(NamedTuple):
    """An image's label and stated group. Either is "" where there is none."""

    label: str = ""
    group: str = ""


class Selection(NamedTuple):
    """The arguments of `read_dataset`. With `min_classes=0`, labels are optional."""

    label_column: str | None = None
    label_pattern: str | None = None
    split: str | None = None
    images: Path | None = None
    group_by: str | None = None
    group_pattern: str | None = None
    min_classes: int = 2

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.label_column, self.group_by]))

    def chosen(self, splits: Collection[str], place: Path) -> set[str]:
        """Those of `splits` that the user asked for, in any letter case."""
        wanted = [name.strip() for name in str(self.split).split(",")]
        for name in wanted:
            if folded(name) not in map(folded, splits):
                present = listed(sorted(splits), NAMES_SHOWN)
                raise BovwError(f"{place}: there is no split {name!r}. It has: {present}.")
        return {name for name in splits if folded(name) in map(folded, wanted)}


def split_names(names: Collection[str]) -> list[str]:
    """Two or more of `names` that can only be splits, with the training one first; else none.

    They are plain, as train and test1, or differ only in that word, as seg_train and seg_test.
    """
    families = defaultdict(list)
    for name in names:
        if word := SPLIT_WORD.search(name):
            rest = None if PLAIN_SPLIT.fullmatch(name) else tuple(name.split(word[0], 1))
            families[rest].append((word[0].lower(), name))
    # test1 and test2 have one word between them, and may be classes.
    found = [name for family in families.values() if len(dict(family)) > 1 for _, name in family]
    return sorted(found, key=lambda name: ("train" not in name.lower(), name))


def folded(name: str) -> str:
    """A name that the user types, in the form in which it is compared."""
    return tidied(name).casefold()


def option(name: str) -> str:
    """An argument as both kinds of user write it, for a message."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"
