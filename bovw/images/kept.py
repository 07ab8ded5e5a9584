"""Reading an image once for several uses."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from bovw.images.geometry import Picture
from bovw.images.picture import Recipe, load_picture

_LARGEST_SIDE = 640  # a larger picture is read again: a few hundred would fill the memory


class Kept(Recipe):
    """An image that holds on to its shrunken pixels once they have been read."""

    def __init__(self, image: Any) -> None:
        self.image = image
        self.pictures: dict[int | None, Picture] = {}

    def render(self, max_side: int | None) -> Picture:
        picture = self.pictures.get(max_side) or load_picture(self.image, max_side)
        if max(picture.pixels.shape) <= _LARGEST_SIDE:
            self.pictures[max_side] = picture
        return picture


def keep(image: Any) -> Any:
    """`image` as a `Kept`, if it is an image and not features that stand for one."""
    is_image = isinstance(image, str | bytes | os.PathLike | np.ndarray | Image.Image | Recipe)
    return Kept(image) if is_image and not isinstance(image, Kept) else image


def release_unread(images: Sequence[Any]) -> list[Any]:
    """Unwrap the images that were never read, so that reading them now keeps nothing."""
    return [i.image if isinstance(i, Kept) and not i.pictures else i for i in images]
