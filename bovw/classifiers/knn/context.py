"""How far to trust a KNN vote, judged from the wider neighbourhood of the query.

A few votes take only a few values, and one vote is always unanimous, so no temperature can make
them tell right from wrong. A small logistic model reads four cues from the distances instead,
with an offset for each class, since votes for a class that attracts strays are worth less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from bovw._runtime.threads import serial_libraries
from bovw.classifiers.knn.votes import class_totals

_PRIOR_WEIGHTS = np.array([1.0, 0.0, 0.0, 0.0])  # with little data, believe the support as it is
_CUE_PENALTY = 2.0
_CLASS_PENALTY = 4.0
_FLOOR = 0.01  # support that every class has, so that none is impossible
_TINY = 1e-30


def prior_cues(classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The range and weights of the cues before any are learned."""
    return np.outer([-10.0, 10.0], np.ones(4)), np.concatenate(
        [_PRIOR_WEIGHTS, np.zeros(classes + 1)]
    )


@dataclass(frozen=True)
class Context:
    """For each query: the class that won, every class's `support`, and the four `cues`."""

    winners: np.ndarray
    support: np.ndarray
    cues: np.ndarray

    @classmethod
    def around(cls, distances: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> Self:
        """From the neighbours, nearest first, and the shares of the vote."""
        winners, reached = shares.argmax(axis=1), np.isfinite(distances)
        edge = np.where(reached, distances, 0).max(axis=1, keepdims=True) * 1.001 + _TINY
        relative = np.minimum(distances / edge, 1)
        support = class_totals((1 - relative) ** 2, labels, shares.shape[1])
        support /= support.sum(axis=1, keepdims=True) + _TINY
        own = support[np.arange(len(winners)), winners]
        agrees = labels == winners[:, None]
        friend, rival = (relative.min(axis=1, where=side, initial=1) for side in (agrees, ~agrees))
        cues = [
            np.log((own + _FLOOR) / (1 - own + _FLOOR)),
            (rival - friend) / (rival + friend + _TINY),
            relative[:, 0],
            np.log(edge[:, 0]),
        ]
        return cls(winners, support, np.column_stack(cues))

    def fit_cues(self, labels: np.ndarray, images: int) -> tuple[np.ndarray, np.ndarray]:
        """The range and weights of the cues that best tell whether the winners are `labels`.

        The weights are four slopes, an offset for each class, and the level of `_doubt`.
        """
        limits = np.quantile(self.cues, [0.002, 0.998], axis=0)
        cues = np.clip(self.cues, *limits)
        mean, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-4
        classes = self.support.shape[1]
        design = np.column_stack(
            [(cues - mean) / spread, np.eye(classes)[self.winners], np.ones(len(cues))]
        )
        prior = np.concatenate([_PRIOR_WEIGHTS * spread, np.zeros(classes + 1)])
        penalty = np.repeat([_CUE_PENALTY, _CLASS_PENALTY, 0.1], [4, classes, 1])
        # Views of one image are one piece of evidence, not several.
        fitted = _logistic(design, self.winners == labels, prior, penalty * len(labels) / images)
        slopes = fitted[:4] / spread
        offsets = fitted[4:-1] + fitted[-1] - mean @ slopes
        doubt = _doubt(expit(np.vecdot(design, fitted)), 1 / classes)
        return limits, np.concatenate([slopes, offsets, [doubt]])

    def log_proba(self, limits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The winner gets the model's trust, and the others share the rest by their support."""
        classes = self.support.shape[1]
        if classes == 1:
            return np.zeros_like(self.support)
        odds = (np.clip(self.cues, *limits) * weights[:4]).sum(axis=1) + weights[4 + self.winners]
        trust = expit(np.clip(odds, -10, 20))[:, None]
        least = (1 + trust / 100) / classes  # just ahead of the others, and still in order
        trust = np.where(trust > weights[-1], np.maximum(trust, least), least)
        won = self.winners[:, None] == np.arange(classes)
        others = np.where(won, 0, self.support + _FLOOR / classes)
        others *= (1 - trust) / others.sum(axis=1, keepdims=True)
        return np.log(np.where(won, trust, _flatten(others, trust)))


def _doubt(trust: np.ndarray, chance: float) -> float:
    """The trust up to which winners are, taken together, right no more often than chance.

    A winner cannot be given less than chance. Giving just that to all of these keeps it true.
    """
    ordered = np.sort(trust)
    return float(ordered[np.cumsum(ordered - chance) <= 0].max(initial=0))


def _flatten(others: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Move the losers' probabilities towards their mean, until all are below the winner's."""
    even = (1 - trust) / (others.shape[1] - 1)
    room, excess = 0.99 * (trust - even), others.max(axis=1, keepdims=True) - even
    return even + (others - even) * room / np.maximum(excess, room)


def _logistic(
    design: np.ndarray, outcome: np.ndarray, prior: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """Logistic regression under a Gaussian prior, defined even if every outcome is the same."""
    signs = np.where(outcome, 1.0, -1.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, pull = signs * (design @ weights), penalty * (weights - prior)
        value = pull @ (weights - prior) / 2 - log_expit(margins).sum()
        return value, pull - (signs * expit(-margins)) @ design

    with serial_libraries:
        return minimize(loss, prior, jac=True, method="L-BFGS-B").x
