"""Getting the true samples out of a Pillow image."""

import struct

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from bovw.images.limits import LARGE_PIXELS
from bovw.images.samples import to_pixels

_DIRECT_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N"}
_WITH_ALPHA = {"1": "LA", "L": "LA", "La": "LA"}


def load_whole(image: ImageFile.ImageFile) -> None:
    """Load `image`, and raise if its data ends early, whatever `LOAD_TRUNCATED_IMAGES` says."""
    # JPEG's own reader makes up an ending when that switch is on.
    own_read = None if image.format == "JPEG" else getattr(image, "load_read", None)

    def read(count: int) -> bytes:
        try:
            data = own_read(count) if own_read else image.fp and image.fp.read(count)
        except (IndexError, struct.error):
            data = b""
        if not data:
            raise OSError("image file is truncated")
        return data

    vars(image)["load_read"] = read
    try:
        image.load()
    finally:
        del vars(image)["load_read"]  # a cycle, which would keep the pixels alive


def pillow_pixels(image: Image.Image) -> np.ndarray:
    """uint8 grey or RGB pixels of a loaded image, not yet turned upright."""
    samples = _samples(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(Tag.SampleFormat, (1,))[0] == 1:
        samples = samples.view(np.uint32)  # Pillow has only a signed mode for 32 bits
    pixels = to_pixels(samples)
    # Pillow inverts "white is zero" only up to 8 bits.
    inverted = samples.itemsize > 1 and tags.get(Tag.PhotometricInterpretation) == 0
    return ~pixels if inverted else pixels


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
