"""From a query's neighbours, nearest first, to a score for each class."""

import numpy as np

_TIE_BREAK = 1e-9


def vote_shares(
    distances: np.ndarray, labels: np.ndarray, classes: int, weights: str
) -> np.ndarray:
    """Each class's share of the votes, or all zeros for a query with no neighbour in reach.

    Of the classes that tie for the lead, the one with the nearest neighbour gains one part in a
    billion, so that the largest share always names the winner.
    """
    votes = np.isfinite(distances).astype(float)
    if weights == "distance":
        exact = distances == 0
        with np.errstate(divide="ignore"):
            votes = np.where(exact[:, :1], exact, 1 / distances)
    totals = class_totals(votes, labels, classes)
    queries = np.arange(len(labels))
    support = np.take_along_axis(totals, labels, axis=1)
    winners = labels[queries, support.argmax(axis=1)]
    tied = (totals >= totals[queries, winners, None] * (1 - _TIE_BREAK)).sum(axis=1) > 1
    totals[queries[tied], winners[tied]] *= 1 + _TIE_BREAK
    sums = totals.sum(axis=1, keepdims=True)
    return totals / np.where(sums > 0, sums, 1)


def class_totals(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    cells = labels + classes * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), values.ravel(), classes * len(labels)).reshape(-1, classes)
