"""The confidence of a calibrated KNN from a file of format 1, which must keep its answers.

It is a logistic model of whether the vote is right, with four cues and an offset for each class.
The plain `support` of `votes.py` does as well, so no new model is fitted this way.
"""

import numpy as np
from scipy.special import expit

from bovw.classifiers.knn.votes import class_totals

BEYOND_VOTERS = 50  # the neighbours that it looks at
_FLOOR = 0.01
_TINY = 1e-30


def log_probabilities(
    distances: np.ndarray,
    labels: np.ndarray,
    winners: np.ndarray,
    limits: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The winner gets the model's trust, and the others share the rest by their support."""
    classes = len(weights) - 5  # four slopes, the offsets, and the trust that counts as a guess
    if classes == 1:
        return np.zeros((len(winners), 1))
    support, cues = _cues(distances, labels, winners, classes)
    odds = (np.clip(cues, *limits) * weights[:4]).sum(axis=1) + weights[4 + winners]
    trust = expit(np.clip(odds, -10, 20))[:, None]
    least = (1 + trust / 100) / classes  # just ahead of the others, and still in order
    trust = np.where(trust > weights[-1], np.maximum(trust, least), least)
    won = winners[:, None] == np.arange(classes)
    others = np.where(won, 0, support + _FLOOR / classes)
    others *= (1 - trust) / others.sum(axis=1, keepdims=True)
    # The losers move towards their mean, until all are below the winner.
    even = (1 - trust) / (classes - 1)
    room, excess = 0.99 * (trust - even), others.max(axis=1, keepdims=True) - even
    return np.log(np.where(won, trust, even + (others - even) * room / np.maximum(excess, room)))


def _cues(
    distances: np.ndarray, labels: np.ndarray, winners: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    edge = np.where(np.isfinite(distances), distances, 0).max(axis=1, keepdims=True) * 1.001 + _TINY
    relative = np.minimum(distances / edge, 1)
    support = class_totals((1 - relative) ** 2, labels, classes)
    support /= support.sum(axis=1, keepdims=True) + _TINY
    own, agrees = support[np.arange(len(winners)), winners], labels == winners[:, None]
    friend, rival = (relative.min(axis=1, where=side, initial=1) for side in (agrees, ~agrees))
    cues = [
        np.log((own + _FLOOR) / (1 - own + _FLOOR)),
        (rival - friend) / (rival + friend + _TINY),
        relative[:, 0],
        np.log(edge[:, 0]),
    ]
    return support, np.column_stack(cues)
