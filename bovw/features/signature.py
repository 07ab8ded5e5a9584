"""A perceptual hash, by which a model knows a copy of one of its training images.

Rows will not do for that. They describe fine texture, which recompression rewrites.
"""

import cv2
import numpy as np
from scipy.fft import dctn

from bovw.images.bands import band_by_band

_SIDE = 16
_SAMPLED_SIDE = 8 * _SIDE  # averaging blocks of this grid is six times as quick as exact areas
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # what JPEG keeps best
THUMBNAIL_SIZE = _SIDE**2


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """The mean grey level in each of 16 × 16 cells, as one line."""
    cells = np.atleast_3d(band_by_band(_shrunk, pixels))
    return (cells @ _LUMA if cells.shape[2] == 3 else cells.mean(axis=2)).ravel()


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


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    sampled = cv2.resize(pixels, (_SAMPLED_SIDE, _SAMPLED_SIDE)).astype(np.float32)
    return cv2.resize(sampled, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
