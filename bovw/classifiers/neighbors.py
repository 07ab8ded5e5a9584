"""Exact nearest-neighbour search, tile by tile."""

import numpy as np

from bovw._kernels import kernel
from bovw._threads import map_blocks
from bovw.classifiers.distances import Metric
from bovw.classifiers.rows import Rows, dense

_QUERIES = 128
_TILE_VALUES = 1 << 22
_TILE_ROWS = 1024


def row_lengths(rows: Rows, metric: Metric) -> np.ndarray:
    """The L2 length of each row as `metric` sees it, which is 0 for an empty row."""

    def block(part: slice) -> np.ndarray:
        return _lengths(metric.tile(dense(rows[part]), rows.dtype))

    return np.concatenate(map_blocks(block, rows.shape[0], _tile_rows(rows)))


def nearest(
    queries: Rows,
    rows: Rows,
    lengths: np.ndarray,
    metric: Metric,
    k: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and numbers of each query's `k` nearest rows; of equals, the earlier first.

    An empty row and one with features are infinitely far apart. So are a query and a row of the
    same group, given the `groups` of the queries and of the rows.
    """
    step = _tile_rows(rows)

    def block(part: slice) -> tuple[np.ndarray, np.ndarray]:
        asked = metric.tile(dense(queries[part]), rows.dtype)
        asked_lengths = _lengths(asked)
        best = np.full((len(asked), k), np.nan)
        found = np.zeros((len(asked), k), np.int64)
        for start in range(0, rows.shape[0], step):
            span = slice(start, start + step)
            tile = metric.tile(dense(rows[span]), rows.dtype)
            distances = metric.compare(asked, tile, asked_lengths, lengths[span])
            _separate_empty(distances, asked_lengths == 0, lengths[span] == 0)
            if groups is not None:
                distances[groups[0][part, None] == groups[1][span]] = np.inf
            _keep_nearest(np.ascontiguousarray(distances), start, best, found)
        return metric.finish(best), found

    distances, indices = zip(*map_blocks(block, queries.shape[0], _QUERIES), strict=True)
    return np.concatenate(distances), np.concatenate(indices)


def _tile_rows(rows: Rows) -> int:
    return min(_TILE_ROWS, max(8, _TILE_VALUES // rows.shape[1] // 8 * 8))


def _lengths(tile: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(tile, tile))


def _separate_empty(distances: np.ndarray, queries: np.ndarray, rows: np.ndarray) -> None:
    distances[:, rows] = np.inf
    distances[queries] = np.where(rows, 0, np.inf)


@kernel
def _keep_nearest(distances: np.ndarray, first: int, best: np.ndarray, found: np.ndarray) -> None:
    """Insert a tile's distances into each query's sorted list, where NaN marks a free place."""
    last = best.shape[1] - 1
    for query in range(len(distances)):
        worst = best[query, last]
        for row in range(distances.shape[1]):
            distance = distances[query, row]
            if distance >= worst:
                continue
            place = min(last, first + row)
            while place > 0 and best[query, place - 1] > distance:
                best[query, place] = best[query, place - 1]
                found[query, place] = found[query, place - 1]
                place -= 1
            best[query, place] = distance
            found[query, place] = first + row
            worst = best[query, last]
