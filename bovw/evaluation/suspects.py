"""Labels that are probably wrong: a classifier that has not seen the image names another class."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from bovw._groups import join_groups
from bovw._structure import group_keywords, set_everywhere
from bovw.classifiers import LinearClassifier
from bovw.classifiers.calibration import fit_temperature
from bovw.classifiers.gram import gram_matrix
from bovw.images import Displayed
from bovw.presets import make_model

_WRONG_SHARE = 0.05  # of the labels, as assumed before any image is seen
_SET_ASIDE_WEIGHT = 0.02
_FOLDS = 3
_MANY_ROWS = 4000  # beyond which each fit makes many passes over the rows
_JITTER = 1e-3  # keeps the inner products of copies positive definite


class Suggestion(NamedTuple):
    """The image at `position` is of the class `suggested` with this `probability`."""

    position: int
    suggested: int
    probability: float


def find_wrong_labels(
    images: Sequence[Any], classes: np.ndarray, objects: np.ndarray, stated: Any, verbose: bool
) -> list[Suggestion]:
    """The images whose class is probably wrong, the likeliest first.

    `classes` and `objects` are numbered from 0. `stated` groups, if any, are held out together too.
    """
    encoder, groups = make_model("accurate")[:-1], join_groups(objects, stated)
    set_everywhere(encoder, "verbose", verbose)
    shown = [Displayed(image) for image in images]
    rows = encoder.fit_transform(shown, classes, **group_keywords(encoder, groups))
    return rank_wrong_labels(rows, classes, objects, stated)


def rank_wrong_labels(
    rows: np.ndarray, classes: np.ndarray, objects: np.ndarray, stated: Any = None
) -> list[Suggestion]:
    """The same for encoded images.

    Wrong labels blur the classifier, so it is fitted again with the first suspects set aside.
    """
    weights, groups = np.ones(len(rows)), join_groups(objects, stated)
    if _MANY_ROWS < len(rows) < rows.shape[1] / 4:
        rows = _narrowed(rows)
    first = _suggestions(_held_out(rows, classes, groups, weights), classes, objects)
    weights[[one.position for one in first[: ceil(_WRONG_SHARE * len(rows))]]] = _SET_ASIDE_WEIGHT
    table = _recalibrated(_held_out(rows, classes, groups, weights), classes, groups)
    return _suggestions(table, classes, objects)


def _narrowed(rows: np.ndarray) -> np.ndarray:
    """Rows with the same inner products, which are all that a linear fit sees, in few columns."""
    gram = gram_matrix(rows, np.zeros(rows.shape[1], rows.dtype)).astype(float)
    gram[np.diag_indices_from(gram)] *= 1 + _JITTER
    filled = np.flatnonzero(gram.diagonal())
    narrow = np.zeros(gram.shape, rows.dtype)
    narrow[filled, : len(filled)] = np.linalg.cholesky(gram[np.ix_(filled, filled)])
    return narrow


def _suggestions(table: np.ndarray, classes: np.ndarray, objects: np.ndarray) -> list[Suggestion]:
    """Weigh the classifier's `table` against the labels, by Bayes' rule, and list those that lose.

    The shots of one object share one vote, so a label that the others contradict counts for little.
    """
    votes = np.zeros((objects.max() + 1, table.shape[1]))
    np.add.at(votes, (objects, classes), 1 / np.bincount(objects)[objects])
    joint = table * ((1 - _WRONG_SHARE) * votes[objects] + _WRONG_SHARE / (table.shape[1] - 1))
    others = joint / (joint.sum(axis=1, keepdims=True) + 1e-30)
    others[np.arange(len(table)), classes] = 0
    doubts = others.sum(axis=1)
    order = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts > _WRONG_SHARE)]
    return [Suggestion(n, int(others[n].argmax()), float(others[n].max())) for n in order.tolist()]


def _recalibrated(table: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Judged without its worst mistakes, a classifier grows too sure. This counts them again."""
    if (scored := table.any(axis=1)).any():
        scores, objects = np.log(table[scored].clip(min=1e-45)), len(np.unique(groups[scored]))
        table[scored] = softmax(scores / fit_temperature(scores, classes[scored], objects), axis=1)
    return table


def _held_out(
    rows: np.ndarray, classes: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each row's probabilities from a classifier without its group, or zeros if there is none."""
    # The hinge loss learns most from the rows that it gets wrong, so wrong labels sway it more.
    classifier = LinearClassifier(loss="squared", calibrate=True)
    held = classifier.fit(rows, classes, weights, groups=groups).held_out_
    table = np.zeros((len(rows), classes.max() + 1))
    table[held.scored] = held.probabilities
    # Of a very large set, a classifier scores only a sample.
    left = ~held.scored & np.isin(classes, held.truth) & rows.any(axis=1)
    folds = held.groups % _FOLDS
    for fold in np.unique(folds[left]):
        train = folds != fold
        test = left & ~train & np.isin(classes, classes[train])
        if test.any() and len(np.unique(classes[train])) > 1:
            fitted = classifier.fit(rows[train], classes[train], weights[train])
            table[np.ix_(test, fitted.classes_)] = fitted.predict_proba(rows[test])
    return table
