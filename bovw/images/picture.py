"""From a path, a Pillow image or an array to upright 8-bit pixels."""

import io
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from bovw._errors import UnreadableImageError
from bovw.images.decoding import decode_file, decode_path
from bovw.images.formats import FORMATS, FilePath
from bovw.images.geometry import Picture, make_picture, orientation_of
from bovw.images.limits import check_size, locks
from bovw.images.pillow import load_whole, pillow_pixels
from bovw.images.samples import to_pixels

_OUR_PLUGINS = {f"{kind.plugin}ImageFile" for kind in FORMATS} | {"MpoImageFile"}


class Recipe(ABC):
    """An image that is made only when a worker needs its pixels."""

    @abstractmethod
    def render(self, max_side: int | None) -> Picture:
        """The picture, with its longer side at most `max_side`."""


def read_image(image: Any) -> np.ndarray:
    """Read a path, a Pillow image or an array as upright uint8 pixels.

    Returns an array of shape (h, w) for grey or (h, w, 3) for RGB, which is the caller's own to
    change. Raises `UnreadableImageError` for an image that is missing, damaged or ambiguous.

    >>> read_image(np.array([[0.0, 0.2, 1.0]]))
    array([[  0,  51, 255]], dtype=uint8)
    """
    pixels = load_picture(image).pixels
    return pixels.copy() if isinstance(image, np.ndarray) else pixels


def load_picture(image: Any, max_side: int | None = None) -> Picture:
    """Read `image` and shrink it, by area averaging, until no side is over `max_side`.

    A path, a Pillow image and an array of one picture give identical pixels, except that a JPEG
    of over 4 megapixels is reduced while it decodes, which rounds differently. The pixels are
    contiguous and writable, but may be those of an array that was passed in: do not change them.
    """
    if not isinstance(image, str) and isinstance(image, Recipe):
        return image.render(max_side)
    try:
        pixels, size = _load(image, max_side)
    except MemoryError:
        raise  # a fault of the machine: the file must not be skipped as unreadable
    except Exception as error:  # on damaged data, decoders raise errors of every kind
        raise UnreadableImageError(f"{_name(image)}: {explain(error)}") from error
    return Picture(pixels if pixels.flags.writeable else pixels.copy(), size)


def explain(error: Exception) -> str:
    """What is wrong with an image and what to do, to follow its name."""
    if isinstance(error, UnreadableImageError):
        return str(error)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return "there is no such file. Check the path."
    if isinstance(error, IsADirectoryError):
        return "this is a folder, not an image. List its images with load_dataset."
    if isinstance(error, PermissionError):
        return "permission to read it is denied. Change its permissions."
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return (
            "it is over Pillow's own pixel limit for this type. "
            "Shrink it, or save it as JPEG, PNG or uncompressed TIFF."
        )
    detail = " ".join(str(error).split()) or type(error).__name__
    return f"the image is truncated, damaged or of an unusual kind ({detail}). Replace it."


def _load(image: Any, max_side: int | None) -> Picture:
    if isinstance(image, FilePath):
        return decode_path(image, max_side)
    if isinstance(image, Image.Image):
        return _from_pillow(image, max_side)
    if not hasattr(image, "__array__") and not isinstance(image, list):
        raise UnreadableImageError("this is no image. Pass a path, a Pillow image or an array.")
    return make_picture(to_pixels(np.asarray(image)), max_side)


def _from_pillow(image: Image.Image, max_side: int | None) -> Picture:
    name = getattr(image, "filename", "")
    with locks.pillow_image:  # threads may share an image, and with it a position in its file
        data = _undecoded_bytes(image)
        if data is None and isinstance(image, ImageFile.ImageFile):
            check_size(*image.size)
            load_whole(image)
        orientation = orientation_of(image) if data is None else 1
    if data is not None:
        return decode_file(io.BytesIO(data), name, max_side)
    if name and _has_lost_low_bits(image, name):
        return decode_path(name, max_side)
    return make_picture(pillow_pixels(image), max_side, orientation)


def _undecoded_bytes(image: Any) -> bytes | None:
    """The file of an image that was only opened. Reading that leaves the image small."""
    if type(image).__name__ not in _OUR_PLUGINS or not image.tile:
        return None
    if image.tell() or (image.format in ("JPEG", "MPO") and image.decoderconfig):
        return None  # the caller has chosen a frame, or a draft size
    if image.format == "TGA" and not image.filename:
        return None  # only a name can identify this type
    if image.fp is not None and not getattr(image.fp, "closed", False):
        # By name where possible: forked processes share the position in an open file.
        if not (image.filename and os.path.isfile(image.filename)):  # noqa: PTH113
            image.fp.seek(0)
            return bytes(image.fp.read())
    elif not image.filename:
        raise UnreadableImageError("its file was closed. Call load() before closing it.")
    with io.FileIO(image.filename) as file:
        return file.readall()


def _has_lost_low_bits(image: Image.Image, name: FilePath) -> bool:
    """Whether this may be 10- to 14-bit colour, cut to its high byte and not edited since."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF", "PPM"):
        return False
    if np.asarray(image)[..., :3].max() > 64 or getattr(image, "is_animated", False):
        return False
    with suppress(OSError), io.FileIO(name) as file, Image.open(file) as saved:
        same_pixels = np.array_equal(np.asarray(saved), np.asarray(image))
        return same_pixels and orientation_of(saved) == orientation_of(image)
    return False


def _name(image: Any) -> str:
    if isinstance(image, FilePath):
        return os.fsdecode(image)
    if isinstance(image, Image.Image):
        name = os.fsdecode(getattr(image, "filename", ""))
        return name or f"A Pillow image of {image.width}×{image.height} pixels"
    if hasattr(image, "shape"):
        return f"An array of shape {tuple(image.shape)}"
    return f"{image!r:.60}"
