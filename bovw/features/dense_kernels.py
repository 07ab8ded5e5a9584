"""The two passes of dense SIFT.

A patch is 4 × 4 cells of `cell` pixels, and patches stand `step` apart, so every cell of every
patch lies on one lattice of spacing gcd(cell, step). The first pass fills that lattice with 8-bin
orientation histograms; the second gathers 16 of them for each patch and normalises.

A gradient g is shared between the two bin directions d that enclose it, as the sides of a
parallelogram: bin k gets max(0, min(d[k-1] × g, g × d[k+1])) / sin 45°. That is within 9% of
linear interpolation in the angle, and takes no arctangent or square root.
"""

import numpy as np

from bovw._kernels import kernel
from bovw._simd import load, maximum, minimum, sqrt, store, total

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
    gx: np.ndarray, gy: np.ndarray, taps: np.ndarray, spacing: int, cells: np.ndarray
) -> None:
    """Add to cells[i, j] the histogram under `taps` × `taps` from pixel (i, j) * spacing."""
    n_rows, n_columns, _ = cells.shape
    x0, y0, x1, y1 = (
        load(_SIDES, 0, 8),
        load(_SIDES, 8, 8),
        load(_SIDES, 16, 8),
        load(_SIDES, 24, 8),
    )
    width = (n_columns - 1) * spacing + len(taps)
    pixels = np.empty((width, 8), np.float32)
    pooled = np.empty((n_columns, 8), np.float32)
    for y in range((n_rows - 1) * spacing + len(taps)):
        for x in range(width):
            across, down = gx[y, x], gy[y, x]
            share = minimum(x0 * across + y0 * down, x1 * across + y1 * down)
            store(pixels, 8 * x, maximum(share, 0))
        for j in range(n_columns):
            histogram = load(pixels, 8 * j * spacing, 8) * taps[0]
            for t in range(1, len(taps)):
                histogram = histogram + load(pixels, 8 * (j * spacing + t), 8) * taps[t]
            store(pooled, 8 * j, histogram)
        for i in range(max(0, (y - len(taps)) // spacing + 1), min(n_rows, y // spacing + 1)):
            weight = taps[y - i * spacing]
            for j in range(n_columns):
                at = 8 * (i * n_columns + j)
                store(cells, at, load(cells, at, 8) + load(pooled, 8 * j, 8) * weight)


@kernel
def gather_patches(
    cells: np.ndarray, hop: int, stride: int, damping: float, root: bool, out: np.ndarray
) -> None:
    """Write patch (i, j), with cells `hop` apart from cells[i * stride, j * stride], to out[i, j].

    A descriptor has length c / (c + damping), where c is its length before normalising.
    """
    n_rows, n_columns, width = out.shape
    window = np.repeat(_WINDOW, 8)
    patches = np.empty((n_columns, 128), np.float32)
    lengths = np.empty(n_columns, np.float32)
    for i in range(n_rows):
        for j in range(n_columns):
            for k in range(16):
                cell = (i * stride + k // 4 * hop) * cells.shape[1] + j * stride + k % 4 * hop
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
