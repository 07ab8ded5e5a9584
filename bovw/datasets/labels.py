"""Class labels: checking those to be learned, and matching others to a model's classes."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from bovw._errors import BovwError

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
_MISSING_AS_TEXT = ("nan", "NaN", "<NA>", "#N/A")
_MANY_CLASSES = 8


def check_labels(labels: Any) -> Any:
    """Refuse labels that would become classes by mistake.

    Call it before NumPy converts a list, since that turns a NaN among strings into "nan".

    Parameters
    ----------
    labels : array-like of shape (n_images,)
        Anything of another shape is returned as it is, for scikit-learn to judge.

    Returns
    -------
    labels : array-like
        The same object, unless one label comes with both composed and decomposed accents. Then
        it is a list in which the first of those spellings stands for both.

    Raises
    ------
    BovwError
        If a label is missing, or two differ only as "cat" and "Cat" or as "1" and "1.0" do.

    Examples
    --------
    >>> check_labels(["cat", "dog", float("nan")])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    bovw._errors.BovwError: The label at position 2 is missing: it is empty, None or NaN...
    """
    values = np.asarray(labels, dtype=object)
    if values.ndim != 1 or not all(isinstance(label, Hashable) for label in values):
        return labels
    check_present(values)
    distinct = dict.fromkeys(values)
    first = {composed(label): label for label in reversed(distinct)}
    if any(isinstance(label, str) for label in distinct):  # NumPy will make text of them all
        _check_spellings(dict.fromkeys(map(composed, dict.fromkeys(map(str, values)))))
    return labels if len(first) == len(distinct) else [first[composed(label)] for label in values]


def check_present(labels: Iterable[Any]) -> None:
    """Raise if a label is None, NaN, pandas' NA or blank text."""
    for position, label in enumerate(labels):
        if _is_missing(label):
            raise BovwError(
                f"The label at position {position} is missing: it is empty, None or NaN. Fill it "
                "in, or leave out that image."
            )


def match_labels(labels: Iterable[Any], classes: Sequence[Any]) -> list[Any]:
    """Spell each label as the class that it names.

    Folder names are text, so "7" and "007" name the number 7, and "true" names True. Accents match
    whether composed or not. Classes that are text match no other text: "007" does not name "7".

    Parameters
    ----------
    labels : iterable
        A missing label is an error.
    classes : sequence
        A model's `classes_`.

    Returns
    -------
    labels : list
        A label that names no class stays as it is.

    Examples
    --------
    >>> match_labels(["007", "12", "cat"], [7, 12])
    [7, 12, 'cat']
    """
    labels, classes = list(map(_plain, labels)), list(map(_plain, classes))
    check_present(labels)
    exact = {label: label for label in classes}
    spelled = {composed(str(label)): label for label in classes}
    numbered = {_value(label): label for label in classes}

    def match(label: Any) -> Any:
        if label in exact:
            return exact[label]
        by_value = exact if isinstance(label, str) else numbered
        return spelled.get(composed(str(label)), by_value.get(_value(label), label))

    matches = {label: match(label) for label in set(labels)}
    return [matches[label] for label in labels]


def composed(text: Any) -> Any:
    """Text with each accent joined to its letter (NFC). Anything else is returned as it is."""
    return unicodedata.normalize("NFC", text) if isinstance(text, str) else text


def tidied(text: str) -> str:
    """`text` without what typing adds unnoticed: wide letters, stray spaces and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).removesuffix(".")


def are_measurements(labels: Collection[str]) -> bool:
    """Whether `labels` are numbers that mostly differ, and that are not just class numbers."""
    distinct = set(labels)
    if len(distinct) < _MANY_CLASSES or not all(map(_NUMBER.fullmatch, distinct)):
        return False
    numbers = sorted(set(map(_decimal, distinct)))
    if numbers[0] in (0, 1) and numbers == [numbers[0] + n for n in range(len(numbers))]:
        return False
    # Rounded measurements repeat, so fractions are suspect with more images to each value.
    has_fractions = any(number != int(number) for number in numbers)
    images_per_value = 5 if has_fractions and len(numbers) > 3 * _MANY_CLASSES else 2
    return len(distinct) >= len(labels) / images_per_value + 1


def _is_missing(label: Any) -> bool:
    if isinstance(label, str):
        return not label.strip()
    same = label == label  # False for NaN, and NA for pandas' NA
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _check_spellings(classes: Iterable[str]) -> None:
    first: dict[str | Decimal, str] = {}
    for label in classes:
        if label in _MISSING_AS_TEXT:
            raise BovwError(
                f"The label {label!r} is how programs write a missing value. Label those images, "
                "leave them out or, if it is a class, give it another name."
            )
        if (twin := first.setdefault(_meaning(label), label)) != label:
            raise BovwError(
                f"The labels {twin!r} and {label!r} look like one class, spelled in two ways. "
                "Spell them alike or, if they are two classes, give one of them another name."
            )


def _meaning(label: str) -> str | Decimal:
    """What is left of a label without its case, its spacing and its way of writing a number."""
    text = tidied(label)
    if _NUMBER.fullmatch(text) and not re.match(r"0\d|\d+,000", text):  # 007 is not 7, nor 1,000 1
        return _decimal(text)
    return label if len(text) < 2 else text.lower()  # in a set of letters, a and A are two classes


def _decimal(text: str) -> Decimal:
    return Decimal(text.replace(",", "."))


def _value(label: Any) -> Any:
    """The number or truth value that a text spells, or else the label itself."""
    if isinstance(label, str):
        with suppress(ValueError):
            return int(label) if label.isdecimal() else float(label)
        return {"false": False, "true": True}.get(label.lower(), label)
    return label


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
