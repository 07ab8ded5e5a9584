"""The product x W + b, which both projects descriptors and scores them against words.

It is a kernel of our own so that the best word is picked while its scores are still in the
processor's cache, and so that a row's result never depends on which rows come with it.
"""

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import WIDE, find, largest, load, maximum, store

_NEVER = -1e30  # the score of the columns that pad the last panel
_FAR = 10  # a distance from zero, in units of the points' own spread
_BLOCK = 16  # rows that are scored together, each panel being read once for all


class Affine:
    """The map x → x W + b, for `weights` W of shape (n_in, n_out)."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray) -> None:
        self.n_in, self.n_out = weights.shape
        stacked = np.zeros((self.n_in + 1, -(-self.n_out // WIDE) * WIDE), np.float32)
        stacked[:-1, : self.n_out] = weights
        stacked[-1] = _NEVER
        stacked[-1, : self.n_out] = bias
        panels = stacked.reshape(self.n_in + 1, -1, WIDE).transpose(1, 0, 2)
        self._panels = _aligned(panels.size).reshape(panels.shape)
        self._panels[:] = panels

    @classmethod
    def nearness(cls, centres: np.ndarray, origin: np.ndarray | float = 0.0) -> "Affine":
        """Scores (x − o)·(c − o) − |c − o|²/2, which rank centres c as the distance to x does.

        Scores of two such maps can be compared if they have the same `origin` o.
        """
        moved = (centres - origin).astype(np.float64)
        return cls(moved.T, -(moved * (0.5 * moved + origin)).sum(axis=1))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = np.empty((len(x), self.n_out), np.float32)
        _apply(self._rows(x), self._panels, out)
        return out

    def top(self, x: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The columns of each row's `count` highest outputs, best first, and those outputs."""
        columns = np.empty((len(x), min(count, self.n_out)), np.int32)
        scores = np.empty(columns.shape, np.float32)
        _top(self._rows(x), self._panels, columns, scores)
        return np.minimum(columns, self.n_out - 1, out=columns), scores  # in range even for NaN

    def _rows(self, x: np.ndarray) -> np.ndarray:
        if x.ndim != 2 or x.shape[1] != self.n_in:
            raise ValueError(f"Expected rows of {self.n_in} values, but got the shape {x.shape}.")
        return np.require(x, np.float32, ["C", "W"])


def local_origin(points: np.ndarray) -> np.ndarray:
    """Zero, or the mean of points so far from zero that float32 products lose their differences."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    is_far = np.square(mean).sum() > _FAR**2 * np.square(points - mean).sum() / len(points)
    return mean if is_far else np.zeros_like(mean)


@kernel
def _aligned(size: int) -> np.ndarray:
    """Empty floats that start on a cache line, where wide loads are twice as quick."""
    spare = np.empty(size + 16, np.float32)
    start = -np.int64(spare.ctypes.data // 4) % 16
    return spare[start : start + size]


@kernel
def _score_block(x: np.ndarray, start: int, panels: np.ndarray, scores: np.ndarray) -> None:
    """Score up to _BLOCK rows from `start`, four rows against one panel at a time."""
    n_in, last, width = x.shape[1], len(x) - 1, len(panels) * WIDE
    for p in range(len(panels)):
        panel = p * (n_in + 1) * WIDE
        for i in range(start, min(start + _BLOCK, len(x)), 4):
            x0, x1, x2, x3 = x[i], x[min(i + 1, last)], x[min(i + 2, last)], x[min(i + 3, last)]
            s0 = s1 = s2 = s3 = load(panels, panel + n_in * WIDE, WIDE)
            for d in range(n_in):
                w = load(panels, panel + d * WIDE, WIDE)
                s0, s1, s2, s3 = s0 + w * x0[d], s1 + w * x1[d], s2 + w * x2[d], s3 + w * x3[d]
            at = (i - start) * width + p * WIDE
            store(scores, at, s0)
            store(scores, at + width, s1)
            store(scores, at + 2 * width, s2)
            store(scores, at + 3 * width, s3)


@kernel
def _apply(x: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    width = len(panels) * WIDE
    scores = _aligned(_BLOCK * width)
    for start in range(0, len(x), _BLOCK):
        _score_block(x, start, panels, scores)
        for i in range(min(_BLOCK, len(x) - start)):
            row, source = out[start + i], scores[i * width :]
            for j in range(len(row)):
                row[j] = source[j]


@kernel
def _top(x: np.ndarray, panels: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    width = len(panels) * WIDE
    scores = _aligned(_BLOCK * width)
    for start in range(0, len(x), _BLOCK):
        _score_block(x, start, panels, scores)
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
