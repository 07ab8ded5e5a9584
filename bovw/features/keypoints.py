"""What the extractors that use OpenCV's keypoint detectors share."""

import cv2
import numpy as np

from bovw.features.base import LocalFeatures
from bovw.features.color import to_grey


def enlarge(pixels: np.ndarray, zoom: float) -> np.ndarray:
    if zoom <= 1:
        return pixels
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


def detect(detector: cv2.Feature2D, pixels: np.ndarray, count: int | None) -> LocalFeatures:
    """The `count` strongest keypoints, with OpenCV's own descriptors and sizes."""
    keypoints, descriptors = detector.detectAndCompute(to_grey(pixels), None)
    if not keypoints:
        descriptors = np.empty((0, detector.descriptorSize()))
    frames = np.array([(*k.pt, k.size, k.angle, k.response) for k in keypoints], np.float32)
    x, y, sizes, angles, responses = frames.reshape(-1, 5).T
    positions = np.column_stack([x, y]) + 0.5  # OpenCV counts from the first pixel's centre
    size = pixels.shape[1], pixels.shape[0]
    # OpenCV has an order of its own, and returns more than it was asked for when responses tie.
    order = np.lexsort((x, y, sizes, angles, -responses))[:count]
    return LocalFeatures(descriptors, positions, sizes, angles, size)[order]
