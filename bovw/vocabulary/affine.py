"""The product x W + b, which both projects descriptors and scores them against words.

It is a kernel of our own so that the best word is picked while its scores are still in the
processor's cache, and so that a row's result never depends on which rows come with it.

A rounded map scales each row of x and each column of W to length 2¹⁵ and rounds them to int16. By
the Cauchy-Schwarz inequality no sum can then overflow int32, and a product is off by about 10⁻⁵ of
the two lengths. Where the processor gains nothing by that, the map stays in float32.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bovw._runtime import simd
from bovw._runtime.kernels import kernel
from bovw._runtime.simd import WIDE, add_product, find, largest, load, maximum, store

_NEVER = -1e30  # the score of the columns that pad the last panel
_FAR = 10  # a distance from zero, in units of the points' own spread
_BLOCK = 16  # rows that are scored together, each panel being read once for all
_LENGTH = 32_700  # just under 2¹⁵, for the rounding


class Operand(NamedTuple):
    """Rows in the form that a map multiplies: each is `values` times its entry in `scales`."""

    values: np.ndarray  # float32, or pairs of int16 seen as int32
    scales: np.ndarray


class Affine:
    """The map x → x W + b, for `weights` W of shape (n_in, n_out), exact or `rounded`."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray, rounded: bool = False) -> None:
        self.n_in, self.n_out = weights.shape
        self.rounded = rounded and simd.HAS_PAIR_PRODUCTS
        padding = -self.n_out % WIDE
        columns, gains = self.operand(np.pad(weights.T, ((0, padding), (0, 0))))
        panels = columns.reshape(-1, WIDE, columns.shape[1]).transpose(0, 2, 1)
        biases = np.pad(np.float32(bias), (0, padding), constant_values=_NEVER)
        self.arrays = _copy_to_cache_line(panels), gains, biases

    @classmethod
    def nearness(
        cls, centres: np.ndarray, origin: np.ndarray | float = 0.0, rounded: bool = False
    ) -> "Affine":
        """Scores (x − o)·(c − o) − |c − o|²/2, which rank centres c as the distance to x does.

        Scores of two such maps can be compared if they have the same `origin` o.
        """
        moved = (centres - origin).astype(np.float64)
        return cls(moved.T, -(moved * (0.5 * moved + origin)).sum(axis=1), rounded)

    def operand(self, x: np.ndarray) -> Operand:
        """The rows `x`, ready for this map and for any other that is rounded as it is."""
        if x.ndim != 2 or x.shape[1] != self.n_in:
            raise ValueError(f"Expected rows of {self.n_in} values, but got the shape {x.shape}.")
        x = np.require(x, np.float32, ["C", "W"])
        if not self.rounded:
            return Operand(x, np.ones(len(x), np.float32))
        shorts, scales = _round(x)
        return Operand(shorts.view(np.int32), scales)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.apply(self.operand(x))

    def apply(self, x: Operand) -> np.ndarray:
        out = np.empty((len(x.values), self.n_out), np.float32)
        _apply(*x, np.arange(len(out)), *self.arrays, out)
        return out

    def top(self, x: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The columns of each row's `count` highest outputs, best first, and those outputs."""
        columns = np.empty((len(x), min(count, self.n_out)), np.int32)
        scores = np.empty(columns.shape, np.float32)
        _top(*self.operand(x), np.arange(len(x)), *self.arrays, columns, scores)
        return np.minimum(columns, self.n_out - 1, out=columns), scores  # in range even for NaN


class AffineChoice:
    """Several maps of one shape, of which each row takes one."""

    def __init__(self, maps: Sequence[Affine]) -> None:
        self.n_out = maps[0].n_out
        panels, gains, biases = map(np.array, zip(*(one.arrays for one in maps), strict=True))
        self.arrays = _copy_to_cache_line(panels), gains, biases

    def apply(self, x: Operand, choices: np.ndarray) -> np.ndarray:
        out = np.empty((len(choices), self.n_out), np.float32)
        _apply_chosen(*x, choices, *self.arrays, out)
        return out


def local_origin(points: np.ndarray) -> np.ndarray:
    """Zero, or the mean of points so far from zero that float32 products lose their differences."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    is_far = np.square(mean).sum() > _FAR**2 * np.square(points - mean).sum() / len(points)
    return mean if is_far else np.zeros_like(mean)


def _copy_to_cache_line(array: np.ndarray) -> np.ndarray:
    copy = _on_cache_line(array.size).view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


@kernel
def _on_cache_line(size: int) -> np.ndarray:
    """Empty floats that start on a cache line, where wide loads are twice as quick."""
    spare = np.empty(size + 16, np.float32)
    start = -np.int64(spare.ctypes.data // 4) % 16
    return spare[start : start + size]


@kernel
def _round(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row as an even number of int16, and the factor that restores its length."""
    n_in = x.shape[1]
    shorts, scales = np.empty((len(x), n_in + n_in % 2), np.int16), np.empty(len(x), np.float32)
    whole = n_in // 8 * 8
    for i in range(len(x)):
        squares = np.float32(0)
        if whole:
            sums = simd.zeros_like(load(x, 0, 8))
            for d in range(0, whole, 8):
                values = load(x, i * n_in + d, 8)
                sums = sums + values * values
            squares = simd.total(sums)
        for d in range(whole, n_in):
            squares += x[i, d] * x[i, d]
        scales[i] = np.sqrt(squares) / np.float32(_LENGTH) + np.float32(1e-30)
    for i in range(len(x)):
        gain = np.float32(1) / scales[i]
        shorts[i, -1] = 0
        for d in range(0, whole, 8):
            simd.store_rounded(shorts, i * shorts.shape[1] + d, load(x, i * n_in + d, 8) * gain)
        for d in range(whole, n_in):
            shorts[i, d] = np.rint(x[i, d] * gain)
    return shorts, scales


@kernel
def _score_block(
    x: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score up to _BLOCK `rows`, four of them against one panel at a time."""
    depth, last, width = x.shape[1], len(rows) - 1, len(panels) * WIDE
    for p in range(len(panels)):
        panel = p * depth * WIDE
        for i in range(0, len(rows), 4):
            r0, r1 = rows[i], rows[min(i + 1, last)]
            r2, r3 = rows[min(i + 2, last)], rows[min(i + 3, last)]
            s0 = s1 = s2 = s3 = simd.zeros_like(load(panels, panel, WIDE))
            for d in range(depth):
                w = load(panels, panel + d * WIDE, WIDE)
                s0, s1 = add_product(s0, w, x[r0, d]), add_product(s1, w, x[r1, d])
                s2, s3 = add_product(s2, w, x[r2, d]), add_product(s3, w, x[r3, d])
            gain, bias = load(gains, p * WIDE, WIDE), load(biases, p * WIDE, WIDE)
            at = i * width + p * WIDE
            store(scores, at, simd.as_floats(s0, gain * scales[r0]) + bias)
            store(scores, at + width, simd.as_floats(s1, gain * scales[r1]) + bias)
            store(scores, at + 2 * width, simd.as_floats(s2, gain * scales[r2]) + bias)
            store(scores, at + 3 * width, simd.as_floats(s3, gain * scales[r3]) + bias)


@kernel
def _apply(
    x: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    out: np.ndarray,
) -> None:
    width, n_out = len(panels) * WIDE, out.shape[1]
    scores, whole = _on_cache_line(_BLOCK * width), n_out // 8 * 8
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        _score_block(x, scales, block, panels, gains, biases, scores)
        for i in range(len(block)):
            for j in range(0, whole, 8):
                store(out, block[i] * n_out + j, load(scores, i * width + j, 8))
            for j in range(whole, n_out):
                out[block[i], j] = scores[i * width + j]


@kernel
def _apply_chosen(
    x: np.ndarray,
    scales: np.ndarray,
    choices: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    out: np.ndarray,
) -> None:
    rows = np.empty(len(x) + 1, np.int64)
    for choice in range(len(panels)):
        count = 0
        for i in range(len(x)):
            rows[count] = i
            count += choices[i] == choice
        _apply(x, scales, rows[:count], panels[choice], gains[choice], biases[choice], out)


@kernel
def _top(
    x: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    width = len(panels) * WIDE
    scores = _on_cache_line(_BLOCK * width)
    for start in range(0, len(x), _BLOCK):
        _score_block(x, scales, rows[start : start + _BLOCK], panels, gains, biases, scores)
        for rank in range(columns.shape[1]):
            for i in range(min(_BLOCK, len(x) - start)):
                row = i * width
                peaks = load(scores, row, WIDE)
                for j in range(WIDE, width, WIDE):
                    peaks = maximum(peaks, load(scores, row + j, WIDE))
                best, column = largest(peaks), width - 1
                for j in range(width - WIDE, -1, -WIDE):
                    lane = find(load(scores, row + j, WIDE), best)
                    column = j + lane if lane < WIDE else column
                columns[start + i, rank], values[start + i, rank] = column, best
                scores[row + column] = _NEVER
