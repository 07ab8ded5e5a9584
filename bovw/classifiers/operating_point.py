"""Decisions that meet a target on new objects, chosen from held-out probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, log
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betaincinv, nctdtrit, ndtri

from bovw._errors import BovwError
from bovw.classifiers.folds import effective_count
from bovw.classifiers.held_out import HeldOut

CONFIDENCE = 0.95  # that a target holds on new objects, given the luck of the sample
_ROUNDS = 50
_NUDGE = 1e-5  # more than the rounding of a stored probability


@dataclass(frozen=True)
class OperatingPoint:
    """How probabilities become decisions, and what that cost on the held-out training rows.

    A classifier with a `target_recall` or a `max_error` keeps one as `operating_point_`.

    Attributes
    ----------
    offsets : array of shape (n_classes,)
        Added to the log probabilities before the largest is taken.
    min_confidence : float
        An answer with a lower probability is unsure. 0 without `max_error`.
    recall, false_alarms : arrays of shape (n_classes,)
        The share of each class that was caught, and the share of all other rows that were taken
        for it. NaN where nothing could be held out.
    answered, error : float
        The share of the answers that were not unsure, and the share of those that were wrong.
    caveats : tuple of str
        A sentence for each target that the examples cannot promise. `fit` also warns of them.

    Examples
    --------
    >>> from bovw import LinearClassifier
    >>> labels = np.arange(600) % 2
    >>> rows = np.random.default_rng(0).normal(labels[:, None], size=(600, 4))
    >>> point = LinearClassifier(target_recall={1: 0.95}).fit(rows, labels).operating_point_
    >>> bool(point.recall[1] > 0.95), point.caveats
    (True, ())
    """

    offsets: np.ndarray
    min_confidence: float
    recall: np.ndarray
    false_alarms: np.ndarray
    answered: float
    error: float
    caveats: tuple[str, ...]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The number of the class that is named for each line of `probabilities`."""
        return (_logs(probabilities) + self.offsets).argmax(axis=1)

    def unsure(self, probabilities: np.ndarray) -> np.ndarray:
        """Which of those answers fall short of `min_confidence`."""
        return _pick(probabilities, self.decide(probabilities)) < self.min_confidence

    def priced_on(self, held_out: HeldOut) -> "OperatingPoint":
        """The same decisions, with what they cost on these answers."""
        price = _price(held_out, self.min_confidence)
        return OperatingPoint(self.offsets, self.min_confidence, *price, self.caveats)


def check_targets(target_recall: Any, max_error: Any, classes: np.ndarray) -> None:
    if max_error is not None:
        _check_share("max_error", max_error, "0.02")
    if target_recall is not None and not isinstance(target_recall, Mapping):
        raise BovwError(
            "target_recall must map a label to a share, such as "
            f"{{{classes.tolist()[0]!r}: 0.95}}, not {target_recall!r}."
        )
    for label, share in (target_recall or {}).items():
        if label not in classes.tolist():
            raise BovwError(
                f"target_recall names {label!r}, which is not a class. "
                f"The classes are {', '.join(map(repr, classes.tolist()))}."
            )
        _check_share(f"The target recall of {label!r}", share, "0.95")


def _check_share(name: str, value: Any, example: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise BovwError(f"{name} must be above 0 and below 1, such as {example}, not {value!r}.")


def choose_operating_point(
    held_out: HeldOut, classes: list[Any], target_recall: Mapping | None, max_error: float | None
) -> tuple[OperatingPoint, HeldOut]:
    """The point that meets the targets, and `held_out` with the answers that it gives."""
    targets = {classes.index(label): share for label, share in (target_recall or {}).items()}
    offsets, caveats = _recall_offsets(held_out, targets, classes)
    if targets:
        answers = (_logs(held_out.probabilities) + offsets).argmax(axis=1)
        held_out = replace(held_out, answers=answers)
    least = 0.0
    if max_error is not None:
        least, more = _min_confidence(held_out, max_error)
        caveats += more
    return OperatingPoint(offsets, least, *_price(held_out, least), tuple(caveats)), held_out


def _recall_offsets(
    held_out: HeldOut, targets: dict[int, float], classes: list[Any]
) -> tuple[np.ndarray, list[str]]:
    """Raise the offset of each class until it meets its target, given those of the others."""
    logs, truth = _logs(held_out.probabilities), held_out.truth
    groups, offsets, caveats = held_out.groups[held_out.scored], np.zeros(len(classes)), []
    counts = {column: effective_count(groups[truth == column]) for column in targets}
    for column, share in targets.items():
        if counts[column] < _examples_needed(share):
            target = f"a recall of {_percent(share)} for {classes[column]!r}"
            caveats.append(_too_few(target, counts[column], share))
    targets = {column: share for column, share in targets.items() if counts[column]}
    for _ in range(_ROUNDS):
        before = offsets.copy()
        for column, share in targets.items():
            rivals = np.delete(logs + offsets, column, axis=1).max(axis=1, initial=-1e3)
            leads = logs[:, column] - rivals
            needed = _NUDGE - _tolerance_limit(leads[truth == column], counts[column], share)
            # A lone target may also be lowered, but only while that saves false alarms.
            harmless = min(0, -_NUDGE - leads[truth != column].max(initial=-np.inf))
            offsets[column] = max(needed, harmless if len(targets) == 1 else offsets[column])
        if np.array_equal(offsets, before):
            return offsets, caveats
    names = " and ".join(repr(classes[column]) for column in targets)
    raise BovwError(
        f"No decision meets the target recalls of {names} at once: the model confuses these "
        "classes too often. Lower a target, keep only one, or add training images."
    )


def _tolerance_limit(values: np.ndarray, count: float, share: float) -> float:
    """A level that `share` of new values reach, judged from `count` independent examples.

    It is an order statistic (Wilks, 1941). Where even the lowest value promises too little, it is
    lowered to where enough examples would have put it, if the lowest quarter thins out
    exponentially, or to the limit for a normal distribution if that is lower still.
    """
    ordered = np.sort(values)
    missed = np.arange(len(values)) / len(values)
    if safe := np.count_nonzero(_upper_bound(missed, count) <= 1 - share):
        return float(ordered[safe - 1])
    count = max(count, 3)
    spreads = nctdtrit(count - 1, ndtri(share) * np.sqrt(count), CONFIDENCE) / np.sqrt(count - 1)
    tail = ordered[: max(2, len(ordered) // 4)]
    beyond = (tail[-1] - tail.mean()) * max(0, log(_examples_needed(share) / count))
    return float(min(ordered[0] - beyond, values.mean() - spreads * values.std()))


def _min_confidence(held_out: HeldOut, max_error: float) -> tuple[float, list[str]]:
    """The lowest confidence from which answers are surely wrong no more than `max_error`."""
    confidence = _pick(held_out.probabilities, held_out.answers)
    order = np.argsort(-confidence, kind="stable")
    shares, wrong = held_out.shares, held_out.answers != held_out.truth
    count = effective_count(held_out.groups[held_out.scored], shares)
    answered = np.cumsum(shares[order])
    errors = np.cumsum((shares * wrong)[order]) / answered
    bounds = _upper_bound(errors, count * answered)
    bounds[np.diff(confidence[order], append=-1) == 0] = 1  # equal confidences go together
    guess = 1.001 / held_out.probabilities.shape[1]  # even odds are never a sure answer

    def level(place: Any) -> float:
        return max(float(confidence[order[place]]) * (1 - _NUDGE), guess)

    if (bounds <= max_error).any():
        return level(np.flatnonzero(bounds <= max_error)[-1]), []
    target = f"an error of at most {_percent(max_error)}"
    # So few answers may be right by luck, so their probabilities must promise it too, twice over.
    expected = np.cumsum((shares * (1 - confidence))[order]) / answered
    hopeful = np.flatnonzero((errors <= max_error) & (expected <= max_error / 2) & (bounds < 1))
    if not len(hopeful) and len(order):
        return np.inf, [
            f"There are too few examples, or too many mistakes, to promise {target} at any "
            "confidence, so every answer is unsure. Add images, or allow more error."
        ]
    least = level(hopeful[bounds[hopeful].argmin()]) if len(order) else np.inf
    sure = count * shares[confidence >= least].sum()
    return least, [_too_few(target, sure, 1 - max_error, "confident")]


def _upper_bound(rate: np.ndarray, count: np.ndarray | float) -> np.ndarray:
    """The highest true rate that could well give this observed one (Clopper and Pearson, 1934)."""
    return betaincinv(rate * count + 1, np.maximum((1 - rate) * count, 1e-9), CONFIDENCE)


def _examples_needed(share: float) -> int:
    """The fewest examples that can promise this share, if none of them fails."""
    return ceil(log(1 - CONFIDENCE) / log(share))


def _too_few(target: str, count: float, share: float, kind: str = "such") -> str:
    return (
        f"There are too few examples to promise {target}: {count:.0f} {kind} objects were held "
        f"out, and it takes at least {_examples_needed(share)}, more if any is wrong. The decision "
        "is a best effort. Add images of other objects."
    )


def _price(held_out: HeldOut, least: float) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The recall, the false alarms, the share answered and its error."""
    truth, answers, shares = held_out.truth, held_out.answers, held_out.shares
    classes, wrong = held_out.probabilities.shape[1], shares * (truth != answers)
    sure = _pick(held_out.probabilities, answers) >= least
    sizes = np.bincount(truth, shares, classes)
    with np.errstate(invalid="ignore", divide="ignore"):
        recall = 1 - np.bincount(truth, wrong, classes) / sizes
        false_alarms = np.bincount(answers, wrong, classes) / (sizes.sum() - sizes)
        error = wrong[sure].sum() / shares[sure].sum()
    return recall, false_alarms, float(shares[sure].sum()), float(error)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, np.finfo(np.float32).tiny, dtype=float))


def _pick(probabilities: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return probabilities[np.arange(len(columns)), columns]
