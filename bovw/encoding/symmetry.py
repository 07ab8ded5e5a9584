"""Mirror images and quarter turns, which an encoder can pool with the image itself."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np

from bovw._errors import BovwError
from bovw.features import LocalFeatures
from bovw.images import Picture, Recipe, load_picture


class Symmetry(NamedTuple):
    """Flip left to right, flip top to bottom, then swap the axes."""

    flip_x: bool
    flip_y: bool
    swap: bool

    def of(self, image: Any) -> Any:
        if not any(self):
            return image
        if isinstance(image, LocalFeatures):
            raise BovwError("mirror and rotate need the images, not their features.")
        return _Turned(image, self)

    def original_positions(self, features: LocalFeatures) -> np.ndarray:
        """Where the patches of the turned image lie in the image itself."""
        axes = slice(None, None, -1 if self.swap else 1)
        positions, size = features.positions[:, axes], np.float32(features.image_size[axes])
        return np.where(self[:2], size - positions, positions)


def symmetries(mirror: bool, rotate: bool) -> list[Symmetry]:
    """The views to pool, the image itself first."""
    if not rotate:
        return [Symmetry(flip, False, False) for flip in (False, True)[: 1 + bool(mirror)]]
    every = (Symmetry(*flags) for flags in product((False, True), repeat=3))
    return [view for view in every if mirror or sum(view) % 2 == 0]


@dataclass(frozen=True)
class _Turned(Recipe):
    image: Any
    symmetry: Symmetry

    def render(self, max_side: int | None) -> Picture:
        pixels, size = load_picture(self.image, max_side)
        flip_x, flip_y, swap = self.symmetry
        if flip_x or flip_y:
            pixels = cv2.flip(pixels, -1 if flip_x and flip_y else int(flip_x))
        return Picture(cv2.transpose(pixels), (size[1], size[0])) if swap else Picture(pixels, size)
