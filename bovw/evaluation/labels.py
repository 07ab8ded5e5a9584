"""Matching the labels of a data set to a model's classes, and naming them in messages."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np


def listed(labels: Iterable[Any], most: int = 5) -> str:
    """The first few labels, for a message."""
    names = list(map(repr, labels))
    return ", ".join(names[:most] + ["…"] * (len(names) > most))


def match_labels(labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """Each label as the class that it names, or as it is if it names none.

    Folder names are text, so "7" and "007" name the number 7, and "true" names True. Accents match
    however the file system composes them. Classes that are text match nothing else: "7" ≠ "007".

    >>> match_labels(["007", "12", "cat"], [7, 12])
    [7, 12, 'cat']
    """
    exact = {label: label for label in classes}
    spelled = {_spelling(label): label for label in classes}

    def match(label: Any) -> Any:
        label = label.item() if isinstance(label, np.generic) else label
        if label in exact:
            return exact[label]
        if _spelling(label) in spelled:
            return spelled[_spelling(label)]
        with suppress(ValueError, TypeError):
            return exact.get(_number(label), label)
        return label

    matches = {label: match(label) for label in set(labels)}
    return [matches[label] for label in labels]


def _spelling(label: Any) -> str:
    return unicodedata.normalize("NFC", str(label))


def _number(text: Any) -> float:
    word = str(text).lower()
    if word in ("false", "true"):
        return word == "true"
    return int(word) if word.isdecimal() else float(word)
