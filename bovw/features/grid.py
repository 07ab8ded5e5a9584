"""What the extractors that work on a regular grid share: rescaled copies, and where patches lie."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import cv2
import numpy as np

from bovw._checks import check_choice, check_count, check_range
from bovw._errors import BovwError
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
        return not (contrast[:1].any() or contrast.any())

    def _describe_copies(self, pixels: np.ndarray, n_dims: int) -> LocalFeatures:
        size, (patch_size, step) = (pixels.shape[1], pixels.shape[0]), self._geometry()
        zoom = enlargement(size, self.min_size, self.size_limit)
        copies = _copy_sizes(size, zoom, tuple(self.scales), patch_size)
        positions, sizes, angles = _layout(size, copies, patch_size, step)
        descriptors, start = np.empty((len(positions), n_dims), np.float32), 0
        for copy in (rescale(pixels, each) for each in copies):
            ys, xs = (_starts(side, patch_size, step) for side in copy.shape[:2])
            out = descriptors[start : start + len(ys) * len(xs)]
            self._describe_grid(copy, ys.start, xs.start, out.reshape(len(ys), len(xs), n_dims))
            start += len(out)
        return LocalFeatures(descriptors, positions, sizes, angles, size)


def _starts(side: int, patch_size: int, step: int) -> range:
    """Where patches begin along one side, with the spare pixels split between both ends."""
    return range((side - patch_size) % step // 2, side - patch_size + 1, step)


def _copy_sizes(size: Size, zoom: float, scales: Sequence[float], least: int) -> tuple[Size, ...]:
    width, height = size[0] * zoom, size[1] * zoom
    return tuple((max(least, round(width * s)), max(least, round(height * s))) for s in scales)


@lru_cache(maxsize=64)
def _layout(size: Size, copies: tuple[Size, ...], patch_size: int, step: int) -> list[np.ndarray]:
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
    arrays = [joined[:2].T.copy(), joined[2], joined[3]]
    for array in arrays:
        array.flags.writeable = False
    return arrays
