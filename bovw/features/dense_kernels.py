"""The two passes of dense SIFT.

A patch is 4 × 4 cells, and overlapping patches have cells in common, so all the cells lie on one
lattice. The first pass fills that lattice with 8-bin orientation histograms; the second gathers 16
of them for each patch and normalises.

A gradient g is shared between the two bin directions d that enclose it, as the sides of a
parallelogram: bin k gets max(0, min(d[k-1] × g, g × d[k+1])) / sin 45°. That is within 9% of
linear interpolation in the angle, and takes no arctangent or square root.
"""

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import load, maximum, minimum, sqrt, store, total

CLIP = 0.2  # Lowe's limit on one entry of the unit-length descriptor

# Bins turn anticlockwise on screen, as OpenCV's do. Rows: the factors of gx and gy in each product.
_BEFORE, _AFTER = (np.pi / 4 * (np.arange(8) + turn) for turn in (-1, 1))
_SIDES = np.sqrt(2, dtype=np.float32) * np.array(
    [-np.sin(_BEFORE), -np.cos(_BEFORE), np.sin(_AFTER), np.cos(_AFTER)], np.float32
).round(7)

# Lowe's Gaussian window, with sigma half the patch, taken at the centre of each cell.
_FALLOFF = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
_WINDOW = np.outer(_FALLOFF, _FALLOFF).astype(np.float32).ravel()


@kernel
def fill_cells(
    grey: np.ndarray, top: int, start: int, taps: np.ndarray, tops: np.ndarray, lefts: np.ndarray
) -> np.ndarray:
    """For each of `tops` × `lefts`, in rising order, the histogram under `taps` × `taps`.

    They are measured from the gradient whose 3 × 3 pixels of `grey` begin at (top, start).
    """
    x0, y0 = load(_SIDES, 0, 8), load(_SIDES, 8, 8)
    x1, y1 = load(_SIDES, 16, 8), load(_SIDES, 24, 8)
    cells = np.zeros((len(tops), len(lefts), 8), np.float32)
    pixels = np.empty((lefts[-1] + len(taps), 8), np.float32)
    slopes = np.empty((2, len(pixels)), np.float32)
    pooled = np.empty((len(lefts), 8), np.float32)
    first = last = 0  # the rows of cells that cover row y of the pixels
    for y in range(tops[-1] + len(taps)):
        first += tops[first] + len(taps) == y
        last += last < len(tops) and tops[last] == y
        above, level, below = (
            grey[top + y, start:],
            grey[top + y + 1, start:],
            grey[top + y + 2, start:],
        )
        for x in range(len(pixels)):
            slopes[0, x] = np.float32(level[x + 2]) - np.float32(level[x])
        for x in range(len(pixels)):
            slopes[1, x] = np.float32(below[x + 1]) - np.float32(above[x + 1])
        for x in range(len(pixels)):
            across, down = slopes[0, x], slopes[1, x]
            share = minimum(x0 * across + y0 * down, x1 * across + y1 * down)
            store(pixels, 8 * x, maximum(share, 0))
        for j in range(len(lefts)):
            left = lefts[j]
            histogram = load(pixels, 8 * left, 8) * taps[0]
            for t in range(1, len(taps)):
                histogram = histogram + load(pixels, 8 * (left + t), 8) * taps[t]
            store(pooled, 8 * j, histogram)
        for i in range(first, last):
            weight = taps[y - tops[i]]
            for j in range(len(lefts)):
                at = 8 * (i * len(lefts) + j)
                store(cells, at, load(cells, at, 8) + load(pooled, 8 * j, 8) * weight)
    return cells


@kernel
def gather_patches(
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    damping: float,
    root: bool,
    out: np.ndarray,
) -> None:
    """Write to out[i, j] the patch that is made of the four `rows[i]` and `columns[j]` of cells.

    A descriptor has length c / (c + damping), where c is its length before normalising.
    """
    n_rows, n_columns, width = out.shape
    window = np.repeat(_WINDOW, 8)
    patches = np.empty((n_columns, 128), np.float32)
    lengths = np.empty(n_columns, np.float32)
    for i in range(n_rows):
        for j in range(n_columns):
            for k in range(16):
                cell = rows[i, k // 4] * cells.shape[1] + columns[j, k % 4]
                store(patches, 128 * j + 8 * k, load(cells, 8 * cell, 8))
        for j in range(n_columns):
            patch = load(patches, 128 * j, 128) * load(window, 0, 128)
            lengths[j] = np.sqrt(total(patch * patch))
            store(patches, 128 * j, patch)
        for j in range(n_columns):
            patch = minimum(load(patches, 128 * j, 128), np.float32(CLIP) * lengths[j])
            energy = total(patch) if root else total(patch * patch)
            tiny = np.float32(1e-12)
            scale = lengths[j] / ((lengths[j] + np.float32(damping)) * np.sqrt(energy) + tiny)
            store(out, (i * n_columns + j) * width, (sqrt(patch) if root else patch) * scale)
