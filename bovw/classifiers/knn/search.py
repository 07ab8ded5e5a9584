"""Exact nearest-neighbour search, tile by tile."""

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.threads import map_blocks
from bovw.classifiers.knn.distances import Metric
from bovw.classifiers.knn.pair_sums import PRODUCT, SQUARE, interleave, pair_sums
from bovw.classifiers.rows import Rows

_QUERIES = 128
_TILE_VALUES = 1 << 21
_TILE_ROWS = 510


def row_lengths(rows: Rows, metric: Metric) -> np.ndarray:
    """The L2 length of each row as `metric` sees it, which is 0 for an empty row."""
    blocks = map_blocks(lambda part: _lengths(metric.tile(rows[part])), rows.shape[0], _step(rows))
    return np.concatenate(blocks)


def nearest(
    queries: Rows,
    rows: Rows,
    lengths: np.ndarray,
    metric: Metric,
    k: int,
    stretch: np.ndarray,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and numbers of each query's `k` nearest rows; of equals, the earlier first.

    Distances to each row are multiplied by its `stretch`. An empty row and one with features are
    infinitely far apart. So are a query and a row of the same group, given the `groups` of the
    queries and of the rows.
    """
    query_groups, row_groups = groups or (np.full(queries.shape[0], -1), np.arange(rows.shape[0]))
    scales, step, cosine = _reciprocal(lengths), _step(rows), metric.term == PRODUCT
    factors = (stretch ** (2 if metric.term == SQUARE else 1)).astype(np.float32)

    def block(part: slice) -> tuple[np.ndarray, np.ndarray]:
        asked = metric.tile(queries[part])
        panels = interleave(asked)
        sides = (_reciprocal(_lengths(asked)), query_groups[part], scales, row_groups)
        best = np.full((len(asked), k), np.nan, np.float32)
        found = np.zeros((len(asked), k), np.int64)
        for start in range(0, rows.shape[0], step):
            sums = pair_sums(metric.term, metric.tile(rows[start : start + step]), panels)
            _keep_nearest(sums, start, cosine, *sides, factors, best, found)
        return metric.finish(best.astype(float)), found

    distances, indices = zip(*map_blocks(block, queries.shape[0], _QUERIES), strict=True)
    return np.concatenate(distances), np.concatenate(indices)


def _step(rows: Rows) -> int:
    return min(_TILE_ROWS, max(1, _TILE_VALUES // rows.shape[1] // 6) * 6)


def _lengths(tile: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(tile, tile))


def _reciprocal(lengths: np.ndarray) -> np.ndarray:
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


@kernel
def _keep_nearest(
    sums: np.ndarray,
    first: int,
    cosine: bool,
    query_scales: np.ndarray,
    query_groups: np.ndarray,
    row_scales: np.ndarray,
    row_groups: np.ndarray,
    row_factors: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    """Insert a tile's distances into each query's sorted list, where NaN marks a free place.

    A scale is 1 / length, or 0 for an empty row.
    """
    last = best.shape[1] - 1
    worst = np.empty(len(best), np.float32)
    for query in range(len(best)):
        worst[query] = best[query, last]
    for line in range(len(sums)):
        row, scale = first + line, row_scales[first + line]
        if cosine:
            for query in range(len(best)):
                sums[line, query] = np.float32(1) - sums[line, query] * query_scales[query] * scale
        for query in range(len(best)):
            distance = sums[line, query] * row_factors[row]
            if distance >= worst[query]:
                continue
            if (scale == 0) != (query_scales[query] == 0) or row_groups[row] == query_groups[query]:
                distance = np.float32(np.inf)
            elif scale == 0:
                distance = np.float32(0)
            if distance >= worst[query]:
                continue
            place = min(last, row)
            while place > 0 and best[query, place - 1] > distance:
                best[query, place] = best[query, place - 1]
                found[query, place] = found[query, place - 1]
                place -= 1
            best[query, place], found[query, place] = distance, row
            worst[query] = best[query, last]
