"""From a path, a Pillow image or an array to upright 8-bit pixels."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from bovw._errors import BovwError, ChannelError, UnreadableImageError
from bovw.images.bands import displayable
from bovw.images.decoding import open_image
from bovw.images.formats import FilePath
from bovw.images.frame import Frame
from bovw.images.geometry import FULL_SIZE, Picture, SizeLimit, make_picture
from bovw.images.intensity import Intensity

T = TypeVar("T")


class Request(NamedTuple):
    """How an image is to be read."""

    limit: SizeLimit = FULL_SIZE
    intensity: Intensity = Intensity()
    keep: bool = True  # whether the pixels are worth a place in a cache


class Rendering(NamedTuple):
    """A `Picture` with all its channels, and whether it fell outside the learned range."""

    pixels: np.ndarray
    size: tuple[int, int]
    is_outside: bool = False


class Recipe(ABC):
    """Stands for an image that is made from the image `source`, when a worker needs its pixels."""

    source: Any

    @abstractmethod
    def render(self, request: Request) -> Rendering:
        """Make the pixels. The caller does not change them."""

    def recall(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, or its earlier result if this image has a cache. See `ImageCache`."""
        return compute()


class Mapped(Recipe):
    """An image that is read through a model's `intensity`, whoever asks for its pixels."""

    def __init__(self, source: Any, intensity: Intensity) -> None:
        self.source, self.intensity = source, intensity
        self.is_outside = False  # known once it has been read

    def render(self, request: Request) -> Rendering:
        rendering = render(self.source, Request(request.limit, self.intensity, request.keep))
        self.is_outside = rendering.is_outside
        return rendering

    def recall(self, key: Hashable, compute: Callable[[], T]) -> T:
        result, self.is_outside = recall(
            self.source, (key, self.intensity), lambda: (compute(), self.is_outside)
        )
        return result


class Displayed(Recipe):
    """An image as grey or RGB, whatever its channels."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def render(self, request: Request) -> Rendering:
        rendering = render(self.source, request)
        return rendering._replace(pixels=displayable(rendering.pixels))


def read_image(image: Any) -> np.ndarray:
    """Read an image as upright 8-bit pixels.

    Deeper values are spread over the 256 levels by a rule that ignores outlying pixels. Gaps are
    filled smoothly, and transparency is laid on white.

    Parameters
    ----------
    image : path, Pillow image or array

    Returns
    -------
    uint8 array of shape (h, w) for grey, (h, w, 3) for RGB, or (h, w, c) for other channels
        It is the caller's own to change.

    Raises
    ------
    UnreadableImageError
        If the image is missing, damaged, ambiguous or too large.

    Notes
    -----
    An exact copy of an 8-bit picture (0 to 1, or multiplied by 256 or 257) gives that picture back.
    A scale that the file states is believed: a PGM's maxval under 65535, or the bit depth of a TIFF
    or JPEG. Other values are stretched over their own range, in which zero stays black unless they
    stand on a high pedestal. A fitted model uses the range that it learned: see `Intensity`.

    A drawing in pure white on a clear ground is drawn in black, and an alpha that is zero
    everywhere is ignored.

    A path, a Pillow image and an array give identical pixels, with two exceptions. Where a model
    shrinks a JPEG of over 4 megapixels, it is reduced while it decodes, which rounds differently.
    Pillow keeps only 8 bits of deep colour once it has loaded an image.

    A file that is cut short is refused even if Pillow's `LOAD_TRUNCATED_IMAGES` is set, but a JPEG
    that lacks only its end marker is read.

    Examples
    --------
    >>> read_image(np.array([[0.0, 0.2, 1.0]]))
    array([[  0,  51, 255]], dtype=uint8)
    >>> read_image(np.uint16([[30000, 30020, 30100]]))
    array([[  0,  51, 255]], dtype=uint8)
    """
    pixels = render(image, Request()).pixels
    return pixels if isinstance(image, FilePath | Image.Image) else pixels.copy()


def load_picture(image: Any, max_side: int | None = None, max_pixels: int | None = None) -> Picture:
    """Read any image as a grey or RGB picture to look at, shrunk by area averaging.

    Parameters
    ----------
    image : path, Pillow image or array
    max_side, max_pixels : int or None
        Limits on the longer side and on the area.

    Returns
    -------
    Picture
        Its pixels may be those of an array that was passed in: do not change them.

    Examples
    --------
    >>> pixels, size = load_picture(np.zeros((40, 80, 6), np.uint8), max_side=20)
    >>> pixels.shape, size
    ((10, 20, 3), (80, 40))
    """
    pixels, size, _ = render(image, Request(SizeLimit(max_side, max_pixels)))
    return Picture(displayable(pixels), size)


def render(image: Any, request: Request) -> Rendering:
    """The contiguous, writable pixels of any kind of image. Every read comes through here."""
    if not isinstance(image, str) and isinstance(image, Recipe):
        return image.render(request)
    with NamingErrors(image), open_image(image, request.limit) as opened:
        return opened.use(partial(_render_frame, request))


def _render_frame(request: Request, frame: Frame) -> Rendering:
    levels = request.intensity.levels(frame)
    pixels, size = make_picture(levels, request.limit, frame.orientation, frame.size)
    pixels = pixels if pixels.flags.writeable else pixels.copy()
    return Rendering(pixels, size, request.intensity.excludes(frame))


def recall(image: Any, key: Hashable, compute: Callable[[], T]) -> T:
    """`Recipe.recall` for any kind of image."""
    return image.recall(key, compute) if isinstance(image, Recipe) else compute()


def is_image(item: Any) -> bool:
    """Whether `item` has pixels, as opposed to features that stand for an image."""
    return isinstance(item, FilePath | Image.Image | Recipe | list) or hasattr(item, "__array__")


def original(image: Any) -> Any:
    """The path, Pillow image or array that an image is made from."""
    return original(image.source) if isinstance(image, Recipe) else image


class NamingErrors:
    """A `with` block in which whatever goes wrong becomes an error that names `image`."""

    def __init__(self, image: Any) -> None:
        self.image = image

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # On damaged data, decoders raise errors of every kind. Lack of memory is a fault of the
        # machine, for which the file must not be skipped as unreadable.
        if isinstance(error, Exception) and not isinstance(error, MemoryError):
            named = ChannelError if isinstance(error, ChannelError) else UnreadableImageError
            raise named(f"{name_of(self.image)}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    """What is wrong with an image and what to do, to follow its name."""
    if isinstance(error, BovwError):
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
            "Shrink it, or save it as JPEG, PNG or TIFF."
        )
    detail = " ".join(str(error).split()) or type(error).__name__
    return f"the image is truncated, damaged or of an unusual kind ({detail}). Replace it."


def name_of(image: Any) -> str:
    """What a message calls an image."""
    image = original(image)
    if isinstance(image, FilePath):
        return os.fsdecode(image)
    if isinstance(image, Image.Image):
        name = os.fsdecode(getattr(image, "filename", ""))
        return name or f"A Pillow image of {image.width}×{image.height} pixels"
    if hasattr(image, "shape"):
        return f"An array of shape {tuple(image.shape)}"
    return f"{image!r:.60}"
