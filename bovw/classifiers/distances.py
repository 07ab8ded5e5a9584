"""The distances of KNN, each between two dense tiles of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bovw.classifiers.pair_sums import ABSOLUTE, CHI2, PRODUCT, SQUARE, pair_sums


@dataclass(frozen=True)
class Metric:
    """A distance, as a sum of one `term` a column, and what comes before and after the sum."""

    term: int
    counts_only: bool = False
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray  # never changes the order
    unrelated: float = np.inf  # the distance between rows that have no word in common

    def tile(self, rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
        return self.prepare(np.ascontiguousarray(rows, dtype))

    def compare(
        self, a: np.ndarray, b: np.ndarray, a_lengths: np.ndarray, b_lengths: np.ndarray
    ) -> np.ndarray:
        """Unfinished distances between two tiles, whose rows have these L2 lengths."""
        sums = pair_sums(self.term, a, b)
        if self.term == PRODUCT:
            sums /= np.where(a_lengths > 0, a_lengths, 1)[:, None]
            sums /= np.where(b_lengths > 0, b_lengths, 1)
            np.subtract(1, sums, out=sums)
        return sums


def _clip(distances: np.ndarray) -> np.ndarray:
    return np.maximum(distances, 0)


METRICS = {
    "cosine": Metric(PRODUCT, finish=_clip, unrelated=1),
    "l1": Metric(ABSOLUTE),
    "l2": Metric(SQUARE, finish=np.sqrt),
    # The cosine of the square roots is the Bhattacharyya coefficient of the normalised rows.
    "hellinger": Metric(
        PRODUCT, True, prepare=np.sqrt, finish=lambda d: np.sqrt(_clip(d)), unrelated=1
    ),
    "chi2": Metric(CHI2, True),
}
