"""The ways in: all the rows at once, or a batch at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bovw._groups.fingerprints import Fingerprints
from bovw._groups.linking import join_groups, link_sketches
from bovw._groups.sketch import learn_factors, sketch


def find_groups(
    rows: Any, stated: ArrayLike | None = None, *, labels: ArrayLike | None = None
) -> np.ndarray:
    """Number the rows, alike for repeat shots of one object.

    Two rows are linked if they are far more alike than either is to the other rows around it.
    Equal rows always share a group, except all-zero ones, which had no features to compare. Among
    rows of under 64 columns, only equal ones do.

    Parameters
    ----------
    rows : array or sparse matrix of shape (n_rows, n_features)
    stated : array of shape (n_rows,), or None
        Names of groups that are known. They join those that are found.
    labels : array of shape (n_rows,), or None
        Only the sizes of the classes are used, to tell a uniform class from a much repeated object.

    Returns
    -------
    int array of shape (n_rows,)
        Numbered from 0 in order of appearance.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> objects = rng.normal(size=(20, 500))
    >>> shots = objects[[*range(20), 3, 3]] + 0.5 * rng.normal(size=(22, 500))
    >>> find_groups(shots)[-4:].tolist()
    [18, 19, 3, 3]
    """
    return learn_groups(rows, stated, labels=labels)[0]


def learn_groups(
    rows: Any, stated: ArrayLike | None = None, *, labels: ArrayLike | None = None
) -> tuple[np.ndarray, Fingerprints | None]:
    """As `find_groups`, with fingerprints of the rows, unless they are too narrow or all equal."""
    rows = _as_rows(rows)
    factors = learn_factors(rows)
    groups, survey = link_sketches(sketch(rows, factors), labels)
    return join_groups(groups, stated), Fingerprints.of(factors, survey) if survey else None


class RepeatWatch:
    """Looks for repeat shots in rows that come a batch at a time, keeping 4 kB of each.

    Parameters
    ----------
    training : Fingerprints or None
        Those of the training rows, if the model has them.
    """

    def __init__(self, training: Fingerprints | None = None) -> None:
        self._training = training
        self._factors = None if training is None else training.factors
        self._sketches: list[np.ndarray] = []

    def add(self, rows: Any) -> None:
        rows = _as_rows(rows)
        if self._factors is None:
            self._factors = learn_factors(rows)
        self._sketches.append(sketch(rows, self._factors))

    def seen_in_training(self) -> np.ndarray | None:
        """Which rows repeat a training row, or None if that is not known."""
        if self._training is None or not self._sketches:
            return None
        return self._training.repeated_by(np.concatenate(self._sketches))

    def groups(self, labels: np.ndarray, stated: ArrayLike | None = None) -> np.ndarray:
        """As `find_groups`, for all the rows that were added. Without any, only `stated` counts."""
        if not self._sketches:
            return join_groups(np.arange(len(labels)), stated)
        return join_groups(link_sketches(np.concatenate(self._sketches), labels)[0], stated)


def _as_rows(rows: Any) -> Any:
    rows = rows.tocsr() if sparse.issparse(rows) else np.asarray(rows)
    return rows if rows.dtype in (np.float32, np.float64) else rows.astype(np.float32)
