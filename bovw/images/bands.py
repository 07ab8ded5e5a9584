"""Pixels whose channels are neither grey nor RGB. Such channels are called bands."""

from collections.abc import Callable

import numpy as np


def is_multiband(pixels: np.ndarray) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] != 3


def band_by_band(change: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """Apply a `change` that only takes grey or RGB, as much of OpenCV does, to any pixels."""
    if not is_multiband(pixels):
        return change(pixels)
    return np.dstack([change(pixels[..., band].copy()) for band in range(pixels.shape[2])])


def displayable(pixels: np.ndarray) -> np.ndarray:
    """uint8 pixels of any number of channels as a grey or RGB picture.

    Two bands are shown in magenta and green. Of four, the first three are taken for RGB. Of more,
    the first third is averaged into red, the second into green and the last into blue.
    """
    if not is_multiband(pixels):
        return pixels
    if pixels.shape[2] in (2, 4):
        return pixels.take([0, 1, 0] if pixels.shape[2] == 2 else [0, 1, 2], axis=2)
    thirds = np.array_split(pixels, 3, axis=2)
    return np.dstack([np.rint(third.mean(2, np.float32)).astype(np.uint8) for third in thirds])
