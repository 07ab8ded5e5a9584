"""HEIC, through the optional package pillow-heif."""

from typing import IO

import numpy as np

from bovw._errors import UnreadableImageError
from bovw.images.decoding.opened import Opened
from bovw.images.decoding.pillow import pillow_frame
from bovw.images.frame import Frame
from bovw.images.limits import check_size


def open_heif(file: IO[bytes]) -> Opened:
    """The primary image, which the library turns upright. Nothing is registered with Pillow."""
    try:
        import pillow_heif
    except ImportError:
        raise UnreadableImageError(
            "HEIC images need the package pillow-heif. Run: pip install pillow-heif"
        ) from None
    heif = pillow_heif.open_heif(file.read())
    check_size(*heif.size)

    def decode() -> Frame:
        if heif.premultiplied_alpha:
            return pillow_frame(heif.to_pillow())
        # A copy, since the memory belongs to `heif`.
        return Frame(np.array(heif), "yes" if heif.has_alpha else "no")

    return Opened(decode, 4 * heif.size[0] * heif.size[1])
