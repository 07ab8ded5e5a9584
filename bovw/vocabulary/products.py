"""The kernels of the product x W + b, in float32 or in bytes.

W is cut into panels of as many columns as two vectors hold. Four rows of x pass a panel at once.

A rounded product multiplies bytes and adds them up in int16, with two sums for each output that
take the pairs of inputs in turn. Each row of x is scaled to length 127, and each column of W as far
as the Cauchy-Schwarz inequality keeps those sums in range. A product is then off by about 0.3% of
the two lengths. The processor wants x unsigned, so 128 is added to it, and each sum starts at the
value that cancels this. A processor that is no quicker at bytes multiplies the same whole numbers
as floats, so a model gives the same answers everywhere.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from bovw._runtime import simd
from bovw._runtime.kernels import kernel
from bovw._runtime.simd import add_product, load, store

PANEL = min(simd.WIDE, 32)  # columns; more would be mostly padding for a projection to 30
NEVER = -1e30  # the score of the columns that pad the last panel
BLOCK = 16  # rows that are scored together

_CACHED_VALUES = 3072  # of the panels, which stay in the first cache while a block passes
_BYTE, _OFFSET, _SHORT = 127, 128, 32_767


class Packed(NamedTuple):
    """W and b as the kernels read them. An int32 in the panels holds four bytes."""

    panels: np.ndarray  # (n_panels, 1 + depth, PANEL); the first line holds the starts of the sums
    gains: np.ndarray  # what restores each rounded column
    biases: np.ndarray


def pack(weights: np.ndarray, bias: np.ndarray, rounded: bool) -> Packed:
    """The product by `weights` of shape (n_in, n_out), exact or `rounded`."""
    padding = -weights.shape[1] % PANEL
    columns = np.pad(np.ascontiguousarray(weights.T, np.float32), ((0, padding), (0, 0)))
    gains, starts = np.ones(len(columns), np.float32), np.zeros_like(columns[:, :1])
    if rounded:
        columns, gains = _round_columns(columns)
    if rounded and simd.HAS_BYTE_PRODUCTS:
        sums = columns.reshape(len(columns), -1, 2, 2).sum(axis=(1, 3))
        starts = (-_OFFSET * sums).astype(np.int16).view(np.int32)
        columns = columns.astype(np.int8).view(np.int32)
    panels = np.hstack([starts, columns]).reshape(-1, PANEL, 1 + columns.shape[1]).mT
    biases = np.pad(np.float32(bias), (0, padding), constant_values=NEVER)
    return Packed(_copy_to_cache_line(panels), gains, biases)


def stack(products: list[Packed]) -> Packed:
    """Products of one shape, with a first axis that chooses among them."""
    panels, gains, biases = map(np.array, zip(*products, strict=True))
    return Packed(_copy_to_cache_line(panels), gains, biases)


def operand(x: np.ndarray, panels: np.ndarray, rounded: bool) -> tuple[np.ndarray, np.ndarray]:
    """Inside a kernel: the rows `x` in the type of the `panels`, and what restores each row."""
    if not rounded:
        return x, np.ones(len(x), np.float32)
    values, scales = _round_rows(x)
    return values.astype(np.float32) - np.float32(_OFFSET), scales


@overload(operand)
def _compiled_operand(x: np.ndarray, panels: np.ndarray, rounded: bool) -> Any:
    def in_bytes(x: np.ndarray, panels: np.ndarray, rounded: bool) -> Any:
        values, scales = _round_rows(x)
        return values.view(np.int32), scales

    return in_bytes if panels.dtype == types.int32 else operand


def _copy_to_cache_line(array: np.ndarray) -> np.ndarray:
    copy = on_cache_line(array.size).view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


@kernel
def on_cache_line(size: int) -> np.ndarray:
    """Empty floats that start on a cache line, where wide loads are twice as quick."""
    spare = np.empty(size + 16, np.float32)
    start = -np.int64(spare.ctypes.data // 4) % 16
    return spare[start : start + size]


def _round_columns(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column as whole numbers that fit in bytes, and the factor that restores it."""
    pairs = np.pad(columns, ((0, 0), (0, -columns.shape[1] % 4))).reshape(len(columns), -1, 2, 2)
    slack = (2 * pairs.shape[1]) ** 0.5 / 2  # the most that rounding adds to a length
    for_sums = np.linalg.norm(pairs, axis=(1, 3)).max(axis=1) / (_SHORT / (_BYTE + slack) - slack)
    for_pairs = np.abs(pairs).sum(axis=3).max(axis=(1, 2)) / _BYTE  # two products saturate
    gains = np.maximum(for_sums, for_pairs) + np.float32(1e-30)
    return np.rint(pairs.reshape(len(columns), -1) / gains[:, None]), gains


@kernel
def _round_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row as offset bytes, and the factor that restores its length."""
    n_in, width = x.shape[1], (x.shape[1] + 3) // 4 * 4
    out, scales = np.empty((len(x), width), np.uint8), np.empty(len(x), np.float32)
    whole, middle = n_in // 16 * 16, np.float32(_OFFSET + 0.5)
    for start in range(0, len(x), BLOCK):
        block = range(start, min(start + BLOCK, len(x)))
        for i in block:
            squares = np.float32(0)
            if whole:
                sums = load(x, i * n_in, 16) * load(x, i * n_in, 16)
                for d in range(16, whole, 16):
                    sums = sums + load(x, i * n_in + d, 16) * load(x, i * n_in + d, 16)
                squares = simd.total(sums)
            for d in range(whole, n_in):
                squares += x[i, d] * x[i, d]
            scales[i] = np.sqrt(squares) / np.float32(_BYTE) + np.float32(1e-30)
        for i in block:  # the bytes that pad a row meet weights of 0
            gain = np.float32(1) / scales[i]
            if not whole:
                for d in range(n_in):
                    out[i, d] = x[i, d] * gain + middle
                continue
            for d in range(0, n_in, 16):
                at = min(d, n_in - 16)
                simd.store_bytes(out, i * width + at, load(x, i * n_in + at, 16) * gain + middle)
    return out, scales


@kernel
def score_block(
    x: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score up to BLOCK `rows`, four of them against one panel at a time."""
    depth, last, width = x.shape[1], len(rows) - 1, len(panels) * PANEL
    span = 1 + _CACHED_VALUES // (depth * PANEL)
    for first in range(0, len(panels), span):
        for i in range(0, len(rows), 4):
            r0, r1 = rows[i], rows[min(i + 1, last)]
            r2, r3 = rows[min(i + 2, last)], rows[min(i + 3, last)]
            u0, u1, u2, u3 = scales[r0], scales[r1], scales[r2], scales[r3]
            for p in range(first, min(first + span, len(panels))):
                panel = (p * (1 + depth) + 1) * PANEL
                s0 = s1 = s2 = s3 = load(panels, panel - PANEL, PANEL)
                for d in range(depth):
                    w = load(panels, panel + d * PANEL, PANEL)
                    s0, s1 = add_product(s0, w, x[r0, d]), add_product(s1, w, x[r1, d])
                    s2, s3 = add_product(s2, w, x[r2, d]), add_product(s3, w, x[r3, d])
                gain, bias = load(gains, p * PANEL, PANEL), load(biases, p * PANEL, PANEL)
                at = i * width + p * PANEL
                store(scores, at, simd.as_floats(s0) * (gain * u0) + bias)
                store(scores, at + width, simd.as_floats(s1) * (gain * u1) + bias)
                store(scores, at + 2 * width, simd.as_floats(s2) * (gain * u2) + bias)
                store(scores, at + 3 * width, simd.as_floats(s3) * (gain * u3) + bias)


@kernel
def multiply(
    x: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the outputs of these `rows` of an operand to the same rows of `out`."""
    width, n_out = len(panels) * PANEL, out.shape[1]
    scores, whole = on_cache_line(BLOCK * width), n_out // 8 * 8
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        score_block(x, scales, block, panels, gains, biases, scores)
        for i in range(len(block)):
            for j in range(0, whole, 8):
                store(out, block[i] * n_out + j, load(scores, i * width + j, 8))
            for j in range(whole, n_out):
                out[block[i], j] = scores[i * width + j]
