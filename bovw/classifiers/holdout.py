"""Which training rows must be held out together, and which are worth holding out."""

from dataclasses import dataclass
from hashlib import sha1
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bovw.classifiers.rows import Rows, dense, is_empty

_BATCH_ROWS = 512


@dataclass(frozen=True)
class Holdout:
    """The plan for scoring training rows as if they were new.

    `groups` numbers the rows from 0, alike for views of one image and for exact copies. A row is
    `scorable` if it has features and its class still has a row once its group is left out.
    """

    groups: np.ndarray
    scorable: np.ndarray

    @classmethod
    def plan(cls, rows: Rows, labels: np.ndarray, groups: ArrayLike | None = None) -> Self:
        empty = is_empty(rows)
        merged = _first_copies(rows, empty)
        if groups is not None:
            merged = _join(merged, np.unique(np.asarray(groups), return_inverse=True)[1])
        merged = np.unique(merged, return_inverse=True)[1]
        pairs = np.unique(labels[~empty] * len(labels) + merged[~empty])
        groups_per_class = np.bincount(pairs // len(labels), minlength=labels.max() + 1)
        return cls(merged, ~empty & (groups_per_class[labels] > 1))

    def sample(self, most: int) -> np.ndarray:
        """Up to `most` scorable rows, in order: always the same ones, from all over the data."""
        rows = np.flatnonzero(self.scorable)
        return np.sort(np.random.default_rng(0).permutation(rows)[:most])

    def whole_groups(self, most: int) -> np.ndarray:
        """Up to `most` rows, in order, that split no group but the last one drawn."""
        turn = np.random.default_rng(0).permutation(self.groups.max() + 1)[self.groups]
        return np.sort(np.argsort(turn, kind="stable")[:most])

    def count_groups(self, rows: np.ndarray) -> int:
        return len(np.unique(self.groups[rows]))

    def subset(self, rows: np.ndarray) -> Self:
        return type(self)(np.unique(self.groups[rows], return_inverse=True)[1], self.scorable[rows])

    def batches(self, rows: np.ndarray) -> list[np.ndarray]:
        """The groups that have one of `rows`, one to a line, stacked with others of their size."""
        wanted = np.flatnonzero(np.isin(self.groups, self.groups[rows]))
        order = wanted[np.argsort(self.groups[wanted], kind="stable")]
        sizes = np.bincount(self.groups)[self.groups[order]]
        stacks = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
        return [
            batch
            for stack in stacks
            for batch in np.array_split(stack, min(len(stack), stack.size // _BATCH_ROWS + 1))
        ]


def _first_copies(rows: Rows, empty: np.ndarray) -> np.ndarray:
    """For each row, the first row that equals it."""
    # Only rows that agree on a cheap sum are read in full.
    glimpse = rows if sparse.issparse(rows) else rows[:, :: max(1, rows.shape[1] // 256)]
    _, kind, counts = np.unique(
        np.ravel(glimpse.sum(axis=1, dtype=float)), return_inverse=True, return_counts=True
    )
    first = np.arange(rows.shape[0])
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero((counts[kind] > 1) & ~empty):
        digest = sha1(dense(rows[row : row + 1]).tobytes(), usedforsecurity=False).digest()
        first[row] = seen.setdefault(digest, int(row))
    return first


def _join(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The finest grouping that splits no group of either numbering."""
    size = len(one)
    links = sparse.coo_matrix((np.ones(size), (one, size + other)), shape=(2 * size, 2 * size))
    return connected_components(links, directed=False)[1][one]
