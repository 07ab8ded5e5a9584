"""One temperature that turns a classifier's scores into probabilities."""

import numpy as np
from scipy.optimize import brentq

SAMPLE_ROWS = 2000  # held-out rows that are scored: they fix the accuracy to about a point
_SEARCH = 10.0  # the temperature lies within e ** this of the typical gap between scores


def fit_temperature(scores: np.ndarray, labels: np.ndarray, images: int) -> float:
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
    target = _expected_accuracy(scores.argmax(axis=1) == labels, images, scores.shape[1])

    def excess(log_temperature: float) -> float:
        odds = np.exp(gaps / (unit * np.exp(log_temperature)))
        return float(np.mean(1 / odds.sum(axis=1))) - target

    if excess(-_SEARCH) <= 0 or excess(_SEARCH) >= 0:  # ties keep the target out of reach
        return unit
    return unit * float(np.exp(brentq(excess, -_SEARCH, _SEARCH, xtol=1e-6)))


def cautious_temperature(scores: np.ndarray) -> float:
    """For training sets with nothing to hold out: trust `scores` halfway from chance to 1."""
    return fit_temperature(scores, scores.argmax(axis=1), images=0)


def _expected_accuracy(right: np.ndarray, images: int, classes: int) -> float:
    """Accuracy after one more hit and one more guess, so that few images never give certainty."""
    chance = 1 / classes
    return (max(float(right.mean()), chance) * images + 1 + chance) / (images + 2)
