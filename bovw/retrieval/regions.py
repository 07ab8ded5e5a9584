"""Cutting a region out of a query."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bovw._errors import BovwError
from bovw.images import load_picture

Region = Sequence[float]

_DETAIL = 4  # the image is read this many times larger than usual, so a small region stays sharp


def crop(image: Any, region: Region, max_side: int | None) -> np.ndarray:
    """The pixels of `region`, (left, top, right, bottom) in the upright image at full size."""
    pixels, size = load_picture(image, max_side and max_side * _DETAIL)
    corners = np.clip(_corners(region), 0, size) * np.divide(pixels.shape[1::-1], size)
    (left, top), (right, bottom) = np.rint(corners).astype(int)
    if left >= right or top >= bottom:
        name = f"{image}: the" if not hasattr(image, "size") else "The"
        raise BovwError(
            f"{name} region {tuple(region)} covers no pixel of this {size[0]}×{size[1]} image. "
            "Give left, top, right and bottom in its pixels."
        )
    return pixels[top:bottom, left:right]


def _corners(region: Region) -> np.ndarray:
    box = np.asarray(region, dtype=object)
    if box.shape == (4,) and np.asarray(region).dtype.kind in "iuf":
        corners = box.astype(float).reshape(2, 2)
        if (corners[0] < corners[1]).all():
            return corners
    raise BovwError(
        "region must be four numbers (left, top, right, bottom), with right past left and bottom "
        f"past top, not {region!r:.60}."
    )
