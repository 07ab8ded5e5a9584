"""The quick route for ordinary JPEGs, which also finds the damage that Pillow fills with grey."""

import io
from functools import partial

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from bovw._errors import UnreadableImageError
from bovw.images.geometry import Picture, make_picture, orientation_of, reduction
from bovw.images.limits import check_size, in_turn

_APP1, _PROGRESSIVE, _SCAN = 0xE1, 0xC2, 0xDA
_FRAMES = {0xC0, 0xC1, _PROGRESSIVE}
_LOST_DATA = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")


def decode_jpeg(data: bytes, max_side: int | None) -> Picture | None:
    """The picture, or None for a JPEG with an oddity that Pillow takes better."""
    segments = _segments(data)
    if any(data[segments[frame] + 4] == 12 for frame in _FRAMES.intersection(segments)):
        raise UnreadableImageError("12-bit JPEG cannot be read. Convert it to PNG or TIFF.")
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data, strict=False)
    except (ValueError, KeyError):  # KeyError: a sampling that it has no name for
        return None
    check_size(width, height)
    if space in ("CMYK", "YCCK"):
        _decode(data, "CMYK", width, height, 8)  # only to find damage
        return None
    factor = reduction(width, height, max_side)
    # A progressive decoder holds all coefficients, however small its output.
    is_held_whole = factor == 1 or _PROGRESSIVE in segments
    decode = partial(_decode, data, "GRAY" if space == "Gray" else "RGB", width, height, factor)
    pixels = in_turn((width, height), decode) if is_held_whole else decode()
    if pixels is None:
        return None
    has_metadata = _APP1 in segments or _SCAN not in segments
    orientation = orientation_of(JpegImageFile(io.BytesIO(data))) if has_metadata else 1
    return make_picture(pixels, max_side, orientation, (width, height))


def _decode(data: bytes, space: str, width: int, height: int, factor: int) -> np.ndarray | None:
    try:
        pixels = simplejpeg.decode_jpeg(
            data, space, min_height=-(-height // factor), min_width=-(-width // factor)
        )
    except (ValueError, KeyError) as error:
        if any(sign in str(error).lower() for sign in _LOST_DATA):
            raise UnreadableImageError(
                "the file ends before the image does, or is damaged. Replace it."
            ) from error
        return None
    return pixels[: height // factor, : width // factor, 0 if space == "GRAY" else slice(None)]


def _segments(data: bytes) -> dict[int, int]:
    """Where each kind of header segment starts, up to the pixels or to anything irregular."""
    starts: dict[int, int] = {}
    at, end = 2, len(data) - 4
    while at < end and data[at] == 0xFF != data[at + 1] and _SCAN not in starts:
        starts[data[at + 1]] = at
        at += 2 + (data[at + 2] << 8 | data[at + 3])
    return starts
