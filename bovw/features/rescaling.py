"""Rescaled copies of a picture.

Shrinking averages by area, whose descriptors classify better than interpolation's. OpenCV does that
quickly only when halving; for other factors our kernel is three to five times as fast.
"""

from functools import lru_cache

import cv2
import numpy as np

from bovw._runtime.kernels import kernel, kernel_input


def rescale(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """uint8 `pixels`, grey or in colour, at `size` (width, height)."""
    height, width = pixels.shape[:2]
    if size == (width, height):
        return pixels
    if size[0] > width or size[1] > height:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    if (2 * size[0], 2 * size[1]) == (width, height):
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    lines = kernel_input(pixels, np.uint8).reshape(height, -1)
    down, across = _overlaps(height, size[1], 1), _overlaps(width, size[0], lines.shape[1] // width)
    out = np.empty((size[1], size[0], *pixels.shape[2:]), np.uint8)
    _average(lines, *down, *across, out.reshape(size[1], -1))
    return out


@lru_cache(maxsize=2048)
def _overlaps(old: int, new: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new value along one side, the old values under it and the share of each."""
    edges = np.arange(new + 1)[:, None] * old  # in units of 1 / new of an old pixel
    under = edges[:-1] // new + np.arange(-(-old // new) + 1)
    lengths = np.minimum((under + 1) * new, edges[1:]) - np.maximum(under * new, edges[:-1])
    indices = np.minimum(under, old - 1)[:, None] * channels + np.arange(channels)[:, None]
    shares = (lengths.clip(0) / old).astype(np.float32).repeat(channels, axis=0)
    return indices.reshape(shares.shape).astype(np.uint32), shares


@kernel
def _average(
    lines: np.ndarray,
    rows: np.ndarray,
    row_shares: np.ndarray,
    columns: np.ndarray,
    column_shares: np.ndarray,
    out: np.ndarray,
) -> None:
    band = np.empty((4, lines.shape[1]), np.float32)  # four rows share each look-up of a column
    last = len(rows) - 1
    for top in range(0, len(rows), 4):
        band[:] = 0
        for k in range(min(4, len(rows) - top)):
            for t in range(rows.shape[1]):
                target, line, share = band[k], lines[rows[top + k, t]], row_shares[top + k, t]
                for x in range(len(line)):
                    target[x] += np.float32(line[x]) * share
        for j in range(len(columns)):
            a = b = c = d = np.float32(0.5)
            for t in range(columns.shape[1]):
                x, share = columns[j, t], column_shares[j, t]
                a, b = a + band[0, x] * share, b + band[1, x] * share
                c, d = c + band[2, x] * share, d + band[3, x] * share
            # Backwards, so that rows past the end are overwritten by the true last one.
            out[min(top + 3, last), j], out[min(top + 2, last), j] = d, c
            out[min(top + 1, last), j], out[top, j] = b, a
