"""How much each training row counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array

from bovw._errors import BovwError

_RANGE = 1e15  # of weights, beyond which their products overflow float32


def check_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    """`sample_weight` as an array, with one weight for each of `count` rows."""
    if sample_weight is None:
        return np.ones(count)
    advice = "To say which rows belong together, pass groups= by name."
    weights = np.asarray(sample_weight)
    if weights.dtype.kind in "SU":
        raise BovwError(f"sample_weight must hold numbers, not text. {advice}")
    weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise BovwError(f"sample_weight needs one value for each of the {count} rows.")
    if weights.min() < 0 or not weights.any():
        raise BovwError("sample_weight must have no negative weight, and not be all zero.")
    if not 1 / _RANGE < weights.max() < _RANGE:
        raise BovwError(f"The largest sample_weight is {weights.max():g}. Scale them towards 1.")
    return weights


def balanced(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights`, scaled so that every class has the same total. Their sum is unchanged."""
    totals = np.bincount(labels, weights)
    return weights * totals[totals > 0].mean() / np.where(totals > 0, totals, 1)[labels]


def weigh_classes(
    class_weight: Any, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`weights`, each times the `class_weight` of its row's class."""
    if class_weight is None:
        return weights
    if class_weight == "balanced":
        return balanced(labels, weights)
    factors = compute_class_weight(class_weight, classes=classes, y=classes[labels])
    if not ((factors > 1 / _RANGE) & (factors < _RANGE)).all():
        raise BovwError(
            f"class_weight needs weights above 0 and of moderate size, not {class_weight!r}."
        )
    return factors[labels] * weights
