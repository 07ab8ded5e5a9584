"""Local features of images whose channels are neither grey nor RGB.

Each band is described as a grey picture of its own, and each descriptor is tagged with its band.
So every band gives as many patches as any other, and they all share the principal axes. Joining
the bands' descriptors end to end would leave each a fraction of those axes, and a faint band none.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

if TYPE_CHECKING:
    from bovw.features.base import LocalFeatures

_TAG = 0.35  # sets two bands as far apart as two unrelated patches, so that no word mixes them


def describe_bands(
    extract: Callable[[np.ndarray], "LocalFeatures"], pixels: np.ndarray
) -> "LocalFeatures":
    """The patches that `extract` finds in each band, with longer descriptors.

    The added values are the band's number in binary, the patch's mean level in that band, and its
    mean level in every band. No mirror image or turn changes them.
    """
    bands = np.ascontiguousarray(np.moveaxis(pixels, 2, 0))
    parts = [extract(band) for band in bands]
    names = "descriptors", "positions", "sizes", "angles"
    joined: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    features = replace(parts[0], **joined)
    numbers = np.repeat(np.arange(len(bands)), [len(part) for part in parts])
    bits = numbers[:, None] >> np.arange((len(bands) - 1).bit_length()) & 1
    spectra = _mean_levels(bands, features) / 128 - 1
    own = np.take_along_axis(spectra, numbers[:, None], axis=1)
    added = [_TAG * (2 * bits - 1), own, spectra / len(bands) ** 0.5]
    return replace(
        features, descriptors=np.hstack([features.descriptors, *added], dtype=np.float32)
    )


def _mean_levels(bands: np.ndarray, features: "LocalFeatures") -> np.ndarray:
    """The mean of each band under each patch, in shape (n_patches, n_bands)."""
    size, half = np.array(features.image_size), features.sizes[:, None] / 2
    starts = np.rint(features.positions - half).astype(int).clip(0, size - 1)
    stops = np.rint(features.positions + half).astype(int).clip(starts + 1, size)
    (left, top), (right, bottom) = starts.T, stops.T
    tables = (cv2.integral(band, sdepth=cv2.CV_64F) for band in bands)
    sums = [t[bottom, right] - t[top, right] - t[bottom, left] + t[top, left] for t in tables]
    return np.stack(sums, axis=1) / (stops - starts).prod(axis=1, keepdims=True)
