"""The types that Pillow decodes, and the Pillow images that callers pass.

Pillow's plug-ins are called directly. `Image.open` would apply its own pixel limit, which is
process-wide and below what phones make.
"""

import io
from functools import partial
from importlib import import_module
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from bovw._errors import UnreadableImageError
from bovw.images.decoding.bmp import has_bit_masks, masked_bmp_frame
from bovw.images.decoding.opened import Opened, cut_short
from bovw.images.formats import Format
from bovw.images.frame import Frame
from bovw.images.limits import LARGE_PIXELS, check_size, locks

_DIRECT_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N"}
_WITH_ALPHA = {"1": "LA", "L": "LA", "La": "LA"}
_READ_BETTER_FROM_BYTES = {"JPEG", "MPO", "PNG", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"}


class _StrictFile(io.BytesIO):
    """Raises at its end, where Pillow would make up the rest if `LOAD_TRUNCATED_IMAGES` is set."""

    is_strict = False  # headers may be read to the end of the file

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self.is_strict and not data and self.tell() >= len(self.getvalue()):
            raise cut_short()
        return data


def open_with_pillow(file: IO[bytes], kind: Format, head: bytes) -> Opened:
    plugin = getattr(import_module(f"PIL.{kind.plugin}ImagePlugin"), f"{kind.plugin}ImageFile")
    file.seek(0)
    try:
        header = plugin(file)
    except OSError:
        if not has_bit_masks(head):  # Pillow knows only the common orders of BMP channels
            raise
        return Opened(partial(masked_bmp_frame, file))
    check_size(*header.size)
    bits = head[24] if header.format == "PNG" else 8
    is_plain = header.mode in ("L", "RGB") and bits == 8 and header.format != "JPEG2000"
    return Opened(
        partial(_decode, plugin, file, bits),
        header.width * header.height * max(4, bits // 2),
        len(header.mode) if is_plain and not header.has_transparency_data else 0,
    )


def _decode(plugin: Any, file: IO[bytes], bits: int) -> Frame:
    file.seek(0)
    data = file.read()
    image = plugin(stream := _StrictFile(data))
    if image.format == "PNG":
        plugin(io.BytesIO(data)).verify()  # decoding checks no checksums
        if image.mode == "L" and image.info.get("transparency", 256) < 2**bits:
            # Pillow scales 2- and 4-bit grey to 8 bits, but not the level that is transparent.
            image.info["transparency"] *= 255 // (2**bits - 1)
    # Pillow would drop the low bits of colour and, in JPEG 2000, might pass over damage.
    if bits == 16 or (image.format == "JPEG2000" and image.mode in _DIRECT_MODES):
        frame = _deep_frame(data, image.format)
    else:
        stream.is_strict = True
        image.load()
        stream.is_strict = False
        frame = pillow_frame(image)
    if bits < 16 or b"eXIf" in data:  # Pillow would decode a deep PNG again to look for EXIF
        frame.orientation = orientation_of(image)
    return frame


def _deep_frame(data: bytes, kind: str) -> Frame:
    import imagecodecs

    samples = imagecodecs.png_decode(data) if kind == "PNG" else imagecodecs.jpeg2k_decode(data)
    frame = Frame(samples, "yes" if samples.shape[2:] in ((2,), (4,)) else "no")
    if kind != "PNG":
        depth = data[data.index(b"\xff\x4f\xff\x51") + 42] + 1  # over 128 if it is signed
        frame.white = 2**depth - 1 if depth < 16 and depth != 8 else None
    return frame


def orientation_of(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(Tag.Orientation, 1))
    except Exception:  # broken metadata is common, and the picture is still good
        return 1


def undecoded_bytes(image: Any) -> bytes | None:
    """The content of the file that an image holds open, if it has not been loaded.

    Decoding that gives what the path would, and leaves the caller's image small.
    """
    with locks.pillow_image:  # threads may share an image, and with it a position in its file
        if not getattr(image, "tile", None) or image.format not in _READ_BETTER_FROM_BYTES:
            return None
        if image.fp is None or getattr(image.fp, "closed", False):
            raise UnreadableImageError("its file was closed. Call load() before closing it.")
        is_draft = image.format in ("JPEG", "MPO") and image.decoderconfig
        if image.tell() or is_draft or (image.format == "TIFF" and image.is_animated):
            return None  # the caller has chosen a frame or a size
        image.fp.seek(0)
        return bytes(image.fp.read())


def held_frame(image: Image.Image) -> Frame:
    """The pixels of a caller's image.

    Only an image as it was opened is turned upright. One made from it inherits the EXIF tag,
    whether or not it has been turned since.
    """
    orientation = 1
    if isinstance(image, ImageFile.ImageFile):
        check_size(*image.size)
        with locks.pillow_image:
            image.load()
            orientation = orientation_of(image)
    frame = pillow_frame(image)
    frame.orientation = orientation
    return frame


def pillow_frame(image: Image.Image) -> Frame:
    """The samples of a loaded image."""
    samples = _samples(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(Tag.SampleFormat, (1,))[0] == 1:
        samples = samples.view(np.uint32)  # Pillow has only a signed mode for 32 bits
    if samples.itemsize > 1 and tags.get(Tag.PhotometricInterpretation) == 0:
        samples = inverted(samples)  # Pillow inverts "white is zero" only up to 8 bits
    return Frame(samples, "yes" if samples.shape[2:] in ((2,), (4,)) else "no")


def inverted(samples: np.ndarray) -> np.ndarray:
    return 1 - samples if samples.dtype.kind == "f" else ~samples


def _samples(image: Image.Image) -> np.ndarray:
    width, height = image.size
    rows = max(1, LARGE_PIXELS // max(1, width))
    if height <= rows:
        return _strip_samples(image)
    # In strips, since converting and exporting make up to three copies.
    first = _strip_samples(image.crop((0, 0, width, rows)))
    samples = np.empty((height, *first.shape[1:]), first.dtype)
    samples[:rows] = first
    for top in range(rows, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height)))
        samples[top : top + rows] = _strip_samples(strip)
    return samples


def _strip_samples(image: Image.Image) -> np.ndarray:
    key = image.info.get("transparency")
    if image.mode.startswith("I") and key is not None:
        grey = np.asarray(image).astype(np.uint16)
        return np.dstack([grey, np.where(grey == key, np.uint16(0), np.uint16(65535))])
    if image.has_transparency_data and image.mode not in ("LA", "RGBA"):
        image = image.convert(_WITH_ALPHA.get(image.mode, "RGBA"))
    elif image.mode not in _DIRECT_MODES:
        image = image.convert("RGB")
    return np.asarray(image)
