"""From an array of any depth, with or without alpha, to 8-bit grey or RGB."""

import cv2
import numpy as np

from bovw._errors import UnreadableImageError

_OVERSHOOT = 0.25  # resampling and sharpening push floats this far past black and white


def to_pixels(samples: np.ndarray) -> np.ndarray:
    """uint8 pixels, (h, w) or (h, w, 3). Those that are such already are not copied."""
    _check_array(samples)
    if samples.ndim == 2 or samples.shape[2] == 3:
        return _to_bytes(samples)
    if samples.shape[2] == 1:
        return _to_bytes(samples[..., 0])
    colour, alpha = samples[..., :-1], _to_bytes(samples[..., -1:])
    if colour.dtype != np.uint8:
        colour = _to_bytes(colour * (alpha > 0))  # hidden pixels have no say in the depth
    pixels = _on_white(colour, alpha)
    return pixels if pixels.shape[-1] == 3 else pixels[..., 0]


def _check_array(samples: np.ndarray) -> None:
    shape = samples.shape
    if samples.dtype.kind not in "buif":
        raise UnreadableImageError(f"it holds {samples.dtype}, not pixels. Pass real numbers.")
    if samples.size == 0:
        raise UnreadableImageError("it has no pixels. Leave it out.")
    if len(shape) == 3 and shape[2] > 4 >= shape[0]:
        raise UnreadableImageError("its channels come first. Pass np.moveaxis(image, 0, -1).")
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > 4):
        raise UnreadableImageError(
            "an image has the shape (height, width), or (height, width, channels) with at most "
            "4 channels. Reshape it, or pick the channels to use."
        )


def _to_bytes(samples: np.ndarray) -> np.ndarray:
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind == "b":
        return np.where(samples, np.uint8(255), np.uint8(0))
    return _from_floats(samples) if samples.dtype.kind == "f" else _from_integers(samples)


def _from_integers(samples: np.ndarray) -> np.ndarray:
    """Keep the top 8 of the 8, 10, 12, … bits in use.

    Stretching each image to its own range would erase the differences in brightness between
    frames of one camera. Fixed steps keep them, unless a frame stays under a quarter of the range.
    """
    if (lowest := int(samples.min())) < 0:
        samples = samples.astype(np.int64) - lowest
    used = int(samples.max()).bit_length()
    bits = max(8, used + used % 2)
    if 8 < bits < 16 and _is_widened_copy(samples):
        bits = 16
    return (samples >> (bits - 8)).astype(np.uint8)


def _is_widened_copy(samples: np.ndarray) -> bool:
    """Whether these are 8-bit values times 256 or 257. One row rules out most camera data."""
    return any(not (samples[0] % step).any() and not (samples % step).any() for step in (256, 257))


def _from_floats(samples: np.ndarray) -> np.ndarray:
    low, high = float(samples.min()), float(samples.max())
    if not -(2.0**62) < low <= high < 2.0**62:
        raise UnreadableImageError("it holds NaN or infinite values. Replace them with numbers.")
    is_unit = high <= 1 + 2 * _OVERSHOOT
    levels = np.rint(samples * np.float32(255) if is_unit else samples)
    if not is_unit and np.array_equal(levels, samples):
        return _from_integers(levels.astype(np.int64))
    if low < -_OVERSHOOT * max(1, high):  # signed, as images scaled to ±1 are: zero is mid-grey
        levels = np.rint((samples / np.float32(max(1, -low, high)) + 1) * 127.5)
    elif high > 255 * (1 + _OVERSHOOT):  # a camera's counts
        return _from_integers(levels.clip(min=0).astype(np.int64))
    return levels.clip(0, 255).astype(np.uint8)


def _on_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    if alpha.min() == 255:
        return colour
    # As rows of one channel: OpenCV would take a very small array for a scalar.
    cover = np.repeat(alpha, colour.shape[2], axis=2).reshape(1, -1)
    ink = cv2.multiply((~colour).reshape(1, -1), cover, scale=1 / 255)
    if not ink.any() and alpha.min() < alpha.max():
        ink = cover  # a drawing in pure white would vanish, so it is drawn in black
    return np.invert(ink).reshape(colour.shape)
