"""Linking rows that are far more alike than either is to the rows around it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bovw._groups.sketch import sketch
from bovw._runtime.threads import map_blocks

_RANK = 15
_MARGIN = 0.3
_LEAST_WIDTH = 64  # in fewer dimensions, unrelated rows are often close by chance


def find_groups(rows: Any, stated: ArrayLike | None = None) -> np.ndarray:
    """A number from 0 for each row, equal for repeat shots and within each `stated` group."""
    short = sketch(rows.tocsr() if sparse.issparse(rows) else np.asarray(rows))
    groups, filled = np.arange(len(short)), np.flatnonzero(short.any(axis=1))
    seen: dict[bytes, int] = {}
    groups[filled] = [seen.setdefault(short[row].tobytes(), row) for row in filled]
    distinct = np.array(list(seen.values()), int)
    if len(distinct) > 3 and short.shape[1] >= _LEAST_WIDTH:
        first = np.arange(len(short))
        first[distinct] = len(short) + _linked(short[distinct])
        groups = first[groups]
    return join_groups(groups, stated)


def join_groups(groups: ArrayLike, *others: ArrayLike | None) -> np.ndarray:
    """The finest grouping that splits no group of any of these, numbered as they appear."""
    joined = np.unique(np.asarray(groups), return_inverse=True)[1]
    size = len(joined)
    for other in others:
        if other is not None:
            ends = joined, size + np.unique(np.asarray(other), return_inverse=True)[1]
            links = sparse.coo_matrix((np.ones(size), ends), shape=(2 * size, 2 * size))
            joined = connected_components(links, directed=False)[1][joined]
    _, first, joined = np.unique(joined, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[joined]


def _linked(short: np.ndarray) -> np.ndarray:
    short -= short.mean(axis=0)
    short /= np.linalg.norm(short, axis=1, keepdims=True) + 1e-30
    rank = min(_RANK, len(short) // 2)

    def nearest(part: slice) -> tuple[np.ndarray, np.ndarray]:
        cosines = short[part] @ short.T
        found = np.argpartition(-cosines, rank, axis=1)[:, : rank + 1]
        return found, np.take_along_axis(cosines, found, 1)

    found, cosines = map(np.concatenate, zip(*map_blocks(nearest, len(short), 512), strict=True))
    level = cosines.min(axis=1)
    level = np.maximum(level[:, None], level[found])
    one, place = np.nonzero(cosines - level > _MARGIN * (1 - level))
    links = sparse.coo_matrix((np.ones(len(one)), (one, found[one, place])), (len(short),) * 2)
    return connected_components(links, directed=False)[1]
