"""Laying one picture over another, to see whether their details agree."""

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


class View(NamedTuple):
    """A grey picture, with the places and the RootSIFT descriptors of its keypoints."""

    pixels: np.ndarray
    places: np.ndarray
    descriptors: np.ndarray


def read_views(image: Any) -> tuple[View, View]:
    """An image at the working size, as it is and mirrored."""
    pixels = read_grey(image, 2 * _SIDE)
    scale = _SIDE / max(pixels.shape)
    small = resized(pixels, [max(_OVERLAY_SHRINK, round(n * scale)) for n in pixels.shape[::-1]])
    cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    return _view(small), _view(cv2.flip(small, 1))


def align(one: tuple[View, View], other: tuple[View, View]) -> Agreement:
    """The best agreement under a shift, zoom and turn that keypoints suggest, mirrored or not."""
    return Agreement(*map(max, zip(*(_align(one[0], view) for view in other), strict=True)))


def _view(pixels: np.ndarray) -> View:
    points, values = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.01).detectAndCompute(
        pixels, None
    )
    if not points:
        return View(pixels, np.empty((0, 2)), np.empty((0, 128)))
    places = np.array([point.pt for point in points], np.float32)
    return View(pixels, places, np.sqrt(values / (values.sum(axis=1, keepdims=True) + 1e-6)))


def _align(one: View, other: View) -> Agreement:
    (_, targets, ours), (_, sources, theirs) = one, other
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
