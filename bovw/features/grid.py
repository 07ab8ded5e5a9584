"""What the extractors that work on a regular grid share: rescaled copies, and where patches lie."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from bovw._checks import check_choice, check_count, check_range
from bovw._errors import BovwError
from bovw._runtime.kernels import brief_kernel, zeros
from bovw.features.base import Extractor, LocalFeatures, enlargement
from bovw.features.rescaling import rescale

Size = tuple[int, int]

_LARGEST_STEP = 4096


class GridExtractor(Extractor):
    """Describes square patches, `step` apart, in a copy of the image for each of `scales`."""

    patch_size: int
    step: int
    scales: Sequence[float]
    damping: float
    relative: bool
    color: float
    min_size: int | None

    _patch_multiple: ClassVar[int]
    _largest_patch: ClassVar[int]

    @abstractmethod
    def _describe_grid(self, pixels: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
        """Fill out[i, j] for the patch whose corner is at (top + i step, left + j step)."""

    def check_parameters(self) -> None:
        super().check_parameters()
        self._geometry()
        check_count("min_size", self.min_size, optional=True)
        check_range("min_size", self.min_size or 0, 0, 4096)
        check_range("damping", self.damping, 0, 1e6)
        check_choice("relative", self.relative, [False, True])
        check_range("color", self.color, 0, 1e6)
        if np.ndim(self.scales) != 1 or not len(self.scales):
            raise BovwError(f"scales must be a list such as [1, 0.5], not {self.scales!r}.")
        for scale in self.scales:
            check_range("Each of scales", scale, 0.001, 16)

    def _geometry(self) -> tuple[int, int]:
        """`patch_size` and `step`, checked on every use because kernels index memory by them."""
        check_count("patch_size", self.patch_size, 4)
        check_count("step", self.step)
        if self.patch_size > self._largest_patch or self.step > _LARGEST_STEP:
            raise BovwError(
                f"patch_size may be at most {self._largest_patch} and step at most "
                f"{_LARGEST_STEP}, not {self.patch_size} and {self.step}. For coarser patches, "
                "use smaller scales."
            )
        if self.patch_size % self._patch_multiple:
            raise BovwError(
                f"patch_size must be a multiple of {self._patch_multiple}, not {self.patch_size}."
            )
        return int(self.patch_size), int(self.step)  # NumPy's short integers would wrap around

    def _damping(self, pixels: np.ndarray) -> float:
        """A `relative` damping has its stated value at mid-grey, and stays above 0 in the dark."""
        return float(self.damping) * ((cv2.mean(pixels)[0] + 8) / 136 if self.relative else 1)

    def is_blank(self, features: LocalFeatures) -> bool:
        contrast = features.descriptors[:, :-1]  # the last value may be plain brightness
        return not (np.count_nonzero(contrast[:1]) or contrast.any())  # the first settles most

    def _describe_copies(self, pixels: np.ndarray, n_dims: int) -> LocalFeatures:
        size, (patch_size, step) = (pixels.shape[1], pixels.shape[0]), self._geometry()
        zoom = enlargement(size, self.min_size, self.size_limit)
        grids, table = _grids(size, zoom, tuple(self.scales), patch_size, step)
        descriptors = np.empty((grids[-1].stop, n_dims), np.float32)
        for width, height, left, top, n_columns, n_rows, start, stop in grids:
            out = descriptors[start:stop].reshape(n_rows, n_columns, n_dims)
            self._describe_grid(rescale(pixels, (width, height)), top, left, out)
        positions, extents = np.empty((stop, 2), np.float32), zeros((2, stop), np.float32)
        _place_patches(table, *size, patch_size, step, positions, extents[0])
        return LocalFeatures(descriptors, positions, extents[0], extents[1], size)


class _Grid(NamedTuple):
    """One rescaled copy, the patches in it, and their place among those of all the copies."""

    width: int
    height: int
    left: int
    top: int
    n_columns: int
    n_rows: int
    start: int
    stop: int


@lru_cache(maxsize=4096)
def _grids(
    size: Size, zoom: float, scales: Sequence[float], patch_size: int, step: int
) -> tuple[list[_Grid], np.ndarray]:
    """The grid of each scale, and the same as an array. Spare pixels go half to each end."""
    grids, start = [], 0
    for scale in scales:
        width, height = (max(patch_size, round(side * zoom * scale)) for side in size)
        (across, left), (down, top) = (divmod(side - patch_size, step) for side in (width, height))
        stop = start + (across + 1) * (down + 1)
        grids.append(_Grid(width, height, left // 2, top // 2, across + 1, down + 1, start, stop))
        start = stop
    return grids, np.array(grids)


@brief_kernel
def _place_patches(
    grids: np.ndarray,
    full_width: int,
    full_height: int,
    patch_size: int,
    step: int,
    positions: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Write each patch's centre and side, in pixels of the image itself."""
    for grid in grids:
        width, height, left, top, n_columns, n_rows, start, stop = grid
        across, down = full_width / width, full_height / height
        sizes[start:stop] = patch_size * max(across, down)
        for i in range(n_rows):
            row = positions[start + i * n_columns :]
            for j in range(n_columns):
                row[j, 0] = (left + j * step + patch_size / 2) * across
                row[j, 1] = (top + i * step + patch_size / 2) * down
