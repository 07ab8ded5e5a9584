"""From a path, a Pillow image or an array to upright 8-bit pixels."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from bovw._errors import UnreadableImageError


class Picture(NamedTuple):
    pixels: np.ndarray
    size: tuple[int, int]


class Recipe(ABC):
    @abstractmethod
    def render(self, max_side: int | None) -> Picture:
        """The picture, with its longer side at most `max_side`."""


def read_image(image: Any) -> np.ndarray:
    return load_picture(image).pixels


def load_picture(image: Any, max_side: int | None = None) -> Picture:
    if isinstance(image, Recipe):
        return image.render(max_side)
    if not isinstance(image, np.ndarray):
        try:
            opened = image if isinstance(image, Image.Image) else Image.open(image)
            upright = ImageOps.exif_transpose(opened)
            image = np.asarray(upright.convert("L" if upright.mode == "L" else "RGB"))
        except OSError as error:
            raise UnreadableImageError(f"{image}: {error}") from error
    height, width = image.shape[:2]
    if max_side is not None and (scale := max_side / max(height, width)) < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return Picture(image, (width, height))
