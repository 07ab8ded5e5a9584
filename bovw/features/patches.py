"""Small patches of raw pixels on a grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from bovw._checks import check_range
from bovw._runtime.kernels import kernel, kernel_input
from bovw._runtime.simd import load, store
from bovw.features.base import LocalFeatures
from bovw.features.grid import GridExtractor
from bovw.features.symmetry import Symmetry

_NO_CHROMA: np.ndarray = np.empty((0, 0, 3), np.float32)
_GREYS = np.array([[0, 128, 128], [255, 128, 128]], float)  # the least and most Y, Cr and Cb


class DensePatches(GridExtractor):
    """Contrast-normalised patches of pixels, with their colour.

    They hold what SIFT discards, so the two do well together. Use them with an encoder's `whiten`.
    A descriptor is the patch's grey levels less their mean; its two chroma channels at half the
    resolution, less their means; those two means; and the mean grey level. A grey image has zero
    chroma.

    Parameters
    ----------
    patch_size : int, an even number from 4 to 64
        The side of a patch, in pixels of each rescaled copy.
    step : int
        The distance between patches, in the same pixels.
    scales : sequence of float
        The image is rescaled by each factor in turn.
    damping : float
        A patch is divided by √(variance + damping²), in grey levels.
    relative : bool
        Scale `damping` with the image's mean grey level, so that exposure changes little.
    color, brightness : float
        The weights of chroma and of the mean grey level.
    min_size : int or None
        An image with fewer pixels than a square of this side is enlarged to that many.
    max_side, max_pixels : int or None
        An image with a longer side or a larger area is shrunk to fit.

    References
    ----------
    .. [1] A. Coates and A. Y. Ng, "Learning feature representations with k-means", in Neural
       Networks: Tricks of the Trade, 2012.

    Examples
    --------
    >>> DensePatches(patch_size=4, step=8, scales=[1]).describe(np.eye(20)).descriptors.shape
    (9, 27)
    """

    _patch_multiple = 2
    _largest_patch = 64  # a descriptor holds every pixel

    def __init__(
        self,
        patch_size: int = 6,
        step: int = 4,
        scales: Sequence[float] = (1.0, 0.5),
        *,
        damping: float = 3.0,
        relative: bool = False,
        color: float = 1.0,
        brightness: float = 0.5,
        min_size: int | None = None,
        max_side: int | None = 320,
        max_pixels: int | None = None,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.scales = scales
        self.damping = damping
        self.relative = relative
        self.color = color
        self.brightness = brightness
        self.min_size = min_size
        self.max_side = max_side
        self.max_pixels = max_pixels

    def check_parameters(self) -> None:
        super().check_parameters()
        check_range("brightness", self.brightness, 0, 1e6)

    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        if pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
            if cv2.inRange(pixels, *_GREYS).all():
                pixels = pixels[..., 0].copy()  # three channels are enlarged with other rounding
        return self._describe_copies(pixels, int(self.patch_size) ** 2 * 3 // 2 + 3)

    def reorder(self, symmetry: Symmetry) -> np.ndarray:
        size = int(self.patch_size)
        grey, chroma = (symmetry.grid_order(side, np.arange(1)) for side in (size, size // 2))
        ends = np.cumsum([len(grey), len(chroma), len(chroma)])
        return np.concatenate([grey, ends[0] + chroma, ends[1] + chroma, ends[2] + np.arange(3)])

    def _describe_grid(self, pixels: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
        damping, grey, chroma = self._damping(pixels), pixels, _NO_CHROMA
        if pixels.ndim == 3:
            grey = pixels[..., 0]
            chroma = cv2.blur(pixels[top:, left:].astype(np.float32), (2, 2), anchor=(0, 0))
        weights = damping, float(self.color), float(self.brightness)
        geometry = top, left, int(self.patch_size), int(self.step)
        _gather(kernel_input(grey, np.uint8), chroma, *geometry, *weights, out)


@kernel
def _gather(
    levels: np.ndarray,
    chroma: np.ndarray,
    first_row: int,
    first_column: int,
    size: int,
    step: int,
    damping: float,
    color: float,
    brightness: float,
    out: np.ndarray,
) -> None:
    n_rows, n_columns, n_dims = out.shape
    width, area, half = levels.shape[1] + 8, size * size, size // 2  # rows are read 8 at a time
    grey = np.zeros((len(levels) - first_row, width), np.float32)
    for y in range(len(grey)):
        line = levels[first_row + y, first_column:]
        for x in range(len(line)):
            grey[y, x] = line[x]
    out[:] = 0
    moments = np.empty((2, width), np.float32)  # of each column of pixels under a row of patches
    for i in range(n_rows):
        moments[:] = 0
        for y in range(i * step, i * step + size):
            for x in range(width):
                moments[0, x] += grey[y, x]
                moments[1, x] += grey[y, x] * grey[y, x]
        for j in range(n_columns):
            top, left, mean, square = i * step, j * step, 0.0, 0.0
            for x in range(size):
                mean += moments[0, left + x]
                square += moments[1, left + x]
            mean /= area
            gain = 1 / (size * np.sqrt(max(square / area - mean * mean, 0) + damping**2 + 1e-3))
            for y in range(size):
                for x in range(0, size, 8):
                    values = (load(grey, (top + y) * width + left + x, 8) - mean) * gain
                    store(out, (i * n_columns + j) * n_dims + y * size + x, values)
            row = out[i, j]
            for spilt in range(8):
                row[area + spilt] = 0
            row[n_dims - 1] = brightness * (mean / 128 - 1)
            for channel in range(2 if len(chroma) else 0):
                first, tint = area + channel * half * half, np.float32(0)
                for y in range(half):
                    for x in range(half):
                        value = chroma[top + 2 * y, left + 2 * x, channel + 1] - np.float32(128)
                        row[first + y * half + x] = value
                        tint += value
                tint /= np.float32(half * half)
                for k in range(half * half):
                    row[first + k] = (row[first + k] - tint) * np.float32(4 * color * gain)
                row[n_dims - 3 + channel] = tint * color / 32
