"""From a file to a picture: each type goes to the decoder that reads it in full.

Pillow's plug-ins are called directly. `Image.open` would apply its own pixel limit, which is
process-wide and below what phones make.
"""

import io
from importlib import import_module
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile

from bovw._errors import UnreadableImageError
from bovw.images import formats
from bovw.images.bmp import masked_bmp_samples
from bovw.images.formats import FilePath, Format
from bovw.images.geometry import Picture, make_picture, orientation_of, reduction
from bovw.images.jpeg import decode_jpeg
from bovw.images.limits import check_size, in_turn
from bovw.images.opencv import opencv_samples
from bovw.images.pillow import load_whole, pillow_pixels
from bovw.images.samples import to_pixels

_FIRST_READ = 2**16


def decode_path(path: FilePath, max_side: int | None) -> Picture:
    # Each system call hands the GIL over, so a small JPEG gets one unbuffered read.
    with io.FileIO(path) as file:
        return decode_file(file, path, max_side)


def decode_file(file: io.FileIO | io.BytesIO, name: FilePath, max_side: int | None) -> Picture:
    head = file.read(_FIRST_READ)
    if head.startswith(b"\xff\xd8\xff"):
        whole = len(head) < _FIRST_READ and head.endswith(b"\xff\xd9")
        if picture := decode_jpeg(head if whole else head + file.read(), max_side):
            return picture
    kind = _readable_format(head, name)
    file.seek(0)
    stream = io.BufferedReader(file) if isinstance(file, io.FileIO) else file
    with stream:
        if kind is formats.HEIF:
            return _decode_heif(stream, max_side)
        if kind is formats.TIFF:
            from bovw.images.tiff import decode_tiff  # tifffile is slow to import

            return decode_tiff(stream, max_side)
        return _decode_with_pillow(stream, kind, head, max_side)


def _readable_format(head: bytes, name: FilePath) -> Format:
    if not head:
        raise UnreadableImageError("the file is empty. Replace it.")
    kind, named = formats.format_by_content(head), formats.format_by_suffix(name)
    if kind is formats.TIFF and named is formats.RAW:
        kind = named  # not every maker marks its RAW files, and their first page is a thumbnail
    if kind is None and named and (named.plugin is None or named is formats.TGA):
        kind = named
    if kind is None:
        raise UnreadableImageError("the content is not an image of a known type. Replace it.")
    if kind.plugin is None:
        raise UnreadableImageError(f"{kind.name} images cannot be read. Convert it to JPEG or PNG.")
    return kind


def _open(file: IO[bytes], kind: Format) -> Any:
    file.seek(0)
    return getattr(import_module(f"PIL.{kind.plugin}ImagePlugin"), f"{kind.plugin}ImageFile")(file)


def _decode_with_pillow(
    file: IO[bytes], kind: Format, head: bytes, max_side: int | None
) -> Picture:
    try:
        image = _open(file, kind)
    except OSError as error:
        if "bitfields" not in str(error):  # Pillow knows only the common orders of BMP channels
            raise
        return make_picture(to_pixels(masked_bmp_samples(file)), max_side)
    check_size(*image.size)
    if kind is formats.JPEG:
        return _decode_odd_jpeg(image, max_side)
    if image.format == "PNG":
        image.verify()  # decoding checks no checksums
        image = _open(file, kind)
        _scale_transparent_grey(image, bits=head[24])

    def decode() -> Picture:
        if _needs_opencv(image, head):
            pixels = to_pixels(opencv_samples(file))
        else:
            load_whole(image)
            pixels = pillow_pixels(image)
        orientation = orientation_of(image)
        image.close()  # frees Pillow's copy before turning makes another
        return make_picture(pixels, max_side, orientation)

    return in_turn(image.size, decode)


def _decode_odd_jpeg(image: ImageFile.ImageFile, max_side: int | None) -> Picture:
    width, height = image.size
    factor = reduction(width, height, max_side)
    image.draft(None, (width // factor, height // factor))

    def decode() -> Picture:
        load_whole(image)
        pixels = pillow_pixels(image)[: height // factor, : width // factor]
        return make_picture(pixels, max_side, orientation_of(image), (width, height))

    return in_turn((width, height) if image.info.get("progressive") else image.size, decode)


def _scale_transparent_grey(image: Image.Image, bits: int) -> None:
    """Pillow scales 2- and 4-bit grey to 8 bits, but not the level that is transparent."""
    if image.mode == "L" and image.info.get("transparency", 256) < 2**bits:
        image.info["transparency"] *= 255 // (2**bits - 1)


def _needs_opencv(image: ImageFile.ImageFile, head: bytes) -> bool:
    """Whether Pillow would drop the low bits or, in JPEG 2000, might pass over damage."""
    if image.format == "JPEG2000":
        return image.mode in ("L", "I;16", "RGB", "RGBA")
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PPM":
        arguments = image.tile[0].args
        return isinstance(arguments, tuple) and arguments[-1] == 65535
    return image.format == "PNG" and head[24] == 16


def _decode_heif(file: IO[bytes], max_side: int | None) -> Picture:
    """The primary image, which the library turns upright. Nothing is registered with Pillow."""
    import pillow_heif

    heif = pillow_heif.open_heif(file)
    check_size(*heif.size)

    def decode() -> Picture:
        if heif.premultiplied_alpha:
            return make_picture(pillow_pixels(heif.to_pillow()), max_side)
        pixels, size = make_picture(to_pixels(np.asarray(heif)), max_side)
        return Picture(pixels.copy(), size)  # older versions free the array's memory with `heif`

    return in_turn(heif.size, decode)
