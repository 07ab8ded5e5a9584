"""Local features of images whose channels are neither grey nor RGB.

Bands often show the same scene, which would bury what only one of them shows. So an image is split
into layers: the median of its bands, and for each band what that does not explain. Each layer is
described as a grey picture, and each descriptor is tagged with its layer, so that all share the
principal axes. Joining the layers' descriptors end to end would leave each a fraction of those
axes, and a faint band none. A band gives only patches that show something, so that bands which
repeat each other use up no words.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations
from math import ceil
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

if TYPE_CHECKING:
    from bovw.features.base import LocalFeatures

# The weights of the added values, beside a descriptor of about unit length.
_TAG = 0.25  # sets two layers about as far apart as two unrelated patches
_SPECTRUM = 1.0

_MID_GREY = 128
_CANCELLED = 0.25  # of the bands' contrast; the median of two unrelated ones keeps 0.7
_LEAST_CONTRAST = 1.5  # in grey levels, once noise is smoothed away
# The most patches that one band gives, and that all give together, as multiples of the median's.
_ONE_BAND, _ALL_BANDS = 0.5, 2


def describe_bands(
    extract: Callable[[np.ndarray], "LocalFeatures"], pixels: np.ndarray
) -> "LocalFeatures":
    """The patches that `extract` finds in each layer, with longer descriptors.

    The added values are the layer's number in binary and, for the median, the spectrum under
    the patch. No mirror image or turn changes them.
    """
    bands = np.ascontiguousarray(np.moveaxis(pixels, 2, 0))
    common = _common_layer(bands)
    others = [common] * len(bands) if len(bands) > 2 else bands[::-1]
    slopes = list(map(_slope, bands, others))
    layers = map(_unexplained, bands, others, slopes)
    ranked = [_by_contrast(extract(layer), layer) for layer in layers]
    share = min(_ONE_BAND, _ALL_BANDS / max(1, sum(len(part) > 0 for part, _ in ranked)))
    parts = [extract(common), *(part[: ceil(share * found)] for part, found in ranked)]
    numbers = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    tags = _TAG * (2 * (numbers[:, None] >> np.arange(len(bands).bit_length()) & 1) - 1)
    levels = _patch_means(map(_at_mid_grey, bands, others, slopes), parts[0]).T
    spectra = np.zeros((len(numbers), len(bands)))
    spectra[: len(levels)] = _SPECTRUM * (levels / _MID_GREY - 1)
    names = "descriptors", "positions", "sizes", "angles"
    joined: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    joined["descriptors"] = np.hstack([joined["descriptors"], tags, spectra], dtype=np.float32)
    return replace(parts[0], **joined)


def _common_layer(bands: np.ndarray) -> np.ndarray:
    """The median, unless two opposed bands cancel in it: the scene would then be in no layer."""
    median = _median(bands)
    cancels = len(bands) == 2 and median.std() < _CANCELLED * bands.std(axis=(1, 2)).min()
    return bands[0] if cancels else median


def _median(bands: np.ndarray) -> np.ndarray:
    """Whole bands are compared and swapped, which is many times quicker than sorting each pixel."""
    ordered, count = list(bands), len(bands)
    for i, j in combinations(range(count), 2):
        if i <= count // 2:
            one, other = ordered[i], ordered[j]
            ordered[i], ordered[j] = np.minimum(one, other), np.maximum(one, other)
    low, high = ordered[(count - 1) // 2], ordered[count // 2]
    return high - (high - low) // 2


def _by_contrast(features: "LocalFeatures", layer: np.ndarray) -> tuple["LocalFeatures", int]:
    """The patches that show more than faint noise, strongest first, and how many there were."""
    smooth = cv2.GaussianBlur(layer.astype(np.float32), (5, 5), 1)
    mean, square = _patch_means([smooth, smooth * smooth], features)
    variances = square - mean**2
    order = np.argsort(-variances, kind="stable")[: (variances > _LEAST_CONTRAST**2).sum()]
    return features[order[: ceil(_ONE_BAND * len(features))]], len(features)


def _slope(band: np.ndarray, other: np.ndarray) -> np.float32:
    """The slope of the least-squares fit of `band` by the picture `other`."""
    other = other - other.mean(dtype=np.float32)
    spread = (other * other).sum(dtype=np.float64) + 1
    return np.float32((other * band).sum(dtype=np.float64) / spread)


def _unexplained(band: np.ndarray, other: np.ndarray, slope: np.float32) -> np.ndarray:
    """`band`, less its fit by `other`. Its mean level stays, so that little is clipped."""
    rest = band - slope * (other - other.mean(dtype=np.float32))
    return np.rint(rest).clip(0, 255).astype(np.uint8)


def _at_mid_grey(band: np.ndarray, other: np.ndarray, slope: np.float32) -> np.ndarray:
    """The levels that `band` would have if `other` were mid-grey everywhere.

    A band that is a linear function of `other`, or noise, then has one level in every image. A
    plain difference would vary with the scene's brightness, and words would sort patches by that.
    """
    return band - slope * (other - np.float32(_MID_GREY))


def _patch_means(bands: Iterable[np.ndarray], features: "LocalFeatures") -> np.ndarray:
    """The mean of each band under each patch, in shape (n_bands, n_patches)."""
    size, half = np.array(features.image_size)[:, None], features.sizes / 2
    centres = np.ascontiguousarray(features.positions.T)
    left, top = starts = np.rint(centres - half).astype(int).clip(0, size - 1)
    right, bottom = np.rint(centres + half).astype(int).clip(starts + 1, size)
    corners = np.array([bottom, top, bottom, top]) * (size[0] + 1) + [right, right, left, left]
    tables = (cv2.integral(band, sdepth=cv2.CV_64F).take(corners) for band in bands)
    return np.stack([a - b - c + d for a, b, c, d in tables]) / ((right - left) * (bottom - top))
