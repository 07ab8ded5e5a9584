"""Laying one picture over another, to see whether their details agree."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from bovw.evaluation.repeats.frames import details, read_grey, resized
from bovw.features import SIFT
from bovw.features.symmetry import Symmetry

_SIDE = 128  # at which keypoints are found
_OVERLAY_SHRINK = 3
_SIFT = SIFT(max_features=150, contrast_threshold=0.01)
_MIRRORED = _SIFT.reorder(Symmetry(flip_x=True))
_PER_BYTE = np.float32(1 / 255)
_BLACK = 8  # at most, after compression
_MOST_BLACK = 0.6  # more is the dark field of the picture itself
_RATIO = 0.85
_TOLERANCE = 3.0  # in pixels
_FEWEST_INLIERS = 4
_LEAST_OVERLAP = 0.25


class Agreement(NamedTuple):
    """The correlation of two pictures' details when aligned, and the keypoints that agree."""

    correlation: float
    inliers: int


class Shot(NamedTuple):
    """A grey picture, with the places of its keypoints and their RootSIFT descriptors as bytes."""

    pixels: np.ndarray
    places: np.ndarray
    descriptors: np.ndarray

    def mirrored(self) -> "Shot":
        places = self.places * (-1, 1) + (self.pixels.shape[1] - 1, 0)
        return Shot(cv2.flip(self.pixels, 1), places, self.descriptors.take(_MIRRORED, axis=1))


def read_shot(image: Any) -> Shot:
    """An image at the working size."""
    pixels = read_grey(image, 2 * _SIDE)
    scale = _SIDE / max(pixels.shape)
    small = resized(pixels, [max(_OVERLAY_SHRINK, round(n * scale)) for n in pixels.shape[::-1]])
    _fill_black_corners(small)
    cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    found = _SIFT.extract(small)
    return Shot(small, found.positions - 0.5, np.rint(255 * found.descriptors).astype(np.uint8))


def align(one: Shot, other: Shot) -> Agreement:
    """The best agreement under a shift, zoom and turn that keypoints suggest, mirrored or not."""
    both = _align(one, other), _align(one, other.mirrored())
    return Agreement(max(way.correlation for way in both), max(way.inliers for way in both))


def _fill_black_corners(pixels: np.ndarray) -> None:
    """The edge of a mask, or of a slight turn, would outshine the picture inside it."""
    regions = cv2.connectedComponents((pixels <= _BLACK).astype(np.uint8))[1]
    corners = regions[[0, 0, -1, -1], [0, -1, 0, -1]]
    black = np.isin(regions, corners[corners > 0]).astype(np.uint8)
    outside = cv2.dilate(black, np.ones((5, 5), np.uint8)) > 0
    if 0 < outside.mean() < _MOST_BLACK:
        pixels[outside] = np.median(pixels[~outside])


def _align(one: Shot, other: Shot) -> Agreement:
    if min(len(one.places), len(other.places)) < _FEWEST_INLIERS:
        return Agreement(0.0, 0)
    theirs, ours = _matches(other.descriptors, one.descriptors)
    if len(ours) < _FEWEST_INLIERS:
        return Agreement(0.0, 0)
    matrix, inliers = cv2.estimateAffinePartial2D(
        other.places[theirs], one.places[ours], ransacReprojThreshold=_TOLERANCE, maxIters=300
    )
    if matrix is None or inliers.sum() < _FEWEST_INLIERS:
        return Agreement(0.0, 0)
    return Agreement(_overlay(one.pixels, other.pixels, matrix), int(inliers.sum()))


def _matches(ones: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The descriptors that are nearest to each other, and clearly nearer than the next."""
    cosines = (ones * _PER_BYTE) @ (others * _PER_BYTE).T
    nearest = np.arange(len(ones)), cosines.argmax(axis=1)
    best, mutual = cosines[nearest], cosines[nearest] == cosines.max(axis=0)[nearest[1]]
    cosines[nearest] = 0
    paired = mutual & (1 - best < _RATIO**2 * (1 - cosines.max(axis=1)))
    return nearest[0][paired], nearest[1][paired]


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
