"""The distances that KNN offers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bovw.classifiers.pair_sums import ABSOLUTE, CHI2, PRODUCT, SQUARE
from bovw.classifiers.rows import Rows, dense


@dataclass(frozen=True)
class Metric:
    """A distance, as a sum of one `term` a column, and what comes before and after the sum.

    A sum of products is a similarity: the search turns it into 1 - cosine.
    """

    term: int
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


METRICS = {
    "cosine": Metric(PRODUCT, finish=lambda d: np.maximum(d, 0), unrelated=1),
    "l1": Metric(ABSOLUTE),
    "l2": Metric(SQUARE, finish=np.sqrt),
    "hellinger": Metric(
        SQUARE, counts_only=True, prepare=_root_shares, finish=lambda d: np.sqrt(d / 2), unrelated=1
    ),
    "chi2": Metric(CHI2, counts_only=True),
}
