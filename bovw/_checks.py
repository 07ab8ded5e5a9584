"""Checks of parameters and arguments, with messages that name them."""

from collections.abc import Collection
from math import isfinite
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from bovw._errors import BovwError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise BovwError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1, *, optional: bool = False) -> None:
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BovwError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_range(name: str, value: object, low: float, high: float = float("inf")) -> None:
    if not isinstance(value, Real) or not (low <= float(value) <= high and isfinite(value)):
        span = f"of at least {low}" if high == float("inf") else f"from {low} to {high}"
        raise BovwError(f"{name} must be a number {span}, not {value!r}.")


def one_each(name: str, values: ArrayLike, count: int) -> np.ndarray:
    """`values` as an array, with one for each of `count` images."""
    from sklearn.utils import column_or_1d  # reading an image does not need scikit-learn

    array = column_or_1d(values)
    if len(array) != count:
        raise BovwError(f"{name} needs one value for each of the {count} images, not {len(array)}.")
    return array
