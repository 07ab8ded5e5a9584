"""JPEG: a quick, strict decoder for ordinary files, and a lenient one for all the others."""

import io
import struct
from functools import partial

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from bovw.images.decoding.jpeg_scans import FRAMES, PROGRESSIVE, SCAN, padded
from bovw.images.decoding.opened import Opened, cut_short
from bovw.images.decoding.pillow import orientation_of, pillow_frame
from bovw.images.frame import Frame
from bovw.images.geometry import SizeLimit
from bovw.images.limits import check_size

_APP1 = 0xE1
_FILLER = b"\x5a\xa7\x33\xc9" * 8


def open_jpeg(data: bytes, limit: SizeLimit) -> Opened:
    segments = _segments(data)
    if SCAN not in segments or not (kinds := FRAMES.intersection(segments)):
        data = padded(data, b"")  # without the junk between its segments
        segments = _segments(data)
        kinds = FRAMES.intersection(segments)
    start = segments[min(kinds)]
    bits, count = data[start + 4], data[start + 9]
    height, width = struct.unpack_from(">HH", data, start + 5)
    check_size(width, height)
    if bits != 8:
        return Opened(partial(_deep_frame, data, bits), 2 * count * width * height)
    factor = limit.reduction(width, height)

    def decode() -> Frame:
        pixels = _pixels(data, count, width, height, factor)[: height // factor, : width // factor]
        orientation = orientation_of(JpegImageFile(io.BytesIO(data))) if _APP1 in segments else 1
        return Frame(pixels, orientation=orientation, size=(width, height))

    # A progressive decoder holds all coefficients, however small its output.
    is_held_whole = factor == 1 or not PROGRESSIVE.isdisjoint(kinds)
    return Opened(decode, 4 * width * height * is_held_whole, min(count, 3))


def _pixels(data: bytes, count: int, width: int, height: int, factor: int) -> np.ndarray:
    if count in (1, 3):
        try:
            return simplejpeg.decode_jpeg(
                data,
                "GRAY" if count == 1 else "RGB",
                min_height=-(-height // factor),
                min_width=-(-width // factor),
            )
        except (ValueError, KeyError):  # KeyError: a sampling that it has no name for
            pass
    return _agreed(*(_lenient(padded(data, filler), factor) for filler in (b"", _FILLER)))


def _lenient(data: bytes, factor: int) -> np.ndarray:
    image = JpegImageFile(io.BytesIO(data))
    image.draft(None, (image.width // factor, image.height // factor))
    image.load()
    return pillow_frame(image).samples


def _deep_frame(data: bytes, bits: int) -> Frame:
    import imagecodecs

    samples = _agreed(*(imagecodecs.jpeg8_decode(padded(data, f)) for f in (b"", _FILLER)))
    return Frame(samples, white=None if bits == 16 else 2**bits - 1)


def _agreed(plain: np.ndarray, with_filler: np.ndarray) -> np.ndarray:
    """Lenient decoders paint lost data grey. Bytes added after the data show only if it is lost."""
    if not np.array_equal(plain, with_filler):
        raise cut_short()
    return plain


def _segments(data: bytes) -> dict[int, int]:
    """Where each kind of header segment starts, up to the pixels or to anything irregular."""
    starts: dict[int, int] = {}
    at, end = 2, len(data) - 4
    while at < end and data[at] == 0xFF != data[at + 1] and SCAN not in starts:
        starts[data[at + 1]] = at
        at += 2 + (data[at + 2] << 8 | data[at + 3])
    return starts
