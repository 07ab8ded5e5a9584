"""SIFT descriptors on a grid."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bovw._checks import check_choice
from bovw._runtime.kernels import kernel_input
from bovw.features.base import LocalFeatures
from bovw.features.color import COLOR_DIMS, to_grey, with_color_order, write_color
from bovw.features.dense_kernels import fill_cells, gather_patches
from bovw.features.grid import GridExtractor
from bovw.features.symmetry import Symmetry


class DenseSIFT(GridExtractor):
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
    relative : bool
        Scale `damping` with the image's mean grey level, so that exposure changes little.
    color : float
        The weight of local colour, appended to each descriptor; 0 leaves it out.
    min_size : int or None
        An image with fewer pixels than a square of this side is enlarged to that many.
    max_side, max_pixels : int or None
        An image with a longer side or a larger area is shrunk to fit.

    References
    ----------
    .. [1] D. G. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV, 2004.
    .. [2] R. Arandjelović and A. Zisserman, "Three things everyone should know to improve object
       retrieval", CVPR, 2012.

    Examples
    --------
    >>> import numpy as np
    >>> DenseSIFT(step=8, scales=[1]).transform([np.eye(32)])[0].descriptors.shape
    (9, 128)
    """

    _patch_multiple = 4
    _largest_patch = 512

    def __init__(
        self,
        patch_size: int = 16,
        step: int = 4,
        scales: Sequence[float] = (1.0, 0.5),
        *,
        root: bool = True,
        damping: float = 2.0,
        relative: bool = False,
        color: float = 0.0,
        min_size: int | None = None,
        max_side: int | None = 320,
        max_pixels: int | None = None,
    ) -> None:
        self.patch_size = patch_size
        self.step = step
        self.scales = scales
        self.root = root
        self.damping = damping
        self.relative = relative
        self.color = color
        self.min_size = min_size
        self.max_side = max_side
        self.max_pixels = max_pixels

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("root", self.root, [False, True])

    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        features = self._describe_copies(to_grey(pixels), 128 + (COLOR_DIMS if self.color else 0))
        if self.color:
            write_color(
                pixels, features.positions, features.sizes, self.color, features.descriptors
            )
        return features

    def reorder(self, symmetry: Symmetry) -> np.ndarray:
        return with_color_order(symmetry.sift_order(), symmetry, self.color)

    def _describe_grid(self, pixels: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
        cell, step = int(self.patch_size) // 4, int(self.step)
        tops, rows = _lattice(out.shape[0], step, cell)
        lefts, columns = _lattice(out.shape[1], step, cell)
        edge, grey = cell // 2, kernel_input(pixels, np.uint8)  # taps reach that far beyond a patch
        cells = fill_cells(grey, top - edge, left - edge, _taps(cell), tops, lefts)
        gather_patches(cells, rows, columns, self._damping(pixels), bool(self.root), out)


@lru_cache(maxsize=1024)
def _lattice(n_patches: int, step: int, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the distinct cells begin along one side, and which four make each patch."""
    every = np.arange(n_patches)[:, None] * step + np.arange(4) * cell
    starts, which = np.unique(every, return_inverse=True)
    return starts, which.reshape(n_patches, 4).astype(np.uint32)


@lru_cache(maxsize=8)
def _taps(cell: int) -> np.ndarray:
    """Bilinear weights of the pixels within one cell's width of its centre. They sum to 1."""
    count = cell + cell // 2 * 2
    distances = np.abs(np.arange(count) - (count - 1) / 2)
    return ((1 - distances / cell) / cell).astype(np.float32)
