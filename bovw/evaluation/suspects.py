"""Labels that are probably wrong: a classifier that has not seen the image names another class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from bovw._structure import group_keywords, set_everywhere
from bovw.images import Displayed
from bovw.presets import make_model

_LEAST_ODDS = 2.0  # of the suggested class against the given one
_DOUBTED_WEIGHT = 0.05
_FOLDS = 3


class Doubt(NamedTuple):
    """The image at `position` is of the class `suggested` with this held-out probability."""

    position: int
    suggested: int
    probability: float


def doubt_labels(
    images: Sequence[Any], classes: np.ndarray, groups: np.ndarray, verbose: bool
) -> list[Doubt]:
    """The images whose class, numbered from 0, is probably wrong, the likeliest first."""
    encoder = make_model("accurate")[:-1]
    set_everywhere(encoder, "verbose", verbose)
    shown = [Displayed(image) for image in images]
    rows = encoder.fit_transform(shown, classes, **group_keywords(encoder, groups))
    return doubt_rows(rows, classes, groups)


def doubt_rows(rows: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> list[Doubt]:
    """The same for encoded images. Wrong labels blur the first opinion, so a second is taken."""
    classifier = make_model("accurate")[-1]
    first = _odds(_held_out(classifier, rows, classes, groups, np.ones(len(rows))), classes)
    weights = np.where(first > _LEAST_ODDS, _DOUBTED_WEIGHT, 1)
    table = _held_out(classifier, rows, classes, groups, weights)
    odds = _odds(table, classes)
    order = np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > _LEAST_ODDS)]
    return [Doubt(n, int(table[n].argmax()), float(table[n].max())) for n in order.tolist()]


def _odds(table: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How much likelier the best class is than the given one; 0 where there is no opinion."""
    return table.max(axis=1) / (table[np.arange(len(table)), classes] + 1e-30)


def _held_out(
    classifier: Any, rows: np.ndarray, classes: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each row's probabilities from a classifier without its group, or zeros if there is none."""
    held = clone(classifier).fit(rows, classes, weights, groups=groups).held_out_
    table = np.zeros((len(rows), classes.max() + 1))
    table[held.scored] = held.probabilities
    # Of a very large set, a classifier scores only a sample.
    left, folds = (
        ~held.scored & np.isin(classes, held.truth) & rows.any(axis=1),
        held.groups % _FOLDS,
    )
    for fold in np.unique(folds[left]):
        train = folds != fold
        test = left & ~train & np.isin(classes, classes[train])
        if test.any() and len(np.unique(classes[train])) > 1:
            fitted = clone(classifier).fit(rows[train], classes[train], weights[train])
            table[np.ix_(test, fitted.classes_)] = fitted.predict_proba(rows[test])
    return table
