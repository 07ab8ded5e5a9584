"""A perceptual hash, by which a model knows a copy of one of its training images.

Rows will not do for that. They describe fine texture, which recompression rewrites.
"""

from functools import partial

import cv2
import numpy as np
from scipy.fft import dctn

from bovw._runtime.kernels import brief_kernel
from bovw.images.bands import band_by_band

_SIDE = 16
_SAMPLED_SIDE = 8 * _SIDE  # averaging blocks of this grid is six times as quick as exact areas
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # what JPEG keeps best
THUMBNAIL_SIZE = _SIDE**2


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """The mean grey level in each of 16 × 16 cells, as one line."""
    sampled = band_by_band(partial(cv2.resize, dsize=(_SAMPLED_SIDE, _SAMPLED_SIDE)), pixels)
    return _cell_means(sampled.reshape(_SAMPLED_SIDE, -1))


def signatures(thumbnails: np.ndarray) -> np.ndarray:
    """256 bytes for each thumbnail, which exposure, mirroring and quarter turns leave alone.

    They are the sizes of its cosine series. A flip changes only the signs, and a turn also swaps
    each term with its transpose, so such a pair is kept in order of size. A thumbnail that is
    flat, or NaN, gives zeros.
    """
    squares = np.nan_to_num(thumbnails).reshape(-1, _SIDE, _SIDE)
    sizes = np.abs(dctn(squares - squares[:, :1, :1], axes=(1, 2), norm="ortho"))
    sizes[:, 0, 0] = 0
    larger, smaller = np.maximum(sizes, sizes.mT), np.minimum(sizes, sizes.mT)
    roots = np.sqrt(np.where(np.tri(_SIDE), larger, smaller)).reshape(len(sizes), -1)
    return np.rint(255 * roots / roots.max(axis=1, keepdims=True).clip(min=0.1)).astype(np.uint8)


@brief_kernel
def _cell_means(lines: np.ndarray) -> np.ndarray:
    """Each line holds all the channels of each pixel in turn."""
    channels, block = lines.shape[1] // _SAMPLED_SIDE, _SAMPLED_SIDE // _SIDE
    means, sums = np.zeros(THUMBNAIL_SIZE, np.float32), np.empty(lines.shape[1], np.int32)
    for i in range(_SIDE):
        sums[:] = 0
        for line in lines[i * block : (i + 1) * block]:
            for x in range(len(line)):
                sums[x] += line[x]
        for c in range(channels):
            weight = (_LUMA[c] if channels == 3 else 1 / channels) / block**2
            for j in range(_SIDE):
                total = 0
                for x in range(block):
                    total += sums[(j * block + x) * channels + c]
                means[i * _SIDE + j] += total * weight
    return means
