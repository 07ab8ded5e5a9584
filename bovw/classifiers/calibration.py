"""Probabilities that can be taken at their word, and none for rows that show nothing."""

import numpy as np
from scipy.optimize import brentq

from bovw.classifiers.rows import Rows, lengths
from bovw.encoding.fading import trust_in_lengths

_SEARCH = 10.0  # the temperature lies within e ** this of the typical gap between scores
_STRAY_BLANKS = 0.05  # the share of any class that may be blank by accident


def fit_temperature(
    scores: np.ndarray, labels: np.ndarray, objects: float, weights: np.ndarray | None = None
) -> float:
    """The T at which softmax(scores / T) is, on average, as confident as it is right.

    `scores`, of shape (n_rows, n_classes), come from models that saw neither the row nor its
    group, and `objects` counts those groups. Unlike the likelihood, this criterion is not swayed
    by a few wild scores or wrong labels.
    """
    gaps = scores - scores.max(axis=1, keepdims=True)
    behind = gaps[np.isfinite(gaps) & (gaps < 0)]
    if not behind.size:
        return 1.0
    unit = -float(np.median(behind))
    accuracy = float(np.average(scores.argmax(axis=1) == labels, weights=weights))
    target = _expected_accuracy(accuracy, objects, scores.shape[1])

    def excess(log_temperature: float) -> float:
        odds = np.exp(gaps / (unit * np.exp(log_temperature)))
        return float(np.average(1 / odds.sum(axis=1), weights=weights)) - target

    if excess(-_SEARCH) <= 0 or excess(_SEARCH) >= 0:  # ties keep the target out of reach
        return unit
    return unit * float(np.exp(brentq(excess, -_SEARCH, _SEARCH)))


def cautious_temperature(scores: np.ndarray) -> float:
    """For training sets with nothing to hold out: trust `scores` halfway from chance to 1."""
    return fit_temperature(scores, scores.argmax(axis=1), objects=0)


def _expected_accuracy(accuracy: float, objects: float, classes: int) -> float:
    """Accuracy after one more hit and one more guess, so that few objects never give certainty."""
    chance = 1 / classes
    return (max(accuracy, chance) * objects + 1 + chance) / (objects + 2)


def empty_probabilities(labels: np.ndarray, empty: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Even odds for an empty row, unless being `empty` is the mark of a class.

    The priors would make a dead camera a confident "good". They only break the tie.
    """
    totals, sizes = np.bincount(labels, weights), np.bincount(labels)
    odds = np.bincount(labels, empty) / sizes + _STRAY_BLANKS + 1e-6 * sizes / len(labels)
    odds[totals == 0] = 0
    return odds / odds.sum()


def common_length(rows: Rows) -> float | None:
    """The length of the rows, if they were normalised to one."""
    found = lengths(rows[:: rows.shape[0] // 200 + 1])
    found = found[found > 0]
    if len(found) < 2:
        return None
    median = float(np.median(found))
    return median if np.isclose(found, median, rtol=1e-4, atol=0).mean() >= 0.9 else None


def trust_by_length(rows: Rows, length: float | None) -> np.ndarray:
    """1 for each row of the full `length`, and less for the faded row of an unfamiliar image."""
    return np.ones(rows.shape[0]) if length is None else trust_in_lengths(lengths(rows) / length)


def flatten(log_probabilities: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Keep the share `trust` of each line's probabilities, and spread the rest evenly."""
    doubted, classes = trust < 1, log_probabilities.shape[1]
    kept = trust[doubted, None].astype(float)
    mixed = kept * np.exp(log_probabilities[doubted]) + (1 - kept) / classes
    log_probabilities[doubted] = np.log(mixed)
    return log_probabilities
