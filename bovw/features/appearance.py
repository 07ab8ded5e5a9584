"""A few numbers for how a whole picture looks. Descriptors are built to ignore all of them."""

import numpy as np

from bovw._runtime.kernels import brief_kernel
from bovw.features.signature import THUMBNAIL_SIZE, thumbnail
from bovw.images.picture import Rendering

# Each cue, and the change in it that means little however alike the training images are.
# Saved models hold these cues, so a change to them needs a new file format.
_CUES = {
    "log side": 0.3,
    "log brightness": 0.15,
    "log headroom": 0.15,
    "log contrast": 0.15,
    "log sharpness": 0.08,
    "log busyness": 0.08,
    "graininess": 0.2,  # no logarithm, which would bring pure noise close to fine texture
    "is outside the learned intensity range": 0.05,
    "is perfectly flat": 0.05,
}
TOLERANCES = np.array(list(_CUES.values()))
APPEARANCE_SIZE = THUMBNAIL_SIZE + len(_CUES)
_SAMPLES = 1536


def appearance(picture: Rendering) -> np.ndarray:
    """The thumbnail of one picture, and then its cues, in the order above."""
    pixels, (width, height), is_outside = picture
    levels = pixels.reshape(*pixels.shape[:2], -1)
    return np.concatenate([thumbnail(pixels), _cues(levels, width * height, bool(is_outside))])


def split_thumbnails(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The thumbnails and the cues in `lines`, each of which begins with an `appearance`."""
    return lines[:, :THUMBNAIL_SIZE], lines[:, THUMBNAIL_SIZE:].astype(float)


@brief_kernel
def _cues(pixels: np.ndarray, area: int, is_outside: bool) -> np.ndarray:
    mean, contrast, grain, edges = _sample(pixels)
    # The constants keep a change of a grey level or two from counting as a large ratio.
    sharpness, busyness = (grain + 0.1) / (edges + 0.1), (edges + 0.1) / (contrast + 1)
    cues = np.empty(9, np.float32)
    for n, value in enumerate((area**0.5, mean + 4, 260 - mean, contrast + 1, sharpness, busyness)):
        cues[n] = np.log(value)
    cues[6], cues[7], cues[8] = (grain / (contrast + 1)) ** 2, is_outside, grain + edges == 0
    return cues


@brief_kernel
def _sample(pixels: np.ndarray) -> tuple[float, float, float, float]:
    """The mean and deviation of levels, and the mean change over one pixel and over four."""
    height, width, channels = pixels.shape
    total = squares = grain = edges = 0.0
    for n in range(_SAMPLES):
        # Steps of the golden ratio spread the points evenly, in step with no regular pattern.
        y, x, c = n * height // _SAMPLES, (n * 40503 & 65535) * width >> 16, n % channels
        dy, dx = n & 1, 1 - (n & 1)
        level = np.float64(pixels[y, x, c])
        near = np.float64(pixels[max(y - dy, 0), max(x - dx, 0), c])
        near += pixels[min(y + dy, height - 1), min(x + dx, width - 1), c]
        far = np.float64(pixels[max(y - 2 * dy, 0), max(x - 2 * dx, 0), c])
        far -= pixels[min(y + 2 * dy, height - 1), min(x + 2 * dx, width - 1), c]
        total, squares = total + level, squares + level**2
        grain, edges = grain + abs(near - 2 * level), edges + abs(far)
    mean = total / _SAMPLES
    return mean, max(squares / _SAMPLES - mean**2, 0.0) ** 0.5, grain / _SAMPLES, edges / _SAMPLES
