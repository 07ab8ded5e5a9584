"""OpenCV's keypoint SIFT."""

import cv2
import numpy as np

from bovw._checks import check_choice, check_count, check_range
from bovw.features.base import Extractor, LocalFeatures, enlargement
from bovw.features.color import COLOR_DIMS, to_grey, with_color_order, write_color
from bovw.features.symmetry import Symmetry

_SIDE_PER_SIZE = 6  # OpenCV's cells are 1.5 keypoint sizes wide, and a descriptor has four across


class SIFT(Extractor):
    """Keypoints found and described by OpenCV (Lowe, 2004), strongest first.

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
    max_side : int or None
        An image with a longer side is shrunk to this. OpenCV needs 230 MiB a megapixel.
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
        if zoom > 1:
            pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        frames, descriptors = self._strongest(to_grey(pixels))
        positions = frames[:, :2] + np.float32(0.5)  # OpenCV counts from the first pixel's centre
        sizes = frames[:, 2] * _SIDE_PER_SIZE
        descriptors = self._normalise(descriptors)
        if self.color:
            descriptors = np.pad(descriptors, ((0, 0), (0, COLOR_DIMS)))
            write_color(pixels, positions, sizes, self.color, descriptors)
        working_size = pixels.shape[1], pixels.shape[0]
        features = LocalFeatures(descriptors, positions, sizes, frames[:, 3], working_size)
        return features.scaled_to(size)

    def reorder(self, symmetry: Symmetry) -> np.ndarray:
        # A keypoint turns with the image, so all that shows is a flip across its own direction.
        order = Symmetry(flip_y=symmetry.mirrors).sift_order()
        return with_color_order(order, symmetry, self.color)

    def _strongest(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (x, y, size, angle, response), and their descriptors."""
        detector = cv2.SIFT.create(
            nfeatures=self.max_features or 0,
            contrastThreshold=self.contrast_threshold,
            edgeThreshold=self.edge_threshold,
        )
        keypoints, descriptors = detector.detectAndCompute(grey, None)
        if not keypoints:
            return np.empty((0, 5), np.float32), np.empty((0, 128), np.float32)
        frames = np.array([(*k.pt, k.size, k.angle, k.response) for k in keypoints], np.float32)
        # OpenCV orders by x, and returns more than it was asked for when responses tie.
        order = np.lexsort((*frames[:, :4].T, -frames[:, 4]))[: self.max_features]
        return frames[order], descriptors[order]

    def _normalise(self, descriptors: np.ndarray) -> np.ndarray:
        norms = np.linalg.norm(descriptors, ord=1 if self.root else 2, axis=1, keepdims=True)
        descriptors = descriptors / np.maximum(norms, 1)
        return np.sqrt(descriptors) if self.root else descriptors
