"""Turning pixels upright and shrinking them. Every kind of input takes these same steps."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from bovw.images.limits import LARGE_PIXELS


class Picture(NamedTuple):
    """Upright uint8 `pixels`, perhaps shrunk, and the `size` (width, height) before shrinking."""

    pixels: np.ndarray
    size: tuple[int, int]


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


def orientation_of(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken metadata is common, and the picture is still good
        return 1


def reduction(width: int, height: int, max_side: int | None) -> int:
    """The power of two by which an image is reduced first, as a JPEG can be while it decodes."""
    if max_side is None or width * height <= LARGE_PIXELS:
        return 1
    room = min(max(width, height) // max_side, min(width, height) // 32)
    return next((factor for factor in (8, 4, 2) if factor <= room), 1)


def make_picture(
    pixels: np.ndarray,
    max_side: int | None,
    orientation: int = 1,
    size: tuple[int, int] | None = None,
) -> Picture:
    """Turn and shrink uint8 pixels. If they are reduced already, `size` is their size as stored."""
    width, height = size or (pixels.shape[1], pixels.shape[0])
    if orientation in _TURNS:
        transpose, flip = _TURNS[orientation]
        if transpose:
            pixels, width, height = cv2.transpose(pixels), height, width
        if flip is not None:
            pixels = _realign(cv2.flip(pixels, flip), flip, width, height)
    if max_side is not None and max(width, height) > max_side:
        if pixels.shape[:2] == (height, width):
            pixels = _reduce(pixels, reduction(width, height, max_side))
        scale = max_side / max(width, height)
        target = max(1, round(width * scale)), max(1, round(height * scale))
        pixels = cv2.resize(pixels, target, interpolation=cv2.INTER_AREA)
    return Picture(np.ascontiguousarray(pixels), (width, height))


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
