"""From a query's neighbours, nearest first, to a score for each class."""

from typing import NamedTuple

import numpy as np

_TIE_BREAK = 1e-9
_FLOOR = 0.01  # the support that the classes share in any case, so that none is impossible
_LEAD = 1e-3
_GUESS = 0.05  # flattens the scores, and keeps their order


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
        """The log of each class's share of all the neighbours, less that of the vote's `winners`.

        The nearer count for more. A few votes take only a few values, and one vote is always
        unanimous, so they cannot tell right from wrong as this can.
        """
        reached = np.isfinite(self.distances)
        edge = self.distances.max(axis=1, keepdims=True, where=reached, initial=1e-30) * 1.001
        closeness = np.maximum(1 - self.distances / edge, 0) ** 2
        shares = _shares(class_totals(closeness * self.worth, self.labels, classes))
        scores = np.log(shares + _FLOOR / classes)
        return scores - np.take_along_axis(scores, winners[:, None], axis=1)


def confidence_scores(support: np.ndarray, winners: np.ndarray, least_lead: float) -> np.ndarray:
    """`support`, with the `winners` ahead, though barely if their lead is under `least_lead`."""
    scores = np.minimum(support, 0) - _LEAD
    scores[np.arange(len(winners)), winners] = 0
    scores[_leads(support, winners) < least_lead] *= _GUESS
    return scores


def least_useful_lead(support: np.ndarray, winners: np.ndarray, truth: np.ndarray) -> float:
    """The lead below which winners are, taken together, right no more often than a guess."""
    leads = _leads(support, winners)
    order = np.argsort(leads, kind="stable")
    gain = np.cumsum((winners == truth)[order] - 1 / support.shape[1])
    return float(leads[order][gain <= 0].max(initial=-np.inf))


def _leads(support: np.ndarray, winners: np.ndarray) -> np.ndarray:
    rivals = winners[:, None] != np.arange(support.shape[1])
    return -support.max(axis=1, where=rivals, initial=-np.inf)


def class_totals(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    cells = labels + classes * np.arange(len(labels))[:, None]
    return np.bincount(cells.ravel(), values.ravel(), classes * len(labels)).reshape(-1, classes)


def _shares(totals: np.ndarray) -> np.ndarray:
    sums = totals.sum(axis=1, keepdims=True)
    return totals / np.where(sums > 0, sums, 1)
