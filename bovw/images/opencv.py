"""Decoding with OpenCV, which keeps all 16 bits of colour where Pillow keeps the high 8."""

from typing import IO

import cv2
import numpy as np


def opencv_samples(file: IO[bytes], page: int = 0) -> np.ndarray:
    """Grey, RGB or RGBA samples at the file's own depth. Check the size in the header first."""
    file.seek(0)
    data = np.frombuffer(file.read(), np.uint8)
    if page:
        _, pages = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, None, (page, page + 1))
        samples = pages[0] if pages else None
    else:
        samples = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError("its pixels cannot be decoded")
    if samples.ndim == 3 and samples.shape[2] >= 3:
        samples[..., [0, 2]] = samples[..., [2, 0]]
    return samples
