"""Laying one picture over another, to see whether their details agree."""

from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from bovw.evaluation.repeats.frames import details, read_grey, resized

_SIDE = 192  # at which keypoints are found
_OVERLAY_SHRINK = 3
_KEYPOINTS = 250
_RATIO = 0.85
_TOLERANCE = 3.0  # in pixels
_FEWEST_INLIERS = 4
_LEAST_OVERLAP = 0.25


class Agreement(NamedTuple):
    """The correlation of two pictures' details when aligned, and the keypoints that agree."""

    correlation: float
    inliers: int


class Shot:
    """An image in grey, with its keypoints, which are found when first needed."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels

    @classmethod
    def read(cls, image: Any) -> "Shot":
        pixels = read_grey(image, 2 * _SIDE)
        scale = _SIDE / max(pixels.shape)
        size = [max(_OVERLAY_SHRINK, round(side * scale)) for side in pixels.shape[::-1]]
        return cls(cv2.normalize(small := resized(pixels, size), small, 0, 255, cv2.NORM_MINMAX))

    @cached_property
    def mirrored(self) -> "Shot":
        return Shot(cv2.flip(self.pixels, 1))

    @cached_property
    def keypoints(self) -> tuple[np.ndarray, np.ndarray]:
        sift = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.01)
        points, descriptors = sift.detectAndCompute(self.pixels, None)
        if not points:
            return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
        return cv2.KeyPoint.convert(points), np.sqrt(
            descriptors / descriptors.sum(1, keepdims=True)
        )


def align(one: Shot, other: Shot) -> Agreement:
    """The best agreement under a shift, zoom and turn that keypoints suggest, mirrored or not."""
    tries = [_align(one, other), _align(one, other.mirrored)]
    return Agreement(*map(max, zip(*tries, strict=True)))


def _align(one: Shot, other: Shot) -> Agreement:
    (targets, ours), (sources, theirs) = one.keypoints, other.keypoints
    if min(len(targets), len(sources)) < _FEWEST_INLIERS:
        return Agreement(0.0, 0)
    distances = 2 - 2 * theirs @ ours.T
    nearest, (best, second) = distances.argmin(axis=1), np.partition(distances, 1)[:, :2].T
    paired = (best < _RATIO**2 * second) & (best == distances.min(axis=0)[nearest])
    if paired.sum() < _FEWEST_INLIERS:
        return Agreement(0.0, 0)
    matrix, inliers = cv2.estimateAffinePartial2D(
        sources[paired], targets[nearest[paired]], ransacReprojThreshold=_TOLERANCE, maxIters=300
    )
    if matrix is None or inliers.sum() < _FEWEST_INLIERS:
        return Agreement(0.0, 0)
    return Agreement(_overlay(one.pixels, other.pixels, matrix), int(inliers.sum()))


def _overlay(one: np.ndarray, other: np.ndarray, matrix: np.ndarray) -> float:
    """The correlation of the details where `other`, moved by `matrix`, covers `one`."""
    size = one.shape[::-1]
    moved = cv2.warpAffine(other, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(other), matrix, size)
    small = [side // _OVERLAY_SHRINK for side in size]
    inside = cv2.erode(resized(covered, small), np.ones((5, 5), np.uint8)) > 0
    if inside.mean() < _LEAST_OVERLAP:
        return 0.0
    a, b = (details(each, small)[inside] for each in (one, moved))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))
