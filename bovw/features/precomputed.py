"""Descriptors that the user has computed already."""

from typing import Any

import numpy as np

from bovw._errors import BovwError
from bovw.features.base import Extractor, LocalFeatures
from bovw.images import original

NOWHERE = (0, 0)  # the image size of descriptors that come without positions
_LARGEST = 1e12  # sums of squares must fit in float32


class Precomputed(Extractor):
    """What `extractor="precomputed"` stands for: each item is an (n, n_dims) array.

    `None`, which OpenCV 4 gives for an image without keypoints, counts as no descriptors.

    Examples
    --------
    >>> len(Precomputed().describe(np.ones((5, 64))))
    5
    """

    def describe(self, image: Any) -> LocalFeatures:
        image = original(image)
        if isinstance(image, LocalFeatures):
            return image
        descriptors = np.asarray([] if image is None else image)
        return self.extract(descriptors if descriptors.size else np.empty((0, 0)))

    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
            raise BovwError(
                'With extractor="precomputed", each image is a 2-D array with one descriptor per '
                f"row, but one has the shape {pixels.shape} and type {pixels.dtype}."
            )
        low, high = float(pixels.min(initial=0)), float(pixels.max(initial=0))
        if not -_LARGEST <= low <= high <= _LARGEST:
            raise BovwError(
                f"Some descriptors hold NaN, infinity or values beyond ±{_LARGEST:.0e}. "
                "Remove those rows, or scale all descriptors down."
            )
        zeros = np.zeros(len(pixels))
        return LocalFeatures(pixels, np.zeros((len(pixels), 2)), zeros, zeros, NOWHERE)
