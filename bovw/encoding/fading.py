"""How an encoder's doubt about an unfamiliar image reaches the classifier.

In a pipeline, the row is all that the next step learns of an image. So the row is scaled down, by
so little that a step which does not look for this gives the same answer. A row of unit length loses
up to 1% of its length. A row of counts, whose total is a whole number, loses up to a tenth of one
patch, and `TfIdf` turns that loss into one of length.
"""

import numpy as np

_HALF_TRUSTED = 0.25  # this far beyond the threshold of novelty
_LEAST_TRUST = 0.01
_LOST_LENGTH, _LOST_COUNT = 0.01, 0.1  # of a row that is not trusted at all
_ROUNDING = 0.02  # less doubt than this may come from the precision of a row


def trust_by_novelty(novelty: float) -> float:
    """It falls gently from 1, since an image just past the threshold is most often a normal one."""
    return max(1 / (1 + ((novelty - 1) / _HALF_TRUSTED) ** 3), _LEAST_TRUST)


def fade_length(row: np.ndarray, trust: float) -> None:
    """Shorten a `row` of unit length, in place."""
    if length := np.linalg.norm(row):
        row *= faded_length(trust) / length


def fade_counts(row: np.ndarray, trust: float) -> None:
    """Take a fraction of a patch from the total of a `row` of counts, in place."""
    if total := row.sum(dtype=float):
        row[:] = row * np.float64((round(total) - _LOST_COUNT * (1 - trust)) / total)


def faded_length(trust: np.ndarray | float) -> np.ndarray | float:
    """The share of its length that a row keeps."""
    return 1 - _LOST_LENGTH * (1 - trust)


def trust_in_lengths(shares: np.ndarray) -> np.ndarray:
    """The trust in rows with these `shares` of the full length. Rows not faded get 1."""
    trust = 1 - (1 - shares) / _LOST_LENGTH
    return np.where((trust > 0) & (trust < 1 - _ROUNDING), trust, 1.0)


def trust_in_totals(totals: np.ndarray) -> np.ndarray:
    """The trust in rows of counts with these `totals`. Rows not faded get 1."""
    trust = 1 - (-totals % 1) / _LOST_COUNT
    is_faded = (trust > -_ROUNDING) & (trust < 1 - _ROUNDING)
    return np.where(is_faded, np.maximum(trust, _LEAST_TRUST), 1.0)
