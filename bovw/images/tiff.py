"""TIFF: finding the page that is the picture, and reading samples of any type and layout."""

from itertools import pairwise
from typing import IO, Any

import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from bovw._errors import UnreadableImageError
from bovw.images.geometry import Picture, make_picture
from bovw.images.limits import check_size, in_turn
from bovw.images.opencv import opencv_samples
from bovw.images.pillow import load_whole, pillow_pixels
from bovw.images.samples import to_pixels

_PAGES_SEEN = 64  # more than any pyramid has
# What tifffile decodes by itself.
_PLAIN = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS)
_FLOAT_PREDICTOR = 3


def decode_tiff(file: IO[bytes], max_side: int | None) -> Picture:
    with tifffile.TiffFile(file, name="image.tif") as tiff:
        number, page = _main_page(tiff)
        size = page.imagewidth, page.imagelength
        check_size(*size)
        extents = zip(page.dataoffsets, page.databytecounts, strict=True)
        if not page.dataoffsets or max(map(sum, extents)) > tiff.filehandle.size:
            raise EOFError("its pixels lie past the end of the file")
        return in_turn(size, lambda: _decode_page(file, number, page, max_side))


def _decode_page(file: IO[bytes], number: int, page: Any, max_side: int | None) -> Picture:
    if not _is_plain_array(page):
        return make_picture(_upright_pixels(file, number, page), max_side)
    samples = page.asarray(maxworkers=1)
    samples = np.moveaxis(samples, 0, -1) if page.axes[0] == "S" else samples
    orientation = int(page.tags.valueof(Tag.Orientation, 1))
    return make_picture(_to_pixels(samples, page), max_side, orientation)


def _main_page(tiff: Any) -> tuple[int, Any]:
    """The one page that is neither a preview nor a mask, and its number."""
    pages = [page.aspage() for page in tiff.pages[:_PAGES_SEEN]]
    if not pages:
        raise EOFError("it has no pages")
    full = [n for n, page in enumerate(pages) if not (page.is_reduced or page.is_mask)]
    sensor = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    if any(p.is_dng or p.photometric in sensor for p in pages) or (not full and pages[0].subifds):
        raise UnreadableImageError("camera RAW images cannot be read. Convert it to JPEG or PNG.")
    full.sort(key=lambda n: -pages[n].size)
    number = full[0] if full else 0
    if _is_stack([pages[n] for n in full]) or (tiff.imagej_metadata or {}).get("images", 1) > 1:
        raise UnreadableImageError(
            "this TIFF is a stack of several pages, and any of them could be the picture. "
            "Save each page as a file of its own."
        )
    return number, pages[number]


def _is_stack(pages: list[Any]) -> bool:
    """Pyramids and thumbnails are not always marked as previews, but each level halves the last."""
    return any(
        small.imagewidth > (large.imagewidth + 1) // 2
        or small.imagelength > (large.imagelength + 1) // 2
        for large, small in pairwise(pages)
    )


def _is_plain_array(page: Any) -> bool:
    return (
        page.bitspersample in (8, 16, 32, 64)
        and page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        and page.compression in _PLAIN
        and page.predictor != _FLOAT_PREDICTOR
    )


def _to_pixels(samples: np.ndarray, page: Any) -> np.ndarray:
    if samples.shape[2:] == (4,) and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        straight = np.dstack([to_pixels(samples[..., :3]), to_pixels(samples[..., 3])])
        return pillow_pixels(Image.frombytes("RGBa", straight.shape[1::-1], straight.tobytes()))
    if page.extrasamples[-1:] == (EXTRASAMPLE.UNSPECIFIED,) and samples.shape[2:] in ((2,), (4,)):
        samples = _without_extra_band(samples, page)
    pixels = to_pixels(samples)
    return ~pixels if page.tags.valueof(Tag.PhotometricInterpretation) == 0 else pixels


def _without_extra_band(samples: np.ndarray, page: Any) -> np.ndarray:
    """An unnamed last channel, such as infrared, is not transparency."""
    if page.photometric != PHOTOMETRIC.RGB:
        raise UnreadableImageError(
            f"its {samples.shape[2]} channels are not grey or RGB. Save those to use as an image."
        )
    return samples[..., :3]


def _upright_pixels(file: IO[bytes], number: int, page: Any) -> np.ndarray:
    """Other compressions and colour spaces, by decoders that apply the orientation themselves."""
    is_deep_colour = page.bitspersample > 8 and page.photometric == PHOTOMETRIC.RGB
    if is_deep_colour and page.planarconfig == PLANARCONFIG.SEPARATE:  # OpenCV would garble it
        raise UnreadableImageError(
            "deep colour in separate planes cannot be read in this compression. "
            "Save it uncompressed or with Deflate."
        )
    if is_deep_colour or page.bitspersample > 32:
        return _to_pixels(opencv_samples(file, number), page)
    file.seek(0)
    image = TiffImageFile(file)
    image.seek(number)
    load_whole(image)
    return pillow_pixels(image)
