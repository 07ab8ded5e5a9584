"""Checks of the images that an estimator is given."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bovw._errors import BovwError, UnreadableImageError
from bovw.images.picture import load_picture


def as_images(X: Any) -> Sequence[Any]:
    if isinstance(X, str | os.PathLike):
        raise BovwError("Expected a list of images, but got one path. Write [path].")
    images: Any = X if isinstance(X, np.ndarray) and X.ndim > 2 else list(X)
    if not len(images):
        raise BovwError("There are no images. Pass at least one.")
    return images


def check_files(images: Sequence[Any]) -> None:
    for image in images:
        if isinstance(image, str | os.PathLike) and not Path(image).is_file():
            raise UnreadableImageError(f"{image}: there is no such file.")


def find_unreadable(
    images: Sequence[Any], label: str | None = None
) -> dict[int, UnreadableImageError]:
    faults = {}
    for index, image in enumerate(images):
        try:
            load_picture(image, 32)
        except UnreadableImageError as error:
            faults[index] = error
    return faults


def content_hash(path: Any) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
