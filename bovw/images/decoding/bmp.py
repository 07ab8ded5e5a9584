"""BMP files whose channels lie in an order that Pillow refuses and OpenCV garbles."""

import struct
from typing import IO

import numpy as np

from bovw.images.frame import Frame
from bovw.images.limits import check_size


def has_bit_masks(head: bytes) -> bool:
    return head[:2] == b"BM" and head[28:34] in (b"\x10\0\3\0\0\0", b"\x20\0\3\0\0\0")


def masked_bmp_frame(file: IO[bytes]) -> Frame:
    """The RGB or RGBA samples of a 16- or 32-bit BMP that gives a bit mask for each channel."""
    file.seek(0)
    fields = struct.unpack("<10xIIiiHH24x4I", file.read(70))
    start, header_bytes, width, height, _, bits, *masks = fields
    check_size(width, abs(height))
    stride = (width * bits + 31) // 32 * 4
    file.seek(start)
    rows = np.frombuffer(file.read(stride * abs(height)), f"<u{bits // 8}")
    words = rows.reshape(abs(height), stride * 8 // bits)[:, :width]
    has_alpha = header_bytes >= 56 and masks[3] != 0
    channels = [
        np.rint((words & mask) * (255 / mask)).astype(np.uint8) for mask in masks[: 3 + has_alpha]
    ]
    samples = np.dstack(channels)[:: -1 if height > 0 else 1]  # stored bottom-up, as a rule
    return Frame(samples, "yes" if has_alpha else "no")
