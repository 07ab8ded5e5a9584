"""Which pages of a TIFF are the picture."""

from itertools import pairwise
from typing import Any

from tifffile import PHOTOMETRIC

from bovw._errors import UnreadableImageError
from bovw.images.frame import MAX_CHANNELS

_PAGES_SEEN = 64  # more than any pyramid has
_STACKS = {"Z": "a stack in depth (Z) of {} slices", "T": "a time series of {} frames"}


def find_picture(tiff: Any) -> tuple[Any, str]:
    """The page, or the series of channel pages, that is the picture, and the names of its axes."""
    pages = [page.aspage() for page in tiff.pages[:_PAGES_SEEN]]
    if not pages:
        raise EOFError("it has no pages")
    full = [page for page in pages if not (page.is_reduced or page.is_mask)]
    sensor = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    if any(p.is_dng or p.photometric in sensor for p in pages) or (not full and pages[0].subifds):
        raise UnreadableImageError("camera RAW images cannot be read. Convert it to PNG or TIFF.")
    if tiff.is_ome or tiff.is_imagej or tiff.is_shaped:  # their metadata names the axes
        series = sorted(tiff.series, key=lambda each: -each.size)
        if series[0].size > series[0].keyframe.size:
            _check_one_picture([each.keyframe for each in series])
            return series[0], _checked_axes(series[0])
    full.sort(key=lambda page: -page.size)
    _check_one_picture(full)
    page = (full or pages)[0]
    return page, _checked_axes(page)


def find_mask(tiff: Any, picture: Any) -> Any:
    """The page that marks where `picture` has data, if there is one."""
    pages = (page.aspage() for page in tiff.pages[:_PAGES_SEEN])
    size = picture.imagelength, picture.imagewidth
    return next((page for page in pages if page.is_mask and page.shape == size), None)


def _checked_axes(picture: Any) -> str:
    axes, shape = picture.axes, picture.shape
    if axes == "QYX" and shape[2] <= MAX_CHANNELS and shape[2] < min(shape[:2]):
        return "YXC"  # tifffile stores an array of shape (h, w, c) as h narrow pages
    for axis, length in zip(axes, shape, strict=True):
        if axis not in "YXCSE" and length > 1:
            raise _stack(_STACKS.get(axis, "a stack of {} pages").format(length))
    return str(axes)


def _check_one_picture(pages: list[Any]) -> None:
    """Pyramids and thumbnails are not always marked as previews, but each level halves the last."""
    for large, small in pairwise(pages):
        if (
            2 * small.imagewidth > large.imagewidth + 1
            or 2 * small.imagelength > large.imagelength + 1
        ):
            raise _stack("a stack of several pages")


def _stack(kind: str) -> UnreadableImageError:
    return UnreadableImageError(
        f"this TIFF is {kind}, and any of them could be the picture. Save each as a file of its "
        "own or, if they are channels, save it as an ImageJ or OME file that says so."
    )
