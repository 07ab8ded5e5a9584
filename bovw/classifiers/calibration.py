"""One temperature that turns a classifier's scores into probabilities."""

import numpy as np
from scipy.optimize import brentq

SAMPLE_ROWS = 2000  # held-out rows that are scored: they fix the accuracy to about a point
_SEARCH = 10.0  # the temperature lies within e ** this of the typical gap between scores


def fit_temperature(
    scores: np.ndarray, labels: np.ndarray, images: int, weights: np.ndarray | None = None
) -> float:
    """The T at which softmax(scores / T) is, on average, as confident as it is right.

    `scores`, of shape (n_rows, n_classes), come from models that saw neither the row nor its
    group, and `images` counts those groups. Unlike the likelihood, this criterion is not swayed
    by a few wild scores or wrong labels.
    """
    gaps = scores - scores.max(axis=1, keepdims=True)
    behind = gaps[np.isfinite(gaps) & (gaps < 0)]
    if not behind.size:
        return 1.0
    unit = -float(np.median(behind))
    accuracy = float(np.average(scores.argmax(axis=1) == labels, weights=weights))
    target = _expected_accuracy(accuracy, images, scores.shape[1])

    def excess(log_temperature: float) -> float:
        odds = np.exp(gaps / (unit * np.exp(log_temperature)))
        return float(np.average(1 / odds.sum(axis=1), weights=weights)) - target

    if excess(-_SEARCH) <= 0 or excess(_SEARCH) >= 0:  # ties keep the target out of reach
        return unit
    return unit * float(np.exp(brentq(excess, -_SEARCH, _SEARCH)))


def cautious_temperature(scores: np.ndarray) -> float:
    """For training sets with nothing to hold out: trust `scores` halfway from chance to 1."""
    return fit_temperature(scores, scores.argmax(axis=1), images=0)


def _expected_accuracy(accuracy: float, images: int, classes: int) -> float:
    """Accuracy after one more hit and one more guess, so that few images never give certainty."""
    chance = 1 / classes
    return (max(accuracy, chance) * images + 1 + chance) / (images + 2)
