"""Local features of images whose channels are neither grey nor RGB.

Bands often show the same scene, which would bury what only one of them shows. So an image is split
into layers: the mean of its bands, and for each band what the others do not explain. Each layer is
described as a grey picture, and each descriptor is tagged with its layer, so that all share the
principal axes. Joining the layers' descriptors end to end would leave each a fraction of those
axes, and a faint band none. A band gives only patches that show something, so that bands which
repeat each other use up no words.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

if TYPE_CHECKING:
    from bovw.features.base import LocalFeatures

# The weights of the added values, beside a descriptor of about unit length.
_TAG = 0.25  # sets two layers about as far apart as two unrelated patches
_SPECTRUM = 0.4

_LEAST_CONTRAST = 1.5  # in grey levels, once noise is smoothed away
_BAND_PATCHES = 2  # all bands together give at most this many times the patches of the mean


def describe_bands(
    extract: Callable[[np.ndarray], "LocalFeatures"], pixels: np.ndarray
) -> "LocalFeatures":
    """The patches that `extract` finds in each layer, with longer descriptors.

    The added values are the layer's number in binary and, for the mean layer, how far each band
    lies above or below it under the patch. No mirror image or turn changes them.
    """
    bands = np.ascontiguousarray(np.moveaxis(pixels, 2, 0))
    total = bands.sum(axis=0, dtype=np.float32)
    layers = (_unexplained(band, total - band) for band in bands)
    parts = [extract(np.rint(total / len(bands)).astype(np.uint8))]
    parts += [_strongest(extract(layer), layer, _BAND_PATCHES / len(bands)) for layer in layers]
    numbers = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    tags = _TAG * (2 * (numbers[:, None] >> np.arange(len(bands).bit_length()) & 1) - 1)
    levels = _patch_means(bands, parts[0]).T / 128
    spectra = np.zeros((len(numbers), len(bands)))
    spectra[: len(levels)] = _SPECTRUM * (levels - levels.mean(axis=1, keepdims=True))
    names = "descriptors", "positions", "sizes", "angles"
    joined: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    joined["descriptors"] = np.hstack([joined["descriptors"], tags, spectra], dtype=np.float32)
    return replace(parts[0], **joined)


def _strongest(features: "LocalFeatures", layer: np.ndarray, share: float) -> "LocalFeatures":
    """At most this `share` of the patches, by contrast, and none that shows only faint noise."""
    smooth = cv2.GaussianBlur(layer.astype(np.float32), (5, 5), 1)
    mean, square = _patch_means([smooth, smooth * smooth], features)
    variances = square - mean**2
    best = np.argsort(-variances, kind="stable")[: ceil(share * len(features))]
    return features[np.sort(best[variances[best] > _LEAST_CONTRAST**2])]


def _unexplained(band: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`band`, less its least-squares fit by the sum of the `others`. Its mean level stays."""
    others = others - others.mean()
    slope = (others * band).sum(dtype=np.float64) / ((others * others).sum(dtype=np.float64) + 1)
    return np.rint(band - np.float32(slope) * others).clip(0, 255).astype(np.uint8)


def _patch_means(bands: Iterable[np.ndarray], features: "LocalFeatures") -> np.ndarray:
    """The mean of each band under each patch, in shape (n_bands, n_patches)."""
    size, half = np.array(features.image_size), features.sizes[:, None] / 2
    starts = np.rint(features.positions - half).astype(int).clip(0, size - 1)
    stops = np.rint(features.positions + half).astype(int).clip(starts + 1, size)
    (left, top), (right, bottom) = starts.T, stops.T
    tables = (cv2.integral(band, sdepth=cv2.CV_64F) for band in bands)
    sums = [t[bottom, right] - t[top, right] - t[bottom, left] + t[top, left] for t in tables]
    return np.stack(sums) / (stops - starts).prod(axis=1)
