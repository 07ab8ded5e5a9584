"""SIFT descriptors on a grid."""

from collections.abc import Sequence
from functools import lru_cache
from math import gcd

import cv2
import numpy as np

from bovw._checks import check_count, check_range
from bovw._errors import BovwError
from bovw.features.base import Extractor, LocalFeatures, enlargement
from bovw.features.color import COLOR_DIMS, to_grey, write_color
from bovw.features.dense_kernels import fill_cells, gather_patches

Size = tuple[int, int]


class DenseSIFT(Extractor):
    """Upright SIFT descriptors on a regular grid, at several scales.

    Parameters
    ----------
    patch_size : int, a multiple of 4
        The side of a patch, in pixels of each rescaled copy.
    step : int
        The distance between patches, in the same pixels.
    scales : sequence of float
        The image is rescaled by each factor in turn. A copy that is smaller than one patch is
        stretched to hold one.
    root : bool
        RootSIFT: normalise to unit sum and take square roots.
    damping : float
        The contrast, in grey levels, at which a descriptor has half its full length. It keeps
        noise in flat regions from looking like texture; 0 gives every patch unit length.
    color : float
        The weight of local colour, appended to each descriptor; 0 leaves it out.
    min_size : int or None
        An image with fewer pixels than a square of this side is enlarged to that many.
    max_side : int or None
        An image with a longer side is shrunk to this.

    Examples
    --------
    >>> import numpy as np
    >>> DenseSIFT(step=8, scales=[1]).transform([np.eye(32)])[0].descriptors.shape
    (9, 128)
    """

    def __init__(
        self,
        patch_size: int = 16,
        step: int = 4,
        scales: Sequence[float] = (1.0, 0.5),
        *,
        root: bool = True,
        damping: float = 1.0,
        color: float = 0.0,
        min_size: int | None = None,
        max_side: int | None = 320,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.scales = scales
        self.root = root
        self.damping = damping
        self.color = color
        self.min_size = min_size
        self.max_side = max_side

    def check_parameters(self) -> None:
        super().check_parameters()
        check_count("patch_size", self.patch_size, 4)
        check_count("step", self.step)
        check_count("min_size", self.min_size, optional=True)
        check_range("damping", self.damping, 0)
        check_range("color", self.color, 0)
        if self.patch_size % 4:
            raise BovwError(f"patch_size must be a multiple of 4, not {self.patch_size}.")
        if np.ndim(self.scales) != 1 or not len(self.scales):
            raise BovwError(f"scales must be a list such as [1, 0.5], not {self.scales!r}.")
        for scale in self.scales:
            check_range("Each of scales", scale, 0.001, 16)

    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        size = pixels.shape[1], pixels.shape[0]
        copies = self._copy_sizes(size)
        positions, sizes, angles = _layout(size, copies, self.patch_size, self.step)
        width = 128 + (COLOR_DIMS if self.color else 0)
        descriptors = np.empty((len(positions), width), np.float32)
        grey, start = to_grey(pixels), 0
        for copy in copies:
            columns, rows = (len(_starts(side, self.patch_size, self.step)) for side in copy)
            out = descriptors[start : start + rows * columns].reshape(rows, columns, width)
            self._describe_grid(_rescale(grey, copy), out)
            start += rows * columns
        if self.color:
            write_color(pixels, positions, sizes, self.color, descriptors)
        return LocalFeatures(descriptors, positions, sizes, angles, size)

    def _copy_sizes(self, size: Size) -> tuple[Size, ...]:
        width, height = size
        zoom = enlargement(size, self.min_size, self.max_side)
        least = self.patch_size
        return tuple(
            (max(least, round(width * zoom * scale)), max(least, round(height * zoom * scale)))
            for scale in self.scales
        )

    def _describe_grid(self, grey: np.ndarray, out: np.ndarray) -> None:
        cell = self.patch_size // 4
        spacing = gcd(cell, self.step)
        hop, stride = cell // spacing, self.step // spacing
        top, left = (_starts(side, self.patch_size, self.step)[0] for side in grey.shape)
        gx, gy = _gradients(grey, top, left, cell // 2)
        rows, columns = ((n - 1) * stride + 3 * hop + 1 for n in out.shape[:2])
        cells = np.zeros((rows, columns, 8), np.float32)
        fill_cells(gx, gy, _taps(cell), spacing, cells)
        gather_patches(cells, hop, stride, float(self.damping), bool(self.root), out)


def _starts(side: int, patch_size: int, step: int) -> range:
    """Where patches begin along one side, with the spare pixels split between both ends."""
    return range((side - patch_size) % step // 2, side - patch_size + 1, step)


@lru_cache(maxsize=32)
def _layout(
    size: Size, copies: tuple[Size, ...], patch_size: int, step: int
) -> tuple[np.ndarray, ...]:
    """The positions, sizes and angles of all patches, shared by images of one size."""
    grids = []
    for copy in copies:
        xs, ys = (_starts(side, patch_size, step) for side in copy)
        grid = np.zeros((4, len(ys), len(xs)), np.float32)
        grid[0] = (np.arange(xs.start, xs.stop, step) + patch_size / 2) * (size[0] / copy[0])
        grid[1].T[:] = (np.arange(ys.start, ys.stop, step) + patch_size / 2) * (size[1] / copy[1])
        grid[2] = patch_size * max(size[0] / copy[0], size[1] / copy[1])
        grids.append(grid.reshape(4, -1))
    joined = np.concatenate(grids, axis=1)
    arrays = np.column_stack(joined[:2]), joined[2], joined[3]
    for array in arrays:
        array.flags.writeable = False
    return arrays


def _rescale(grey: np.ndarray, size: Size) -> np.ndarray:
    if size == grey.shape[::-1]:
        return grey
    shrinking = size[0] <= grey.shape[1] and size[1] <= grey.shape[0]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def _gradients(grey: np.ndarray, top: int, left: int, margin: int) -> tuple[np.ndarray, ...]:
    """Central differences, from `margin` pixels above and to the left of pixel (top, left)."""
    edge = margin + 1
    framed = cv2.copyMakeBorder(grey, edge, edge, edge, edge, cv2.BORDER_REPLICATE)
    framed = framed[top:, left:].astype(np.float32)
    gx = cv2.subtract(framed[1:-1, 2:], framed[1:-1, :-2])
    gy = cv2.subtract(framed[2:, 1:-1], framed[:-2, 1:-1])
    return gx, gy


@lru_cache(maxsize=8)
def _taps(cell: int) -> np.ndarray:
    """Bilinear weights of the pixels within one cell's width of its centre. They sum to 1."""
    count = cell + cell // 2 * 2
    distances = np.abs(np.arange(count) - (count - 1) / 2)
    return ((1 - distances / cell) / cell).astype(np.float32)
