"""Checks of the images that an estimator is given."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from os.path import isfile
from typing import Any

import numpy as np
from PIL import Image

from bovw._errors import BovwError, ChannelError, UnreadableImageError
from bovw._runtime.folder import locate
from bovw._text import listed
from bovw.images.formats import FilePath, open_file
from bovw.images.picture import NamingErrors, load_picture

_MISSING_NAMED = 3


def as_images(X: Any) -> Sequence[Any]:
    """`X` as a sequence that takes positions and slices. No pixels are read or copied."""
    if isinstance(X, FilePath):
        raise BovwError(
            f"Expected a list of images, but got the one path {os.fsdecode(X)!r}. For one image, "
            "write [path]; for a folder or a manifest, use paths, labels = load_dataset(path)."
        )
    if isinstance(X, Image.Image):
        raise BovwError("Expected a list of images, but got one Pillow image. Write [image].")
    if isinstance(X, Mapping | Set) or not (isinstance(X, Iterable) or hasattr(X, "__array__")):
        raise BovwError(
            f"Expected a list of images, but got a {type(X).__name__}. Pass paths, Pillow images "
            "or arrays in a list, in the order of their labels."
        )
    if hasattr(X, "__array__"):
        X = _from_array(np.asarray(X))
    elif not isinstance(X, list | tuple):
        X = list(X)
    if len(X) == 0:
        raise BovwError("The list of images is empty. Pass at least one image.")
    images: Sequence[Any] = X
    return images


def _from_array(X: np.ndarray) -> Any:
    if X.dtype.kind in "OSUT":
        if X.ndim == 1 or X.shape[1:] == (1,):
            return X.ravel().tolist()
        raise BovwError(
            f"Expected one column of images, but got a table of shape {X.shape}. "
            "Pass only the column that holds the paths or images."
        )
    if X.size and (X.ndim < 3 or (X.ndim == 3 and X.shape[2] <= 4)):
        raise BovwError(
            f"Expected a list of images, but got one array of shape {X.shape}. For one image, "
            "write [image]; for flattened images, reshape to (n_images, height, width); for a "
            "stack of very narrow images, write list(stack)."
        )
    return X


def check_files(images: Sequence[Any]) -> None:
    """Raise if any of the paths among `images` names no file. Nothing is read."""
    if isinstance(images, np.ndarray) and images.dtype.kind in "buif":
        return
    paths = (image for image in images if isinstance(image, FilePath))
    missing = [os.fsdecode(path) for path in paths if not isfile(locate(path))]  # noqa: PTH113
    if not missing:
        return
    first, *others = missing
    try:
        with NamingErrors(first), open_file(first):
            message = f"{first}: the file was missing a moment ago. Try again."
    except UnreadableImageError as error:
        message = str(error)
    if others:
        message += f" Also missing: {len(others)} more ({listed(others, _MISSING_NAMED, str)})."
    raise UnreadableImageError(message)


def checked_images(X: Any) -> Sequence[Any]:
    """`as_images`, with missing files found before the long work starts."""
    from bovw._runtime.threads import runs_locally  # loads SciPy, which reading does not need

    images = as_images(X)
    if runs_locally():  # remote workers may see files that this machine does not
        check_files(images)
    return images


def find_unreadable(
    images: Sequence[Any], caption: str | None = None
) -> dict[int, UnreadableImageError]:
    """The error of each unreadable image, by position. A `caption` shows a progress bar.

    An image that a model has prepared is also unreadable if it has the wrong channels for it.
    """
    from bovw._runtime.threads import map_images  # loads SciPy, which reading does not need

    faults = enumerate(map_images(_fault, images, caption=caption))
    return {position: fault for position, fault in faults if fault is not None}


def _fault(image: Any) -> UnreadableImageError | None:
    try:
        load_picture(image, max_side=256)
    except (UnreadableImageError, ChannelError) as error:
        return UnreadableImageError(str(error))  # the traceback would keep the file's bytes alive
    return None


def content_hash(path: FilePath) -> str:
    """16 hex digits of the file's SHA-256. Saved models hold these, so the rule must not change."""
    digest = hashlib.sha256()
    with NamingErrors(path), open_file(path) as file:
        while chunk := file.read(2**16):
            digest.update(chunk)
    return digest.hexdigest()[:16]
