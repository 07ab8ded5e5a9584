"""OpenCV's ORB."""

from dataclasses import replace

import cv2
import numpy as np

from bovw._checks import check_count, check_range
from bovw.features.base import Extractor, LocalFeatures, enlargement
from bovw.features.keypoints import detect, enlarge

_BORDER = 15  # half a patch; OpenCV's default of 31 leaves little of a small image
_MOST_FEATURES = 1_000_000  # OpenCV reserves memory for as many as it is asked for


class ORB(Extractor):
    """Corners found by FAST and described by 256 comparisons of brightness, strongest first.

    Each bit of a descriptor is given as a value of its own, 0 or 1. Words that are learned from
    them are binary too, and a patch takes the word that is nearest by Hamming distance.

    Parameters
    ----------
    max_features : int, default=1000
        Keep at most this many corners.
    fast_threshold : int, default=5
        By how many grey levels a corner must differ from the ring around it. OpenCV's own
        default of 20 finds none in many smooth images.
    min_size : int or None, default=160
        An image with fewer pixels than a square of this side is enlarged to that many.
    max_side : int or None, default=640
        An image with a longer side is shrunk to this.
    max_pixels : int or None, default=None
        An image with a larger area is shrunk to this.

    References
    ----------
    Rublee, Rabaud, Konolige and Bradski, "ORB: an efficient alternative to SIFT or SURF",
    ICCV 2011.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> bits = ORB(max_features=50).describe(load_sample_image("china.jpg")).descriptors
    >>> bits.shape, np.unique(bits)
    ((50, 256), array([0., 1.], dtype=float32))
    """

    costly = True

    def __init__(
        self,
        max_features: int = 1000,
        *,
        fast_threshold: int = 5,
        min_size: int | None = 160,
        max_side: int | None = 640,
        max_pixels: int | None = None,
    ) -> None:
        self.max_features = max_features
        self.fast_threshold = fast_threshold
        self.min_size = min_size
        self.max_side = max_side
        self.max_pixels = max_pixels

    def check_parameters(self) -> None:
        super().check_parameters()
        for name, most in (("max_features", _MOST_FEATURES), ("fast_threshold", 255)):
            check_count(name, getattr(self, name))
            check_range(name, getattr(self, name), 1, most)
        check_count("min_size", self.min_size, optional=True)

    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        size = pixels.shape[1], pixels.shape[0]
        pixels = enlarge(pixels, enlargement(size, self.min_size, self.size_limit))
        if min(pixels.shape[:2]) <= 2 * _BORDER:  # no patch fits, and OpenCV fails on a mere line
            none = np.empty(0)
            return LocalFeatures(none.reshape(0, 256), none.reshape(0, 2), none, none, size)
        detector = cv2.ORB.create(
            self.max_features, edgeThreshold=_BORDER, fastThreshold=self.fast_threshold
        )
        packed = detect(detector, pixels, self.max_features)
        bits = np.unpackbits(packed.descriptors.astype(np.uint8), axis=1)
        return replace(packed, descriptors=bits).scaled_to(size)
