"""Inner products of centred rows, or of centred columns."""

from collections.abc import Iterable

import numpy as np

from bovw._runtime.threads import map_blocks
from bovw.classifiers.rows import Rows, dense

_DEPTH = 4096  # how much of the summed dimension is centred at a time
_TILE = 512


def gram_matrix(rows: Rows, mean: np.ndarray) -> np.ndarray:
    """(rows - mean) @ (rows - mean).T. Centring first keeps the precision of float32."""
    spans = _spans(rows.shape[1])
    return _sum_products((dense(rows[:, s]) - mean[s] for s in spans), rows.shape[0], rows.dtype)


def scatter_matrix(rows: Rows, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows - mean).T @ diag(weights) @ (rows - mean), in float64."""
    roots = np.sqrt(weights).astype(rows.dtype)[:, None]
    chunks = (((dense(rows[s]) - mean) * roots[s]).T for s in _spans(rows.shape[0]))
    return _sum_products(chunks, rows.shape[1], np.dtype(float))


def _spans(length: int) -> list[slice]:
    return [slice(start, start + _DEPTH) for start in range(0, length, _DEPTH)]


def _sum_products(chunks: Iterable[np.ndarray], size: int, dtype: np.dtype) -> np.ndarray:
    total = np.zeros((size, size), dtype)
    edges = [slice(start, start + _TILE) for start in range(0, size, _TILE)]
    # The diagonal tiles cost half, so they come last and even out the threads.
    tiles = [(a, b) for n, a in enumerate(edges) for b in edges[:n]] + [(a, a) for a in edges]
    for chunk in chunks:

        def add(task: slice, chunk: np.ndarray = chunk) -> None:
            a, b = tiles[task.start]
            total[a, b] += chunk[a] @ chunk[b].T

        map_blocks(add, len(tiles), 1)
    for a, b in tiles[: -len(edges)]:
        total[b, a] = total[a, b].T
    return total
