"""Comparing whole pictures, whatever their size, exposure, mirroring and quarter turn."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from bovw.features.symmetry import symmetries
from bovw.images import load_picture

_SIDE = 32
_BORDER = 7
_FAINT, _SAME_SHADE = 8.0, 1.0  # in grey levels
_FAINT_SLACK = 3.0
_FLAT = 1e-3
_BLOCK_PAIRS = 4096
_VIEWS = symmetries(mirror=True, rotate=True)


def read_grey(image: Any, max_side: int) -> np.ndarray:
    pixels = load_picture(image, max_side).pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def read_frame(image: Any) -> np.ndarray:
    """A picture in a small square of grey levels, or zeros if it is of one shade."""
    pixels = read_grey(image, 256)
    return resized(pixels.astype(np.float32), (_SIDE, _SIDE)) * (pixels.min() < pixels.max())


def frame_correlations(frames: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """That of each of these pairs of frames, under the best mirroring and quarter turn.

    A border that two pictures share, such as the black corners of a slight turn, can drown faint
    contents. So a pair whose middles do not agree gets at most one half.
    """
    middles = frames[:, _BORDER:-_BORDER, _BORDER:-_BORDER]
    return np.minimum(_correlations(frames, pairs), _correlations(middles, pairs) + 0.5)


def are_copies(frames: np.ndarray, pairs: np.ndarray, bar: float) -> np.ndarray:
    """Which pairs of frames correlate above `bar`, or near it if they are faint and of one shade.

    Compression rounds away much of a picture whose details are only a grey level or two deep.
    """
    shades, depths = frames.mean(axis=(1, 2))[pairs], frames.std(axis=(1, 2))[pairs]
    faint = (np.ptp(shades, axis=1) < _SAME_SHADE) & (depths.max(axis=1) < _FAINT)
    return 1 - frame_correlations(frames, pairs) < (1 - bar) * np.where(faint, _FAINT_SLACK, 1)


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


def _correlations(squares: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Of the details of each pair. A square that has none contradicts nothing, and gives 1."""
    needed, places = np.unique(pairs, return_inverse=True)
    size = squares.shape[1:]
    fine = np.reshape([details(square, size) for square in squares[needed]], (-1, *size))
    lengths = np.linalg.norm(fine, axis=(1, 2))

    def best(block: np.ndarray) -> np.ndarray:
        ones, others = fine[block.T].transpose(0, 2, 3, 1)
        products = [np.einsum("yxn,yxn->n", ones, view.turn(others)) for view in _VIEWS]
        return (np.max(products, axis=0) + _FLAT) / (lengths[block].prod(axis=1) + _FLAT)

    blocks = np.array_split(places.reshape(-1, 2), len(pairs) // _BLOCK_PAIRS + 1)
    return np.concatenate([*map(best, blocks)])
