"""TIFF of any sample type, layout and compression, through tifffile and imagecodecs."""

from contextlib import suppress
from functools import partial
from math import prod
from typing import IO, Any, Literal

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from bovw._errors import UnreadableImageError
from bovw.images.decoding.opened import Opened, cut_short
from bovw.images.decoding.pillow import inverted, pillow_frame
from bovw.images.decoding.tiff_layout import find_mask, find_picture
from bovw.images.frame import Frame
from bovw.images.limits import check_size

_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_COLOUR_SPACES = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}
_READ_AHEAD = 2**24  # bytes of compressed strips that are held at once


def open_tiff(file: IO[bytes]) -> Opened:
    tiff = tifffile.TiffFile(file, name="image.tif")  # the caller closes the file
    tiff.pages.cache = True  # or each look at the pages would parse them again
    picture, axes = find_picture(tiff)
    height, width = (picture.shape[axes.index(axis)] for axis in "YX")
    check_size(width, height, prod(picture.shape) // max(1, width * height))
    page = picture.keyframe
    if page.dtype is None or page.dtype.kind not in "buif":
        raise UnreadableImageError(f"it holds {page.dtype} values. Save it with real numbers.")
    for each in [picture] if picture is page else picture:
        _check_whole(tiff, each)
    return Opened(partial(_decode, tiff, picture, axes), max(picture.nbytes, 4 * width * height))


def _check_whole(tiff: Any, page: Any) -> None:
    if page is None or page.parent is not tiff:
        raise UnreadableImageError("some of its channels lie in other files. Save it as one file.")
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if not page.dataoffsets or max(ends) > tiff.filehandle.size:
        raise cut_short()


def _decode(tiff: Any, picture: Any, axes: str) -> Frame:
    page = picture.keyframe
    if _needs_libtiff(page):
        return _libtiff_frame(tiff, page)
    samples = picture.asarray(maxworkers=1, buffersize=_READ_AHEAD)
    samples = np.moveaxis(samples, (axes.index("Y"), axes.index("X")), (0, 1))
    samples = samples.reshape(*samples.shape[:2], -1)
    frame = _interpret(tiff, page, samples) if picture is page else Frame(samples)
    frame.orientation = int(page.tags.valueof("Orientation", 1))
    with suppress(ValueError):
        frame.no_data = float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    if (mask := find_mask(tiff, page)) is not None:
        frame.mask = mask.asarray()[..., None] == 0
    return frame


def _needs_libtiff(page: Any) -> bool:
    """Whether this is one of the old encodings that tifffile leaves out."""
    is_subsampled = page.photometric == PHOTOMETRIC.YCBCR and page.subsampling != (1, 1)
    if page.compression == COMPRESSION.OJPEG or (is_subsampled and page.compression not in _JPEGS):
        return True
    return page.compression not in tifffile.TIFF.DECOMPRESSORS


def _libtiff_frame(tiff: Any, page: Any) -> Frame:
    import imagecodecs

    tiff.filehandle.seek(0)
    try:
        rgba = imagecodecs.tiff_decode(tiff.filehandle.read(), index=page.index, asrgb=True)
    except imagecodecs.TiffError as error:
        name = getattr(page.compression, "name", page.compression)
        raise UnreadableImageError(
            f"its compression ({name}) cannot be decoded. Save it with LZW or Deflate."
        ) from error
    return Frame(rgba[..., :3] if page.samplesperpixel > 1 else rgba[..., 0])


def _interpret(tiff: Any, page: Any, samples: np.ndarray) -> Frame:
    """The samples of one page as grey, RGB or bands."""
    space, bits = page.photometric, page.bitspersample
    if space == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return _from_palette(samples, page.colormap)
    is_rgb_already = (
        space == PHOTOMETRIC.YCBCR and page.compression in _JPEGS and page.axes == "YXS"
    )
    if space in _COLOUR_SPACES and not is_rgb_already:
        return _from_colour_space(samples, _COLOUR_SPACES[space])
    frame = Frame(samples, _alpha(tiff, page))
    if samples.dtype.kind == "u" and isinstance(bits, int) and bits < 8 * samples.itemsize:
        frame.white = 2**bits - 1
    if page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE:
        grey = frame.samples[..., : 1 if frame.alpha != "no" else None]
        grey[:] = inverted(grey) if frame.white is None else frame.white - grey
    if frame.alpha == "yes" and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        _divide_by_alpha(frame.samples)
    return frame


def _alpha(tiff: Any, page: Any) -> Literal["no", "maybe", "yes"]:
    if page.samplesperpixel not in (2, 4) or len(page.extrasamples) > 1:
        return "no"
    if page.extrasamples in ((), (EXTRASAMPLE.UNSPECIFIED,)):
        return "no" if page.extrasamples else "maybe"
    # Scientific programs mark any fourth band as alpha unless they are told otherwise.
    is_scientific = tiff.is_shaped or tiff.is_ome or page.is_geotiff or page.bitspersample > 8
    return "maybe" if is_scientific and page.extrasamples[0] == EXTRASAMPLE.UNASSALPHA else "yes"


def _divide_by_alpha(samples: np.ndarray) -> None:
    """Undo premultiplication, in place."""
    is_float = samples.dtype.kind == "f"
    opaque = 1 if is_float else np.iinfo(samples.dtype).max
    for row in samples:
        straight = row[:, :-1] * (opaque / np.maximum(row[:, -1:], 1e-6, dtype=np.float64))
        row[:, :-1] = straight if is_float else np.rint(straight).clip(0, opaque)


def _from_palette(samples: np.ndarray, colormap: np.ndarray) -> Frame:
    colours = (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8).T
    pixels = colours[samples[..., 0].astype(np.uint16)]
    if samples.shape[2] == 2 and samples.dtype == np.uint8:
        return Frame(np.dstack([pixels, samples[..., 1]]), "yes")
    return Frame(pixels)


def _from_colour_space(samples: np.ndarray, mode: str) -> Frame:
    count = Image.getmodebands(mode)
    if samples.shape[2] < count or samples.dtype.kind == "f":
        return Frame(samples)
    levels = (samples[..., :count] >> 8 * (samples.itemsize - 1)).astype(np.uint8)
    return pillow_frame(Image.frombytes(mode, levels.shape[1::-1], levels.tobytes()))
