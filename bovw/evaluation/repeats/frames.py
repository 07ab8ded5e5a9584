"""Comparing whole pictures, whatever their size, exposure, mirroring and quarter turn."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from scipy.fft import dctn

from bovw.features.symmetry import symmetries
from bovw.images import load_picture

_SIDE = 32
_FREQUENCIES = 20
_BLOCK_PAIRS = 4096
_VIEWS = symmetries(mirror=True, rotate=True)


def read_grey(image: Any, max_side: int) -> np.ndarray:
    pixels = load_picture(image, max_side).pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def read_frame(image: Any) -> np.ndarray:
    """The details of a picture in a small square of length 1, or zeros if it is of one shade."""
    pixels = read_grey(image, 256)
    if pixels.min() == pixels.max():
        return np.zeros((_SIDE, _SIDE), np.float32)
    square = details(pixels, (_SIDE, _SIDE))
    return square / (np.linalg.norm(square) + np.float32(1e-6))


def frame_spectra(frames: np.ndarray) -> np.ndarray:
    """Rows by which to look for equal frames: a flip changes only the signs of a cosine series."""
    sizes = np.abs(dctn(frames, axes=(1, 2))[:, :_FREQUENCIES, :_FREQUENCIES])
    return np.sqrt(sizes + sizes.swapaxes(1, 2))[:, *np.triu_indices(_FREQUENCIES)]


def frame_correlations(frames: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """That of each of these pairs of frames, under the best mirroring and quarter turn."""

    def best(block: np.ndarray) -> np.ndarray:
        ones, others = frames[block.T].transpose(0, 2, 3, 1)
        return np.max([np.einsum("yxn,yxn->n", ones, view.turn(others)) for view in _VIEWS], axis=0)

    return np.concatenate([*map(best, np.array_split(pairs, len(pairs) // _BLOCK_PAIRS + 1))])


def copy_bar(controls: np.ndarray) -> float:
    """The correlation that copies exceed, given those of some mere look-alikes in the same set.

    It comes to 0.83 among ordinary photos, and to 0.99 under a fixed camera.
    """
    usual = max(0.2, float(np.quantile(controls, 0.8, method="lower"))) if len(controls) else 0.2
    return min(0.99999, 1 - 0.3 * max(0.0, 1 - usual) ** 2.5)


def details(pixels: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Band-passed, against exposure and noise, and compressed, so that no one edge decides."""
    small = resized(pixels.astype(np.float32), size)
    band = cv2.GaussianBlur(small, (0, 0), 0.6) - cv2.GaussianBlur(small, (0, 0), 2.0)
    return np.tanh(band / (np.abs(band).mean() + 0.01))


def resized(pixels: np.ndarray, size: Sequence[int]) -> np.ndarray:
    shrinks = size[0] * size[1] < pixels.size
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
