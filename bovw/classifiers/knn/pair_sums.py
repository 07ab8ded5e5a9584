"""The kernel under every distance: a sum over the columns, for all pairs of rows.

Each lane of a vector is one query, so a sum always runs through the columns in the same order.
A query gets the same distances, to the last bit, alone or in any batch.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import WIDE, absolute, divide, load, store

PRODUCT, ABSOLUTE, SQUARE, CHI2 = range(4)
_NARROW = 8  # lanes for a handful of queries
_SPAN = 512  # columns summed at a time, so that the queries stay in the cache
_ROWS = 6  # rows whose sums stay in registers together


def interleave(queries: np.ndarray) -> np.ndarray:
    """Lay out queries for `pair_sums`: shape (panels, columns, lanes), padded with zeros."""
    lanes = WIDE if len(queries) > _NARROW else _NARROW
    panels = np.zeros((-(-len(queries) // lanes), queries.shape[1], lanes), np.float32)
    for panel, start in zip(panels, range(0, len(queries), lanes), strict=True):
        part = queries[start : start + lanes]
        panel[:, : len(part)] = part.T
    return panels


def pair_sums(kind: int, rows: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """out[i, j] = the sum over columns of the term of this `kind`, for row i and query j."""
    count, _, lanes = panels.shape
    out = np.zeros((len(rows) + _ROWS, count * lanes), np.float32)
    rows = rows.view()
    rows.flags.writeable = False  # or read-only input would be compiled separately
    _compiled(kind, lanes)(rows, panels, out)
    return out[: len(rows)]


@register_jitable(forceinline=True)
def _term(kind: int, queries: Any, value: float) -> Any:
    if kind == PRODUCT:
        return queries * value
    gap = queries - value
    if kind == ABSOLUTE:
        return absolute(gap)
    if kind == SQUARE:
        return gap * gap
    return divide(gap * gap, queries + max(value, np.float32(1e-30)))  # so 0 / 0 counts as 0


@cache
def _compiled(kind: int, lanes: int) -> Callable[..., None]:
    """A kernel with its term and width built in. Only those in use are ever compiled."""

    def add_pairs(rows: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
        last, columns, stride = len(rows) - 1, rows.shape[1], out.shape[1]
        for start in range(0, columns, _SPAN):
            for first in range(0, len(rows), _ROWS):
                # Past the end the last row stands in, so the edge needs no loop of its own.
                r1, r2, r3 = min(first + 1, last), min(first + 2, last), min(first + 3, last)
                r4, r5 = min(first + 4, last), min(first + 5, last)
                for panel in range(len(panels)):
                    s0 = s1 = s2 = s3 = s4 = s5 = load(panels, 0, lanes) * 0
                    for column in range(start, min(start + _SPAN, columns)):
                        queries = load(panels, (panel * columns + column) * lanes, lanes)
                        k = np.uint64(column)  # spares the check for a negative index
                        s0 = s0 + _term(kind, queries, rows[first, k])
                        s1 = s1 + _term(kind, queries, rows[r1, k])
                        s2 = s2 + _term(kind, queries, rows[r2, k])
                        s3 = s3 + _term(kind, queries, rows[r3, k])
                        s4 = s4 + _term(kind, queries, rows[r4, k])
                        s5 = s5 + _term(kind, queries, rows[r5, k])
                    place = first * stride + panel * lanes
                    for sums in (s0, s1, s2, s3, s4, s5):
                        store(out, place, load(out, place, lanes) + sums)
                        place += stride

    add_pairs.__qualname__ = f"add_pairs_{kind}_{lanes}"  # Numba names its cached code by this
    return kernel(add_pairs)
