"""OpenCV's keypoint SIFT."""

from dataclasses import replace

import cv2
import numpy as np

from bovw._checks import check_choice, check_count, check_range
from bovw.features.base import Extractor, LocalFeatures, enlargement
from bovw.features.color import COLOR_DIMS, with_color_order, write_color
from bovw.features.keypoints import detect, enlarge
from bovw.features.symmetry import Symmetry

_SIDE_PER_SIZE = 6  # OpenCV's cells are 1.5 keypoint sizes wide, and a descriptor has four across


class SIFT(Extractor):
    """Keypoints found and described by OpenCV, strongest first.

    Parameters
    ----------
    max_features : int or None
        Keep at most this many, those with the strongest response.
    root : bool
        RootSIFT: normalise to unit sum and take square roots. Otherwise, to unit length.
    contrast_threshold, edge_threshold : float
        OpenCV's limits on weak keypoints and on those that lie along an edge.
    color : float
        The weight of local colour, appended to each descriptor; 0 leaves it out.
    min_size : int or None
        An image with fewer pixels than a square of this side is enlarged to that many.
    max_zoom : float or None
        The largest factor by which `min_size` enlarges an image.
    max_side, max_pixels : int or None
        An image with a longer side or a larger area is shrunk. OpenCV needs 230 MiB a megapixel.

    References
    ----------
    .. [1] D. G. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV, 2004.

    Examples
    --------
    >>> spot = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 6, 255, cv2.FILLED)
    >>> SIFT(max_features=1).describe(spot).descriptors.shape
    (1, 128)
    """

    costly = True

    def __init__(
        self,
        max_features: int | None = 2000,
        *,
        root: bool = True,
        contrast_threshold: float = 0.04,
        edge_threshold: float = 10.0,
        color: float = 0.0,
        min_size: int | None = None,
        max_zoom: float | None = None,
        max_side: int | None = 640,
        max_pixels: int | None = None,
    ) -> None:
        self.max_features = max_features
        self.root = root
        self.contrast_threshold = contrast_threshold
        self.edge_threshold = edge_threshold
        self.color = color
        self.min_size = min_size
        self.max_zoom = max_zoom
        self.max_side = max_side
        self.max_pixels = max_pixels

    def check_parameters(self) -> None:
        super().check_parameters()
        check_count("max_features", self.max_features, optional=True)
        check_count("min_size", self.min_size, optional=True)
        if self.max_zoom is not None:
            check_range("max_zoom", self.max_zoom, 1)
        check_choice("root", self.root, [False, True])
        for name in ("contrast_threshold", "edge_threshold", "color"):
            check_range(name, getattr(self, name), 0)

    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        size = pixels.shape[1], pixels.shape[0]
        zoom = min(enlargement(size, self.min_size, self.size_limit), self.max_zoom or np.inf)
        pixels = enlarge(pixels, zoom)
        detector = cv2.SIFT.create(
            nfeatures=self.max_features or 0,
            contrastThreshold=self.contrast_threshold,
            edgeThreshold=self.edge_threshold,
        )
        found = detect(detector, pixels, self.max_features)
        descriptors, sizes = self._normalise(found.descriptors), found.sizes * _SIDE_PER_SIZE
        if self.color:
            descriptors = np.pad(descriptors, ((0, 0), (0, COLOR_DIMS)))
            write_color(pixels, found.positions, sizes, self.color, descriptors)
        return replace(found, descriptors=descriptors, sizes=sizes).scaled_to(size)

    def reorder(self, symmetry: Symmetry) -> np.ndarray:
        # A keypoint turns with the image, so all that shows is a flip across its own direction.
        order = Symmetry(flip_y=symmetry.mirrors).sift_order()
        return with_color_order(order, symmetry, self.color)

    def _normalise(self, descriptors: np.ndarray) -> np.ndarray:
        norms = np.linalg.norm(descriptors, ord=1 if self.root else 2, axis=1, keepdims=True)
        descriptors = descriptors / np.maximum(norms, 1)
        return np.sqrt(descriptors) if self.root else descriptors
