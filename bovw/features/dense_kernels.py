"""The two passes of dense SIFT.

A patch is 4 × 4 cells, and overlapping patches have cells in common, so all the cells lie on one
lattice. The first pass fills that lattice with 8-bin orientation histograms; the second gathers 16
of them for each patch and normalises.

A gradient g is shared between the two bin directions d that enclose it, as the sides of a
parallelogram: bin k gets max(0, min(d[k-1] × g, g × d[k+1])) / sin 45°. That is within 9% of
linear interpolation in the angle, and takes no arctangent or square root.

The passes are called apart. Inside another kernel their sums would be reordered a second time, and
the compiled code on the disk would then differ in the last digit from that of the first run.
"""

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import load, maximum, minimum, sqrt, store, total, zeros_like

_CLIP = np.float32(0.2)  # Lowe's limit on one entry of the unit-length descriptor

# Bins turn anticlockwise on screen, as OpenCV's do. Rows: the factors of gx and gy in each product.
_BEFORE, _AFTER = (np.pi / 4 * (np.arange(8) + turn) for turn in (-1, 1))
_SIDES = np.sqrt(2, dtype=np.float32) * np.array(
    [-np.sin(_BEFORE), -np.cos(_BEFORE), np.sin(_AFTER), np.cos(_AFTER)], np.float32
).round(7)

# Lowe's Gaussian window, with sigma half the patch, taken at the centre of each cell.
_FALLOFF = np.exp(-((np.arange(4) - 1.5) ** 2) / 8).astype(np.float32)
_WINDOW = np.outer(_FALLOFF, _FALLOFF).ravel()


@kernel
def fill_cells(
    grey: np.ndarray, top: int, start: int, taps: np.ndarray, tops: np.ndarray, lefts: np.ndarray
) -> np.ndarray:
    """For each of `tops` × `lefts`, in rising order, the histogram under `taps` × `taps`.

    They are measured from the pixel (top, start) of `grey`, whose edges are repeated outwards.
    """
    x0, y0 = load(_SIDES, 0, 8), load(_SIDES, 8, 8)
    x1, y1 = load(_SIDES, 16, 8), load(_SIDES, 24, 8)
    width = lefts[-1] + len(taps)
    cells = np.zeros((len(tops), len(lefts), 8), np.float32)
    lines, slopes = np.empty((3, width + 2), np.float32), np.empty((2, width), np.float32)
    pixels, pooled = np.empty((width, 8), np.float32), np.empty((len(lefts), 8), np.float32)
    first = last = 0  # the rows of cells that cover row y of the pixels
    for y in range(-2, tops[-1] + len(taps)):
        above, level, below = lines[y % 3], lines[(y + 1) % 3], lines[(y + 2) % 3]
        _read_line(grey[min(max(top + y + 1, 0), len(grey) - 1)], start - 1, below)
        if y < 0:
            continue
        first += tops[first] + len(taps) == y
        last += last < len(tops) and tops[last] == y
        for x in range(width):
            slopes[0, x] = level[x + 2] - level[x]
        for x in range(width):
            slopes[1, x] = below[x + 1] - above[x + 1]
        for x in range(width):
            across, down = slopes[0, x], slopes[1, x]
            share = minimum(x0 * across + y0 * down, x1 * across + y1 * down)
            store(pixels, 8 * x, maximum(share, 0))
        for j in range(0, len(lefts), 4):  # four at a time, and the last four may overlap those
            k = min(j, len(lefts) - 4)
            at0, at1, at2, at3 = 8 * lefts[k], 8 * lefts[k + 1], 8 * lefts[k + 2], 8 * lefts[k + 3]
            a = b = c = d = zeros_like(x0)
            for t in range(len(taps)):
                a = a + load(pixels, at0 + 8 * t, 8) * taps[t]
                b = b + load(pixels, at1 + 8 * t, 8) * taps[t]
                c = c + load(pixels, at2 + 8 * t, 8) * taps[t]
                d = d + load(pixels, at3 + 8 * t, 8) * taps[t]
            for n, histogram in enumerate((a, b, c, d)):
                store(pooled, 8 * (k + n), histogram)
        for i in range(first, last):
            weight = taps[y - tops[i]]
            for j in range(len(lefts)):
                at = 8 * (i * len(lefts) + j)
                store(cells, at, load(cells, at, 8) + load(pooled, 8 * j, 8) * weight)
    return cells


@kernel
def _read_line(pixels: np.ndarray, start: int, out: np.ndarray) -> None:
    """Copy from `start` on, which may lie before the first pixel as the end may after the last."""
    before, inside = max(-start, 0), pixels[max(start, 0) : start + len(out)]
    out[:before] = pixels[0]
    middle = out[before:]
    for x in range(len(inside)):
        middle[x] = inside[x]
    out[before + len(inside) :] = pixels[-1]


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
    The `cells` are overwritten.
    """
    n_rows, n_columns, width = out.shape
    # Clipping commutes with the square root, so that is taken once for each cell, not each patch.
    window, tiny = np.sqrt(_WINDOW) if root else _WINDOW.copy(), np.float32(1e-12)
    squares = np.empty(cells.shape[0] * cells.shape[1], np.float32)
    for cell in range(len(squares)):
        histogram = load(cells, 8 * cell, 8)
        squares[cell] = total(histogram * histogram)
        store(cells, 8 * cell, sqrt(histogram) if root else histogram)
    band, lengths = np.empty(cells.shape[1], np.float32), np.empty(n_columns, np.float32)
    patches, gains = np.empty((n_columns, 128), np.float32), np.empty(n_columns, np.float32)
    for i in range(n_rows):
        band[:] = 0  # the window is separable, so the four rows of cells are added first
        for y in range(4):
            line, weight = squares[rows[i, y] * len(band) :], _FALLOFF[y] * _FALLOFF[y]
            for x in range(len(band)):
                band[x] += line[x] * weight
        for j in range(n_columns):
            lengths[j] = 0
            for x in range(4):
                lengths[j] += band[columns[j, x]] * _FALLOFF[x] * _FALLOFF[x]
        for j in range(n_columns):
            lengths[j] = np.sqrt(lengths[j])
            gains[j] = np.sqrt(_CLIP * lengths[j]) if root else _CLIP * lengths[j]
        for j in range(n_columns):
            limit, energy = gains[j], zeros_like(load(cells, 0, 8))
            for y in range(4):
                for x in range(4):
                    cell = rows[i, y] * len(band) + columns[j, x]
                    part = minimum(load(cells, 8 * cell, 8) * window[4 * y + x], limit)
                    store(patches, 128 * j + 32 * y + 8 * x, part)
                    energy = energy + part * part
            gains[j] = total(energy)
        for j in range(n_columns):
            gains[j] = lengths[j] / ((lengths[j] + np.float32(damping)) * np.sqrt(gains[j]) + tiny)
        for j in range(n_columns):
            store(out, (i * n_columns + j) * width, load(patches, 128 * j, 128) * gains[j])
