"""Turning pixels upright and shrinking them. Every kind of input takes these same steps."""

from functools import partial
from math import sqrt
from typing import NamedTuple

import cv2
import numpy as np

from bovw.images.bands import band_by_band
from bovw.images.limits import LARGE_PIXELS


class Picture(NamedTuple):
    """An upright image, perhaps shrunk.

    Attributes
    ----------
    pixels : uint8 array of shape (h, w) or (h, w, channels)
    size : (width, height)
        The size before shrinking.
    """

    pixels: np.ndarray
    size: tuple[int, int]


class SizeLimit(NamedTuple):
    """The longest side and the largest area that a picture may have. None sets no limit."""

    max_side: int | None = None
    max_pixels: int | None = None

    def scale(self, width: int, height: int) -> float:
        """The factor that brings an image of this size within the limits: 1 or less."""
        by_side = self.max_side / max(width, height) if self.max_side else 1
        return min(1, by_side, sqrt(self.max_pixels / (width * height)) if self.max_pixels else 1)

    def reduction(self, width: int, height: int) -> int:
        """The power of two by which to reduce first, as a JPEG can be while it decodes."""
        if width * height <= LARGE_PIXELS:
            return 1
        room = min(1 / self.scale(width, height), min(width, height) // 32)
        return next((factor for factor in (8, 4, 2) if factor <= room), 1)


FULL_SIZE = SizeLimit()

# For each EXIF orientation: whether to transpose, then OpenCV's code for the flip.
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


def make_picture(
    pixels: np.ndarray,
    limit: SizeLimit,
    orientation: int = 1,
    size: tuple[int, int] | None = None,
) -> Picture:
    """Turn and shrink uint8 pixels. If they are reduced already, `size` is their size as stored."""
    width, height = size or (pixels.shape[1], pixels.shape[0])
    if orientation in _TURNS:
        pixels = band_by_band(partial(_turn, orientation, width, height), pixels)
        if _TURNS[orientation][0]:
            width, height = height, width
    if limit.scale(width, height) < 1:
        pixels = band_by_band(partial(_shrink, limit, width, height), pixels)
    return Picture(np.ascontiguousarray(pixels), (width, height))


def _turn(orientation: int, width: int, height: int, pixels: np.ndarray) -> np.ndarray:
    transpose, flip = _TURNS[orientation]
    if transpose:
        pixels, width, height = cv2.transpose(pixels), height, width
    return pixels if flip is None else _realign(cv2.flip(pixels, flip), flip, width, height)


def _shrink(limit: SizeLimit, width: int, height: int, pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        pixels = _reduce(pixels, limit.reduction(width, height))
    scale = limit.scale(width, height)
    target = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, target, interpolation=cv2.INTER_AREA)


def _realign(pixels: np.ndarray, flip: int, width: int, height: int) -> np.ndarray:
    """Reducing drops a partial box at the far edges. A flip brings that gap to the near ones."""
    rows, columns = pixels.shape[:2]
    factor = max(width, height) // max(rows, columns)
    right, down = (flip != 0) * (width % factor), (flip != 1) * (height % factor)
    if not right and not down:
        return pixels
    shift = np.array([[1, 0, right / factor], [0, 1, down / factor]])
    return cv2.warpAffine(pixels, shift, (columns, rows), borderMode=cv2.BORDER_REPLICATE)


def _reduce(pixels: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return pixels
    rows, columns = pixels.shape[0] // factor, pixels.shape[1] // factor
    whole_boxes = pixels[: rows * factor, : columns * factor]
    return cv2.resize(whole_boxes, (columns, rows), interpolation=cv2.INTER_AREA)
