"""What a classifier made of its training rows while it had not seen them."""

from dataclasses import dataclass

import numpy as np

from bovw._saved import check_shape
from bovw.classifiers.folds import sample_shares


@dataclass(frozen=True)
class HeldOut:
    """The answers that the training rows got from models fitted without their groups.

    A classifier with `calibrate=True` keeps one as `held_out_`. Classes are given by their
    places in its `classes_`.

    Attributes
    ----------
    groups : array of shape (n_rows,)
        Equal for repeat shots of one object and within each stated group, numbered from 0.
    labels : array of shape (n_rows,)
        The true classes.
    scored : boolean array of shape (n_rows,)
        False for an empty row, one of weight 0, and one whose class has no other group. Of a
        very large set, only a sample of whole groups is scored, taken evenly from the classes.
    probabilities : array of shape (n_scored, n_classes)
    answers : array of shape (n_scored,)
        The classes that `predict` would name.

    Examples
    --------
    >>> from bovw import KNN
    >>> rows, labels = [[9, 1], [8, 2], [1, 9], [2, 8]], ["sea", "sea", "town", "town"]
    >>> held_out = KNN(1, calibrate=True).fit(rows, labels).held_out_
    >>> held_out.answers.tolist(), held_out.truth.tolist()
    ([0, 0, 1, 1], [0, 0, 1, 1])
    """

    groups: np.ndarray
    labels: np.ndarray
    scored: np.ndarray
    probabilities: np.ndarray
    answers: np.ndarray

    def __post_init__(self) -> None:
        check_shape(self, (len(self.labels),), "groups", "labels", "scored")
        check_shape(self, (int(self.scored.sum()),), "answers")
        check_shape(self, (len(self.answers), self.probabilities.shape[-1]), "probabilities")

    @property
    def truth(self) -> np.ndarray:
        """The true classes of the scored rows."""
        return self.labels[self.scored]

    @property
    def shares(self) -> np.ndarray:
        """Weights for the scored rows that restore the proportions of the classes."""
        return sample_shares(self.labels, np.ones(len(self.labels)), self.scored)

    def subset(self, rows: np.ndarray) -> "HeldOut":
        """The same for the rows where the boolean array `rows` is true."""
        kept = rows[self.scored]
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return HeldOut(
            groups,
            self.labels[rows],
            self.scored[rows],
            self.probabilities[kept],
            self.answers[kept],
        )
