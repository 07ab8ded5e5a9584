"""The kernel under every distance: a sum over the columns, for all pairs of rows."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from bovw._kernels import kernel

PRODUCT, ABSOLUTE, SQUARE, CHI2 = range(4)
_SPAN = 1024  # columns summed at a time, so that four rows stay in the first-level cache
_inline = register_jitable(fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")


def pair_sums(kind: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """out[i, j] = sum over columns k of the term of this `kind` on a[i, k] and b[j, k]."""
    out = np.zeros((len(a) + 3 & ~3, len(b) + 3 & ~3), a.dtype)
    _add_pairs(kind, _read_only(a), _read_only(b), out)
    return out[: len(a), : len(b)]


def _read_only(rows: np.ndarray) -> np.ndarray:
    """Numba would compile once more for each mix of writable and read-only arrays."""
    view = rows.view()
    view.flags.writeable = False
    return view


@_inline
def _term(kind: int, a: Any, b: Any) -> Any:
    if kind == PRODUCT:
        return a * b
    if kind == ABSOLUTE:
        return abs(a - b)
    if kind == SQUARE:
        return (a - b) * (a - b)
    return (a - b) * (a - b) / (a + b + np.float32(1e-30))  # so 0 / 0 counts as 0


@_inline
def _add(kind: int, sums: tuple, a: Any, b: tuple) -> tuple:
    return (
        sums[0] + _term(kind, a, b[0]),
        sums[1] + _term(kind, a, b[1]),
        sums[2] + _term(kind, a, b[2]),
        sums[3] + _term(kind, a, b[3]),
    )


@_inline
def _four_rows(first: int, rows: int) -> tuple:
    """Past the end the last row stands in, so that the edges need no loops of their own."""
    last = rows - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@kernel
def _add_pairs(kind: int, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    # Four rows meet four rows: sixteen sums stay in registers, fed by eight loads.
    zero = out[0, 0]
    for start in range(0, a.shape[1], _SPAN):
        stop = min(start + _SPAN, a.shape[1])
        for i in range(0, len(a), 4):
            i0, i1, i2, i3 = _four_rows(i, len(a))
            for j in range(0, len(b), 4):
                j0, j1, j2, j3 = _four_rows(j, len(b))
                s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
                for k in range(np.uint64(start), np.uint64(stop)):  # unsigned: no wrap-around
                    column = (b[j0, k], b[j1, k], b[j2, k], b[j3, k])
                    s0 = _add(kind, s0, a[i0, k], column)
                    s1 = _add(kind, s1, a[i1, k], column)
                    s2 = _add(kind, s2, a[i2, k], column)
                    s3 = _add(kind, s3, a[i3, k], column)
                for n in range(4):
                    out[i, j + n] += s0[n]
                    out[i + 1, j + n] += s1[n]
                    out[i + 2, j + n] += s2[n]
                    out[i + 3, j + n] += s3[n]
