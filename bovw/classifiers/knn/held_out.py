"""The neighbours that training rows have outside their own folds, and the choice of k."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bovw._runtime.threads import map_blocks
from bovw.classifiers.folds import Grouping, affordable_rows
from bovw.classifiers.knn.reference import Reference
from bovw.classifiers.knn.votes import Neighbors
from bovw.classifiers.knn.whitening import PrincipalRows

VOTERS = (1, 3, 5, 10, 20)
_AMPLE_ROWS, _AMPLE_ROWS_PER_CLASS = 1000, 50
_ROUNDING = 1e-9


class Found(NamedTuple):
    """The fold of every training row, and the neighbours of the rows numbered `held`."""

    folds: np.ndarray
    held: np.ndarray
    distances: np.ndarray
    indices: np.ndarray

    def neighbors(self, labels: np.ndarray, weights: np.ndarray) -> Neighbors:
        """The voters. Their `weights` make up for what their classes lose to the query's fold."""
        inside = np.zeros((self.folds.max() + 1, labels.max() + 1))
        np.add.at(inside, (self.folds, labels), 1)
        regrown = inside.sum(axis=0) / np.maximum(inside.sum(axis=0) - inside, 1)
        theirs = labels[self.indices]
        worth = weights[self.indices] * regrown[self.folds[self.held, None], theirs]
        return Neighbors(self.distances, theirs, worth)


def search_plain(reference: Reference, grouping: Grouping, k: int) -> Found:
    """One search serves all folds, if the distances owe nothing to the labels."""
    rows, folds = reference.rows, grouping.folds()
    held = _affordable(grouping, rows.shape[1])
    queries = rows if len(held) == len(folds) else rows[held]
    return Found(folds, held, *reference.nearest(queries, k, (folds[held], folds)))


def search_whitened(
    principal: PrincipalRows,
    prepare: Callable[[np.ndarray, np.ndarray], Reference],
    grouping: Grouping,
    k: int,
) -> Found:
    """Each fold in a space that never saw its labels. `prepare` takes rows and their groups."""
    n_folds = _whitened_folds(grouping.labels)
    folds, held = grouping.folds() % n_folds, _affordable(grouping, principal.n_components)
    shape = len(held), min(k, len(folds))
    found = Found(folds, held, np.full(shape, np.inf), np.zeros(shape, int))

    def search(fold: slice) -> None:
        taught, asked = np.flatnonzero(folds != fold.start), folds[held] == fold.start
        if len(taught) and asked.any():
            rows = principal.whitened_by(grouping.labels, folds != fold.start)
            reference = prepare(rows[taught], grouping.groups[taught])
            distances, indices = reference.nearest(rows[held[asked]], k)
            found.distances[asked, : len(taught)] = distances
            found.indices[asked, : len(taught)] = taught[indices]

    map_blocks(search, n_folds, 1)
    return found


def _whitened_folds(labels: np.ndarray) -> int:
    """Few, since each learns a space of its own. An ample set hardly misses a fifth of its rows."""
    return 5 if len(labels) >= max(_AMPLE_ROWS, _AMPLE_ROWS_PER_CLASS * (labels.max() + 1)) else 10


def choose_voters(
    vote: Callable[[int], np.ndarray], truth: np.ndarray, folds: np.ndarray
) -> tuple[int, np.ndarray]:
    """One of `VOTERS`, chosen by mean per-class accuracy, given the shares of each `vote`.

    Also each row's answer under the choice that the other folds make, which luck does not flatter.
    """
    answers = np.array([vote(k).argmax(axis=1) for k in VOTERS])
    credit = (answers == truth) / np.bincount(truth)[truth]
    without_own = np.array([_largest_good(credit[:, folds != f]) for f in range(folds.max() + 1)])
    return VOTERS[_largest_good(credit)], answers[without_own[folds], np.arange(len(truth))]


def _largest_good(credit: np.ndarray) -> int:
    """The last line of `credit` whose sum is within a standard error of the highest.

    A wider vote is steadier, and more likely to reach one of the few rows of a rare class.
    """
    losses = credit[credit.sum(axis=1).round(9).argmax()] - credit
    is_good = losses.sum(axis=1) <= np.linalg.norm(losses, axis=1) + _ROUNDING
    return int(np.flatnonzero(is_good)[-1])


def _affordable(grouping: Grouping, width: int) -> np.ndarray:
    return grouping.sample(affordable_rows(len(grouping.labels) * (width + 100)))
