"""Recognising the training and test parts of a data set, so that they are never mixed."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from bovw._errors import BovwError
from bovw.datasets.selection import folded

_WORD = r"train(?:ing)?|test(?:ing)?|e?val(?:id)?(?:u?ation)?|dev|holdout"
_PLAIN_NAME = re.compile(rf"(?:public|private)?({_WORD})[ _-]?(v?\d*|set|data|images?|imgs?)", re.I)
_ALSO_CLASSES = ("train", "training", "valid", "dev", "evaluation")


def split_names(names: Collection[str]) -> list[str]:
    """Two or more of `names` that can only be splits, with the training one first; else none.

    They are plain, as train and test1, or differ only in that word, as seg_train and seg_test.
    """
    alike = defaultdict(list)
    for name in names:
        if word := re.search(_WORD, name, re.I):
            alike[name[: word.start()], name[word.end() :]].append(name)
    plain = list(filter(_PLAIN_NAME.fullmatch, names))
    found = {name for family in [plain, *alike.values()] if family[1:] for name in family}
    return sorted(found, key=lambda name: ("train" not in name.lower(), name))


def has_split_word(name: str) -> bool:
    return bool(re.search(_WORD, name, re.I))


def is_test_name(name: str) -> bool:
    """Whether `name` means a split even alone. `train` may be a class, beside `bus`."""
    plain = _PLAIN_NAME.fullmatch(name)
    return plain is not None and plain[1].lower() not in _ALSO_CLASSES


def chosen_splits(wanted: Sequence[str], present: Collection[str], place: object) -> set[str]:
    """Those of `present` that are `wanted`, in any letter case."""
    for name in wanted:
        if folded(name) not in map(folded, present):
            shown = ", ".join(map(repr, sorted(present)[:10])) or "none"
            raise BovwError(f"{place}: there is no split {name!r}. It has: {shown}.")
    return {name for name in present if folded(name) in map(folded, wanted)}
