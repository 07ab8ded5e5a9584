"""Reading an image once for several uses."""

import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from bovw.images.geometry import Picture
from bovw.images.picture import Recipe, load_picture


class Budget:
    """Bytes that several threads draw on."""

    def __init__(self, size: int) -> None:
        self._left, self._lock = size, threading.Lock()

    def spend(self, size: int) -> bool:
        with self._lock:
            self._left -= size
            return self._left >= 0


class Kept(Recipe):
    """An image that holds on to its shrunken pixels once they are read, while a `budget` lasts."""

    def __init__(self, image: Any, budget: Budget | None = None) -> None:
        self.image, self._budget = image, budget
        self.pictures: dict[int | None, Picture] = {}

    def render(self, max_side: int | None = None) -> Picture:
        if max_side in self.pictures:
            return self.pictures[max_side]
        picture = load_picture(self.image, max_side)
        if self._budget is None or self._budget.spend(picture.pixels.nbytes):
            self.pictures[max_side] = picture
        return picture

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, (self.image,)  # another process is sent the path, not the pixels


def keep(image: Any, budget: Budget | None = None) -> Any:
    """`image` as a `Kept`, if it is an image and not features that stand for one."""
    is_image = isinstance(image, str | bytes | os.PathLike | np.ndarray | Image.Image | Recipe)
    return Kept(image, budget) if is_image else image


def release_unread(images: Sequence[Any]) -> list[Any]:
    """Unwrap the images that were never read, so that reading them now keeps nothing."""
    return [i.image if isinstance(i, Kept) and not i.pictures else i for i in images]
