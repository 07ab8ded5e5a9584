"""The patches of one image, each with its words and its cells in the spatial pyramid."""

from typing import NamedTuple

import numpy as np

from bovw._runtime.kernels import brief_kernel


class AssignedPatches(NamedTuple):
    """What an encoder pools into a row.

    Attributes
    ----------
    points : float32 array of shape (n_patches, n_dims)
        Each descriptor, in the space of the vocabulary's centres.
    words : int32 array of shape (n_patches, soft_neighbors)
        The words of each patch.
    weights : float32 array of the same shape
        The share of the patch that each of those words gets.
    cells : int32 array of shape (pyramid_levels, n_patches)
        The cell that each patch lies in, at each level of the pyramid.
    """

    points: np.ndarray
    words: np.ndarray
    weights: np.ndarray
    cells: np.ndarray

    @property
    def n_cells(self) -> int:
        """The number of cells in all levels together: 1, 1 + 4, 1 + 4 + 16 and so on."""
        return (4 ** len(self.cells) - 1) // 3


def cell_names(levels: int) -> list[str]:
    """What each cell adds to a column's name: level, then row and column from the top left."""
    if levels == 1:
        return [""]
    return [
        f"_level{level}_row{row}_col{column}"
        for level in range(levels)
        for row in range(2**level)
        for column in range(2**level)
    ]


@brief_kernel
def pyramid_cells(places: np.ndarray, levels: int) -> np.ndarray:
    """The cell of each of `places` (2, n), at each level. Level l has 2^l × 2^l cells."""
    cells = np.empty((levels, places.shape[1]), np.int32)
    first = 0
    for level in range(levels):
        side = 1 << level
        for i in range(cells.shape[1]):
            column = min(max(int(places[0, i] * side), 0), side - 1)
            row = min(max(int(places[1, i] * side), 0), side - 1)
            cells[level, i] = first + row * side + column
        first += side * side
    return cells
