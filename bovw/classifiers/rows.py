"""Blocked arithmetic on dense or sparse rows, which never copies a whole matrix."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from bovw._errors import BovwError
from bovw._runtime.threads import map_blocks

Rows: TypeAlias = Any  # a 2-D float array or a SciPy CSR matrix

_BLOCK_VALUES = 1 << 22


def dense(rows: Rows) -> np.ndarray:
    return rows.toarray() if sparse.issparse(rows) else rows


def block_rows(rows: Rows) -> int:
    """How many rows make a block that is worth a thread, and cheap to copy."""
    return max(16, _BLOCK_VALUES // max(1, rows.size // rows.shape[0]))


def is_empty(rows: Rows) -> np.ndarray:
    """Which rows are all zero: the images that had no features."""
    if sparse.issparse(rows):
        return np.diff((rows != 0).indptr) == 0
    empty = ~rows[:, :: max(1, rows.shape[1] // 64)].any(axis=1)  # settles most rows unread
    empty[empty] = [not rows[row].any() for row in np.flatnonzero(empty)]
    return empty


def lengths(rows: Rows) -> np.ndarray:
    """The L2 length of each row."""
    squares = rows.multiply(rows).sum(axis=1) if sparse.issparse(rows) else np.vecdot(rows, rows)
    return np.sqrt(np.ravel(squares))


def check_counts(rows: Rows, user: str, advice: str) -> None:
    if rows.min() < 0:
        raise BovwError(f"Negative values in data passed to {user}, which needs counts. {advice}")


def project(rows: Rows, weights: np.ndarray) -> np.ndarray:
    """rows @ weights.T, in the precision of `weights`."""

    def block(part: slice) -> np.ndarray:
        return rows[part].astype(weights.dtype, copy=False) @ weights.T

    return np.concatenate(map_blocks(block, rows.shape[0], block_rows(rows)))


def combine(shares: np.ndarray, rows: Rows) -> np.ndarray:
    """shares.T @ rows: one weighted sum of the rows for each column of `shares`."""
    factors = np.ascontiguousarray(shares.T, rows.dtype)
    if sparse.issparse(rows):
        return factors @ rows
    return np.hstack(map_blocks(lambda part: factors @ rows[:, part], rows.shape[1], 4096))


def centred_combine(shares: np.ndarray, rows: Rows, mean: np.ndarray) -> np.ndarray:
    """shares.T @ (rows - mean)."""
    return combine(shares, rows) - np.outer(shares.sum(axis=0).astype(mean.dtype), mean)


def class_sums(rows: Rows, labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """The weighted sum of the rows of each class, in float64."""

    def block(part: slice) -> np.ndarray:
        places = labels[part], np.arange(len(labels[part]))
        members = sparse.csr_array((weights[part], places), (classes, len(places[1])))
        return dense(members @ rows[part])

    step = max(block_rows(rows), 8 * classes)  # so that the partial sums stay small
    return sum(map_blocks(block, rows.shape[0], step), np.zeros((classes, rows.shape[1])))
