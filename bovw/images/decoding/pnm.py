"""PGM and PPM files of more than 8 bits, which Pillow would rescale or cut to 8."""

import re
from typing import IO

import numpy as np

from bovw.images.decoding.opened import Opened
from bovw.images.frame import Frame
from bovw.images.limits import check_size

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d+)"
_HEADER = re.compile(rb"P([2356])" + 3 * _NUMBER + rb"\s")


def open_pnm(file: IO[bytes], head: bytes) -> Opened | None:
    """None for a file that Pillow reads in full."""
    if not (header := _HEADER.match(head)):
        return None
    kind, width, height, maxval = map(int, header.groups())
    if maxval <= 255:
        return None
    check_size(width, height)
    shape = height, width, 3 if kind in (3, 6) else 1
    count = width * height * shape[2]

    def decode() -> Frame:
        file.seek(header.end())
        if kind in (5, 6):
            values = np.frombuffer(file.read(), ">u2", count)
        else:
            values = np.array(re.sub(rb"#.*", b"", file.read()).split()[:count]).astype(np.uint16)
        # Programs write 65535 for any 16-bit array, so that says nothing about the camera.
        return Frame(values.reshape(shape), white=None if maxval == 65535 else maxval)

    return Opened(decode, 2 * count)
