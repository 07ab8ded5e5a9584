"""The distances that KNN offers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bovw.classifiers.knn.pair_sums import ABSOLUTE, CHI2, PRODUCT, SQUARE
from bovw.classifiers.rows import Rows, dense


@dataclass(frozen=True)
class Metric:
    """A distance, as a sum of one `term` a column, and what comes before and after the sum.

    A sum of products is a similarity: the search turns it into 1 - cosine.

    `overlap(a, b)` is what `explain` shows: for each column, what it saves of the distance that two
    rows with no word in common would have, and a divisor that gives identical rows a total of 1.
    """

    term: int
    overlap: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]
    counts_only: bool = False
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray  # never changes the order
    unrelated: float = np.inf  # the distance between rows that have no word in common

    def tile(self, rows: Rows) -> np.ndarray:
        return self.prepare(np.ascontiguousarray(dense(rows), np.float32))


def _root_shares(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    return np.sqrt(shares, out=shares)


def _chi2_overlap(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, float]:
    return 4 * a * b / np.where(a + b > 0, a + b, 1), a.sum() + b.sum()


METRICS = {
    "cosine": Metric(
        PRODUCT,
        overlap=lambda a, b: (a * b, np.sqrt((a @ a) * (b @ b))),
        finish=lambda d: np.maximum(d, 0),
        unrelated=1,
    ),
    "l1": Metric(
        ABSOLUTE, overlap=lambda a, b: (abs(a) + abs(b) - abs(a - b), (abs(a) + abs(b)).sum())
    ),
    "l2": Metric(SQUARE, overlap=lambda a, b: (2 * a * b, a @ a + b @ b), finish=np.sqrt),
    "hellinger": Metric(
        SQUARE,
        overlap=lambda a, b: (np.sqrt(a * b), np.sqrt(a.sum() * b.sum())),
        counts_only=True,
        prepare=_root_shares,
        finish=lambda d: np.sqrt(d / 2),
        unrelated=1,
    ),
    "chi2": Metric(CHI2, overlap=_chi2_overlap, counts_only=True),
}
