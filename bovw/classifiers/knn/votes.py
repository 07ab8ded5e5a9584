"""From a query's neighbours, nearest first, to a score for each class."""

from typing import NamedTuple

import numpy as np

_TIE_BREAK = 1e-9
_FLOOR = 0.01  # the support that the classes share in any case, so that none is impossible
_LEAD = 1e-3


class Neighbors(NamedTuple):
    """The nearest training rows of some queries. The arrays have shape (n_queries, k)."""

    distances: np.ndarray  # infinite for a row that is out of reach
    labels: np.ndarray
    worth: np.ndarray  # the weight of each one's class

    def vote(self, k: int, weights: str, classes: int) -> np.ndarray:
        """Each class's share of the votes of the `k` nearest, or zeros if none is in reach.

        Of the classes that tie for the lead, the one with the nearest neighbour gains one part in
        a billion, so that the largest share always names the winner.
        """
        distances, labels = self.distances[:, :k], self.labels[:, :k]
        votes = np.isfinite(distances).astype(float)
        if weights == "distance":
            exact = distances == 0
            with np.errstate(divide="ignore"):
                votes = np.where(exact[:, :1], exact, 1 / distances)
        totals = class_totals(votes * self.worth[:, :k], labels, classes)
        leading = totals >= totals.max(axis=1, keepdims=True) * (1 - _TIE_BREAK / 2)
        queries = np.arange(len(labels))
        winners = labels[queries, np.take_along_axis(leading, labels, axis=1).argmax(axis=1)]
        tied = leading.sum(axis=1) > 1
        totals[queries[tied], winners[tied]] *= 1 + _TIE_BREAK
        return _shares(totals)

    def support(self, winners: np.ndarray, classes: int) -> np.ndarray:
        """The log of each class's share of all the neighbours, the nearer counting for more.

        A few votes take only a few values, and one vote is always unanimous, so they cannot tell
        right from wrong as this can. No class may pass the `winners` of the vote.
        """
        reached = np.isfinite(self.distances)
        edge = self.distances.max(axis=1, keepdims=True, where=reached, initial=1e-30) * 1.001
        closeness = np.maximum(1 - self.distances / edge, 0) ** 2
        shares = _shares(class_totals(closeness * self.worth, self.labels, classes))
        scores = np.log(shares + _FLOOR / classes)
        won = winners[:, None] == np.arange(classes)
        gaps = scores - scores[won][:, None]
        # The better a rival's support is than the winner's, the more the vote is a mere guess.
        trust = np.exp(-2 * gaps.max(axis=1, keepdims=True))
        return np.where(won, 0, np.minimum(gaps, 0) * trust - _LEAD)


def class_totals(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    cells = labels + classes * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), values.ravel(), classes * len(labels)).reshape(-1, classes)


def _shares(totals: np.ndarray) -> np.ndarray:
    sums = totals.sum(axis=1, keepdims=True)
    return totals / np.where(sums > 0, sums, 1)
