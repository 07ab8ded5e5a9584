"""Mirror images and quarter turns.

These only reorder the values of a descriptor, so an image need not be described again for them.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from bovw._runtime.kernels import brief_kernel, kernel_input

_BINS = np.array([[3, 2, 1], [4, 8, 0], [5, 6, 7]])  # where each of SIFT's bins points, on screen


class Symmetry(NamedTuple):
    """Flip left to right, flip top to bottom, then swap the axes."""

    flip_x: bool = False
    flip_y: bool = False
    swap: bool = False

    @property
    def mirrors(self) -> bool:
        return sum(self) % 2 == 1

    def turn(self, picture: np.ndarray) -> np.ndarray:
        flipped = picture[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        return flipped.swapaxes(0, 1) if self.swap else flipped

    def grid_order(self, side: int, within: np.ndarray) -> np.ndarray:
        """The new order of a square of cells, each of whose values take the order `within`."""
        cells = self.turn(np.arange(side * side).reshape(side, side))
        return (cells.reshape(-1, 1) * len(within) + within).ravel()

    def sift_order(self) -> np.ndarray:
        bins = np.empty(9, int)
        bins[_BINS] = self.turn(_BINS)
        return self.grid_order(4, bins[:8])


ITSELF = (Symmetry(),)


@cache
def symmetries(mirror: bool, rotate: bool) -> tuple[Symmetry, ...]:
    """The views to pool, the image itself first."""
    if not rotate:
        return (Symmetry(), Symmetry(flip_x=True)) if mirror else ITSELF
    every = (Symmetry(*flags) for flags in product((False, True), repeat=3))
    return tuple(view for view in every if mirror or not view.mirrors)


def move(positions: np.ndarray, size: tuple[int, int], views: Sequence[Symmetry]) -> np.ndarray:
    """Where each view puts `positions` (n, 2), as fractions of `size`, in shape (2, n × views)."""
    return _move(kernel_input(positions, np.float32), *map(float, size), np.array(views, bool))


@brief_kernel
def _move(positions: np.ndarray, width: float, height: float, views: np.ndarray) -> np.ndarray:
    places = np.empty((2, len(positions) * len(views)), np.float32)
    for i in range(len(positions)):
        x, y = positions[i, 0] / width, positions[i, 1] / height
        for v in range(len(views)):
            at, swap = i * len(views) + v, int(views[v, 2])
            places[swap, at] = 1 - x if views[v, 0] else x
            places[1 - swap, at] = 1 - y if views[v, 1] else y
    return places
