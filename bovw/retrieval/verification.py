"""Whether two images show one thing: do their matching keypoints agree on a geometry?

Keypoints are paired by word and code. Each pair's sizes and angles imply a shift, zoom and turn:
one hypothesis (Philbin et al., CVPR 2007). The hypothesis that most other pairs roughly follow
picks the pairs from which RANSAC fits a homography, so it needs few trials, and a chance fit must
agree in size and angle as well as in position.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import hamming
from bovw.retrieval.signatures import FRAME_OCTAVE, FRAME_SIDE, FRAME_TURN

Outline = tuple[tuple[float, float], ...]

_MAX_HAMMING = 25  # of 64 bits; unrelated keypoints of one word differ in about 32
_HYPOTHESES = 100
_MAX_TURN, _MAX_ZOOM = 0.5, 0.5  # how far a pair may differ from a hypothesis: radians, log size
# How far a pair may lie from its predicted place, as a share of its distance from the hypothesis.
_DRIFT = 0.25
_TOLERANCE = 0.01  # of the longer side
_SPOT = 256  # keypoints in one square of this many frame units count once
_FEWEST_PAIRS = 5  # any four fit a homography
_TRIALS = 200
_STEP = 1e-3


class Geometry(NamedTuple):
    inliers: int
    outline: Outline | None


NO_GEOMETRY = Geometry(0, None)


@dataclass(frozen=True)
class Pairs:
    """Keypoints of a query and of an image that look alike, as two arrays of FRAME."""

    query: np.ndarray
    image: np.ndarray

    def __len__(self) -> int:
        return len(self.query)

    def __getitem__(self, which: np.ndarray) -> "Pairs":
        return Pairs(self.query[which], self.image[which])

    def changes(self) -> np.ndarray:
        """Each pair's zoom and turn, as one complex factor."""
        octaves = (self.image["size"] - self.query["size"].astype(float)) / FRAME_OCTAVE
        turns = (self.image["angle"] - self.query["angle"].astype(float)) / FRAME_TURN
        return np.exp(np.log(2) * octaves + 2j * np.pi * turns)

    def consistent(self) -> np.ndarray:
        """Which pairs form the largest set that roughly shares one shift, zoom and turn."""
        return _best_hypothesis(_places(self.query), _places(self.image), self.changes())

    def count_spots(self) -> int:
        """The number of distinct places: SIFT often finds one spot twice, at two angles."""
        return min(_count_spots(self.query), _count_spots(self.image))


def pair_keypoints(query: np.ndarray, image: np.ndarray) -> Pairs:
    """Pair two arrays of KEYPOINT, most alike first."""
    partners, distances = _partners(query, image)
    close = np.flatnonzero(distances <= _MAX_HAMMING)
    close = close[np.argsort(distances[close], kind="stable")]
    close = close[np.sort(np.unique(partners[close], return_index=True)[1])]  # each partner once
    return Pairs(query["frame"][partners[close]], image["frame"][close])


def verify(pairs: Pairs, query_size: tuple[int, int], image_size: tuple[int, int]) -> Geometry:
    """How many pairs fit one homography, and where that puts the query's corners in the image."""
    consistent = pairs[pairs.consistent()]
    if len(consistent) < _FEWEST_PAIRS:
        return NO_GEOMETRY
    corners = np.array([0, 1, 1, 0]) * query_size[0] + np.array([0, 0, 1j, 1j]) * query_size[1]
    corners /= max(query_size)
    matrix = _fit(_places(consistent.query), _places(consistent.image), corners)
    if matrix is None:
        return NO_GEOMETRY
    inliers = pairs[_are_inliers(pairs, matrix)].count_spots()
    outline = np.round(_mapped(corners, matrix) * max(image_size), 1) + 0j  # adding 0 turns -0 to 0
    return Geometry(inliers, tuple((z.real, z.imag) for z in outline.tolist()))


def _places(frames: np.ndarray) -> np.ndarray:
    """x + iy, where multiplying is a zoom and a turn."""
    return (frames["x"] + 1j * frames["y"]) / FRAME_SIDE


def _xy(places: np.ndarray) -> np.ndarray:
    return places.view(np.float64).reshape(-1, 1, 2)


def _mapped(places: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(_xy(places), matrix).view(np.complex128).ravel()


def _fit(source: np.ndarray, target: np.ndarray, corners: np.ndarray) -> np.ndarray | None:
    """A homography or, if that tears or mirrors the query's frame, an affine map."""
    points = _xy(source), _xy(target)
    matrix = cv2.findHomography(*points, cv2.RANSAC, _TOLERANCE, maxIters=_TRIALS)[0]
    if matrix is not None and _is_plausible(matrix, corners):
        return matrix
    affine = cv2.estimateAffine2D(*points, ransacReprojThreshold=_TOLERANCE, maxIters=_TRIALS)[0]
    if affine is None:
        return None
    matrix = np.vstack([affine, [0, 0, 1]])
    return matrix if _is_plausible(matrix, corners) else None


def _is_plausible(matrix: np.ndarray, corners: np.ndarray) -> bool:
    depths = matrix[2, 0] * corners.real + matrix[2, 1] * corners.imag + matrix[2, 2]
    return bool(depths.min() > 0.1 * depths.max() and np.linalg.det(matrix) > 0)


def _are_inliers(pairs: Pairs, matrix: np.ndarray) -> np.ndarray:
    """Which pairs lie where `matrix` puts them, zoomed and turned as it does at that place."""
    source, target = _places(pairs.query), _places(pairs.image)
    here, right, below = (_mapped(source + step, matrix) for step in (0, _STEP, _STEP * 1j))
    residual = ((right - here) + (below - here) / 1j) / (2 * _STEP) / pairs.changes()
    return (
        (np.abs(here - target) < _TOLERANCE)
        & (np.abs(np.log(np.abs(residual) + 1e-9)) < _MAX_ZOOM)
        & (np.abs(np.angle(residual)) < _MAX_TURN)
    )


def _count_spots(frames: np.ndarray) -> int:
    columns, rows = (frames["x"] // _SPOT).tolist(), (frames["y"] // _SPOT).tolist()
    return len(set(zip(columns, rows, strict=True)))


@kernel
def _partners(query: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each keypoint of the image, the query's of that word with the nearest code."""
    partners, distances = np.zeros(len(image), np.int64), np.zeros(len(image), np.int64)
    first = 0
    for i in range(len(image)):
        while first < len(query) and query[first]["word"] < image[i]["word"]:
            first += 1
        distances[i] = 64
        for q in range(first, len(query)):
            if query[q]["word"] != image[i]["word"]:
                break
            distance = hamming(query[q]["code"], image[i]["code"])
            if distance < distances[i]:
                partners[i], distances[i] = q, distance
    return partners, distances


@kernel
def _best_hypothesis(source: np.ndarray, target: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Which pairs follow the hypothesis that most do. `changes` are their zooms and turns."""
    best, agree, most = np.zeros(len(source), np.bool_), np.zeros(len(source), np.bool_), 0
    for anchor in range(min(len(source), _HYPOTHESES)):
        count, undo = 0, changes[anchor].conjugate() / _square(changes[anchor])
        for i in range(len(source)):
            step = changes[anchor] * (source[i] - source[anchor])
            miss, residual = target[i] - target[anchor] - step, changes[i] * undo
            agree[i] = (
                _square(miss) < (2 * _TOLERANCE) ** 2 + _DRIFT**2 * _square(step)
                and np.exp(-2 * _MAX_ZOOM) < _square(residual) < np.exp(2 * _MAX_ZOOM)
                and abs(residual.imag) < np.tan(_MAX_TURN) * residual.real
            )
            count += agree[i]
        if count > most:
            best, agree, most = agree, best, count
    return best


@kernel
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
