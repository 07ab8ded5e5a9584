"""Grey levels and local colour."""

import cv2
import numpy as np

from bovw._runtime.kernels import kernel
from bovw.features.symmetry import Symmetry

COLOR_DIMS = 8


def to_grey(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def with_color_order(order: np.ndarray, symmetry: Symmetry, weight: float) -> np.ndarray:
    """`order`, followed by that of the colour values if they have any `weight`."""
    return np.append(order, len(order) + symmetry.grid_order(2, np.arange(2))) if weight else order


def write_color(
    pixels: np.ndarray,
    positions: np.ndarray,
    sizes: np.ndarray,
    weight: float,
    descriptors: np.ndarray,
) -> None:
    """Fill each descriptor's last columns with the mean Lab a and b of its patch's quarters.

    Lightness is left out, so a grey image gets zeros and its distances stay as they were.
    """
    if pixels.ndim == 2:
        descriptors[:, -COLOR_DIMS:] = 0
        return
    sums = cv2.integral(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), sdepth=cv2.CV_64F)
    _quarter_means(sums, positions, sizes, weight / 128, descriptors)


@kernel
def _quarter_means(
    sums: np.ndarray, positions: np.ndarray, sizes: np.ndarray, gain: float, out: np.ndarray
) -> None:
    height, width = sums.shape[0] - 1, sums.shape[1] - 1
    for i in range(len(out)):
        half = max(1, int(sizes[i] / 2 + 0.5))
        for quarter in range(4):
            x0 = min(max(int(positions[i, 0] + 0.5) + (quarter % 2 - 1) * half, 0), width - 1)
            y0 = min(max(int(positions[i, 1] + 0.5) + (quarter // 2 - 1) * half, 0), height - 1)
            x1, y1 = min(x0 + half, width), min(y0 + half, height)
            area = (x1 - x0) * (y1 - y0)
            for c in range(1, 3):
                inside = sums[y1, x1, c] - sums[y0, x1, c] - sums[y1, x0, c] + sums[y0, x0, c]
                out[i, 2 * quarter + c - 1 - COLOR_DIMS] = (inside - 128 * area) / area * gain
