"""Telling transparency from a channel of data, and laying it on white."""

import warnings

import cv2
import numpy as np

from bovw.images.frame import Frame
from bovw.images.ranges import to_levels

_PIXELS_SAMPLED = 2**14
_OPAQUE_VALUES = (255, 1023, 4095, 16383, 65535)


def has_transparency(frame: Frame) -> bool:
    """Whether the last channel is alpha. Where the image cannot say, its values decide.

    Alpha is a mask: it is mostly clear or opaque, where a measurement lies mostly in between.
    """
    if frame.alpha != "maybe":
        return frame.alpha == "yes"
    sample = frame.samples[frame.grid(_PIXELS_SAMPLED)]
    colour, last, opaque = sample[..., :-1], sample[..., -1], _opaque_value(frame)
    if not 0 <= last.min() <= last.max() <= opaque:
        return False
    is_uniform = last.min() == last.max() and opaque <= 255
    is_drawing = (colour == colour[0, 0]).all() and last.min() == 0 and last.max() == opaque
    n_opaque, n_between = (last == opaque).sum(), ((last > 0) & (last < opaque)).sum()
    return bool(is_uniform or is_drawing or 2 * n_opaque >= n_between)


def opacity(frame: Frame) -> np.ndarray | None:
    """The last channel from 0 to 255, or None if it hides nothing or would hide everything."""
    last, opaque = frame.samples[..., -1], _opaque_value(frame)
    if last.min() >= opaque or not last.any():
        return None
    levels = np.empty(last.shape, np.uint8)
    to_levels(last, 0, opaque, levels)
    if _looks_measured(levels[frame.grid(_PIXELS_SAMPLED)]):
        every = ",".join(map(str, range(frame.n_channels)))
        warnings.warn(
            "An image's last channel is marked as transparency and was laid on white, but it "
            f"looks like data. If it is, pass --channels {every} (in Python, channels=[{every}]).",
            stacklevel=1,
        )
    return levels


def _looks_measured(alpha: np.ndarray) -> bool:
    """Whether `alpha` is hardly ever opaque, and has a texture that no drawn fade has."""
    if (alpha == 255).mean() >= 0.01 or min(alpha.shape) < 8:
        return False
    bends = np.abs(np.diff(alpha.astype(np.int16), n=2, axis=1))
    return bool((bends > 2).mean() > 0.1)


def _opaque_value(frame: Frame) -> float:
    kind, highest = frame.samples.dtype, frame.samples[..., -1].max()
    if frame.white is not None:
        return frame.white
    if frame.alpha == "maybe" and highest in _OPAQUE_VALUES:
        return float(highest)
    return 1.0 if kind.kind == "f" else float(np.iinfo(kind).max)


def on_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """uint8 `colour` of shape (h, w, c), sample through uint8 `alpha` of shape (h, w)."""
    # As rows of one channel: OpenCV would take a very small array for a scalar.
    cover = np.repeat(alpha, colour.shape[2]).reshape(1, -1)
    ink = cv2.multiply((~colour).reshape(1, -1), cover, scale=1 / 255)
    if not ink.any() and alpha.min() < alpha.max():
        ink = cover  # a drawing in pure white would vanish, so it is drawn in black
    return np.invert(ink).reshape(colour.shape)
