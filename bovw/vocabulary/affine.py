"""The map x → x W + b, which both projects descriptors and scores them against words.

It runs on kernels of our own so that the best word is picked while its scores are still in the
processor's cache, and so that a row's result never depends on which rows come with it.
"""

import math
from typing import Any

import numpy as np

from bovw._runtime.kernels import kernel, kernel_input
from bovw._runtime.simd import find, largest, load, maximum, store, with_low_bits
from bovw.vocabulary.products import (
    BLOCK,
    NEVER,
    PANEL,
    multiply,
    on_cache_line,
    operand,
    pack,
    score_block,
)

_FAR = 10  # a distance from zero, in units of the points' own spread
_MOST_NUMBERED = 4096  # columns, whose numbers leave a score more digits than rounding does


class Affine:
    """The map x → x W + b, for `weights` W of shape (n_in, n_out), exact or `rounded` to bytes."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray, rounded: bool = False) -> None:
        self.n_in, self.n_out = weights.shape
        self.packed = pack(weights, bias, rounded)
        self.rounded = bool(rounded)
        self._terms = weights, bias

    def __reduce__(self) -> tuple[Any, ...]:
        """Pack again after unpickling, since the panels suit only this kind of processor."""
        return type(self), (*self._terms, self.rounded)

    @classmethod
    def nearness(
        cls, centres: np.ndarray, origin: np.ndarray | float = 0.0, rounded: bool = False
    ) -> "Affine":
        """Scores (x − o)·(c − o) − |c − o|²/2, which rank centres c as the distance to x does.

        Scores of two such maps can be compared if they have the same `origin` o.
        """
        moved = (centres - origin).astype(np.float64)
        return cls(moved.T, -(moved * (0.5 * moved + origin)).sum(axis=1), rounded)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = np.empty((len(x), self.n_out), np.float32)
        _apply(self._checked(x), *self.packed, self.rounded, out)
        return out

    def top(self, x: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The columns of each row's `count` highest outputs, best first, and those outputs."""
        return self._top(x, count, sharpness=-1.0)[:2]

    def softmax(self, x: np.ndarray, count: int, sharpness: float) -> tuple[np.ndarray, np.ndarray]:
        """As `top`, but with the softmax of `sharpness` times those outputs."""
        columns, weights, checksum = self._top(x, count, sharpness)
        if not math.isfinite(checksum):
            raise FloatingPointError("Some outputs are NaN or infinite.")
        return columns, weights

    def _top(
        self, x: np.ndarray, count: int, sharpness: float
    ) -> tuple[np.ndarray, np.ndarray, float]:
        columns = np.empty((len(x), min(count, self.n_out)), np.int32)
        values, options = np.empty(columns.shape, np.float32), (self.rounded, sharpness)
        checksum = _top(self._checked(x), *self.packed, self.n_out, *options, columns, values)
        return columns, values, checksum

    def _checked(self, x: np.ndarray) -> np.ndarray:
        if x.ndim != 2 or x.shape[1] != self.n_in:
            raise ValueError(f"Expected rows of {self.n_in} values, but got the shape {x.shape}.")
        return kernel_input(x, np.float32)


def local_origin(points: np.ndarray) -> np.ndarray:
    """Zero, or the mean of points so far from zero that float32 products lose their differences."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    is_far = np.square(mean).sum() > _FAR**2 * np.square(points - mean).sum() / len(points)
    return mean if is_far else np.zeros_like(mean)


@kernel
def _apply(
    x: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    rounded: bool,
    out: np.ndarray,
) -> None:
    values, scales = operand(x, panels, rounded)
    multiply(values, scales, np.arange(len(x), dtype=np.uint32), panels, gains, biases, out)


@kernel
def _top(
    x: np.ndarray,
    panels: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    n_out: int,
    rounded: bool,
    sharpness: float,
    columns: np.ndarray,
    highest: np.ndarray,
) -> float:
    """Return the sum of the `highest` scores, which are softened unless `sharpness` is negative."""
    values, scales = operand(x, panels, rounded)
    rows, numbers = np.arange(len(x), dtype=np.uint32), np.arange(len(gains), dtype=np.int32)
    scores, numbered = on_cache_line(BLOCK * len(gains)), rounded and n_out <= _MOST_NUMBERED
    for start in range(0, len(x), BLOCK):
        block = slice(start, start + BLOCK)
        score_block(values, scales, rows[block], panels, gains, biases, scores)
        _pick(scores, numbers, n_out, numbered, columns[block], highest[block])
    return _soften(highest, sharpness) if sharpness >= 0 else 0.0


@kernel
def _pick(
    scores: np.ndarray,
    numbers: np.ndarray,
    n_out: int,
    numbered: bool,
    columns: np.ndarray,
    highest: np.ndarray,
) -> None:
    """If `numbered`, each score carries its column in its last bits, which saves the search."""
    width, mask = len(numbers), 1
    while mask < width - 1:
        mask = 2 * mask + 1
    for i in range(len(columns) if numbered else 0):
        for j in range(0, width, PANEL):
            plain = load(scores, i * width + j, PANEL)
            store(scores, i * width + j, with_low_bits(plain, mask, load(numbers, j, PANEL)))
    for rank in range(columns.shape[1]):
        for i in range(len(columns)):
            row = i * width
            peaks = load(scores, row, PANEL)
            for panel in range(1, width // PANEL):
                peaks = maximum(peaks, load(scores, row + panel * PANEL, PANEL))
            best = largest(peaks)
            column = int(np.float32(best).view(np.int32) & mask)
            if not numbered:
                for j in range(width - PANEL, -1, -PANEL):
                    lane = find(load(scores, row + j, PANEL), best)
                    column = j + lane if lane < PANEL else column
            column = min(column, n_out - 1)  # in range even for NaN
            columns[i, rank], highest[i, rank] = column, best
            scores[np.uint64(row + column)] = NEVER


@kernel
def _soften(scores: np.ndarray, sharpness: float) -> float:
    """Turn each row of falling scores into its softmax, and return the sum of the old scores."""
    checksum = 0.0
    for i in range(len(scores)):
        best, total, scores[i, 0] = scores[i, 0], np.float32(1), 1
        checksum += best
        for k in range(1, scores.shape[1]):
            checksum += scores[i, k]
            scores[i, k] = np.exp((scores[i, k] - best) * np.float32(sharpness))
            total += scores[i, k]
        for k in range(scores.shape[1]):
            scores[i, k] /= total
    return checksum
