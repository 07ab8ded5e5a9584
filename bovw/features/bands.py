"""Local features of images whose channels are neither grey nor RGB.

Bands often show the same scene, which would bury what only one of them shows. So an image is split
into layers: the mean of its bands, and for each band what the others do not explain. Each layer is
described as a grey picture, and each descriptor is tagged with its layer. Every band then gives as
many patches as any other, and all share the principal axes. Joining the bands' descriptors end to
end would leave each a fraction of those axes, and a faint band none.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

if TYPE_CHECKING:
    from bovw.features.base import LocalFeatures

# The weights of the added values, beside a descriptor of about unit length.
_TAG = 0.5  # sets two layers further apart than two unrelated patches, so that no word mixes them
_LEVEL = 0.2
_EXCESS = 1.5


def describe_bands(
    extract: Callable[[np.ndarray], "LocalFeatures"], pixels: np.ndarray
) -> "LocalFeatures":
    """The patches that `extract` finds in each layer, with longer descriptors.

    The added values are the layer's number in binary, the mean level of its band under the patch,
    and how far that exceeds the mean of all bands. No mirror image or turn changes them.
    """
    bands = np.ascontiguousarray(np.moveaxis(pixels, 2, 0))
    total = bands.sum(axis=0, dtype=np.float32)
    mean = np.rint(total / len(bands)).astype(np.uint8)
    parts = [extract(mean), *(extract(_unexplained(band, total - band)) for band in bands)]
    added = []
    for number, (part, band) in enumerate(zip(parts, [mean, *bands], strict=True)):
        level, common = _mean_levels(np.stack([band, mean]), part) / 128 - 1
        tag = _TAG * (2 * (number >> np.arange(len(bands).bit_length()) & 1) - 1)
        tags = np.tile(tag, (len(part), 1))
        added.append(np.column_stack([tags, _LEVEL * level, _EXCESS * (level - common)]))
    names = "descriptors", "positions", "sizes", "angles"
    joined: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    joined["descriptors"] = np.hstack([joined["descriptors"], np.vstack(added)], dtype=np.float32)
    return replace(parts[0], **joined)


def _unexplained(band: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`band`, less its least-squares fit by the sum of the `others`. Its mean level stays."""
    others = others - others.mean()
    slope = (others * band).sum(dtype=np.float64) / ((others * others).sum(dtype=np.float64) + 1)
    return np.rint(band - np.float32(slope) * others).clip(0, 255).astype(np.uint8)


def _mean_levels(bands: np.ndarray, features: "LocalFeatures") -> np.ndarray:
    """The mean of each band under each patch, in shape (n_bands, n_patches)."""
    size, half = np.array(features.image_size), features.sizes[:, None] / 2
    starts = np.rint(features.positions - half).astype(int).clip(0, size - 1)
    stops = np.rint(features.positions + half).astype(int).clip(starts + 1, size)
    (left, top), (right, bottom) = starts.T, stops.T
    tables = (cv2.integral(band, sdepth=cv2.CV_64F) for band in bands)
    sums = [t[bottom, right] - t[top, right] - t[bottom, left] + t[top, left] for t in tables]
    return np.stack(sums) / (stops - starts).prod(axis=1)
