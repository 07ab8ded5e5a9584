"""Finding the date stamp, caption or frame that a query shares with unrelated photos.

An overlay repeats upright, in the margin or as one line of text, in pictures that have nothing else
in common. The background of a fixed camera also repeats, but it spreads over the middle too.
The evidence comes from the query's own best matches, so nothing has to be learned or stored.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bovw.retrieval.signatures import FRAME_SIDE, FRAME_TURN
from bovw.retrieval.verification import Pairs

# These three are shares of the width and of the height.
_MARGIN = np.array([0.125, 0.25])
_MARGIN_SHIFT = np.array([0.75, 0.25])  # a stamp's place varies with the shape of the photo
_LINE_SHIFT = 0.03
_LINE_HEIGHT, _LINE_ASPECT = 0.12, 3
_LINE_KEYPOINTS = 0.3  # a line with more of the query's keypoints is its subject
_MAX_TURN = FRAME_TURN // 24
_FEWEST_SPOTS = 6  # that share a geometry; fewer do so by chance
_COPY = 0.8  # an image is a copy of the query if this share of its keypoints is paired
_FEWEST_IMAGES, _SHARE_OF_IMAGES = 2, 0.1  # that must repeat a keypoint to mark it
_REACH = 0.03 * FRAME_SIDE  # around a marked keypoint; it takes in the digits that vary


class Candidate(NamedTuple):
    """An indexed image that is similar to the query."""

    pairs: Pairs
    size: tuple[int, int]
    n_keypoints: int


def find_overlay(
    frames: np.ndarray, size: tuple[int, int], candidates: Iterable[Candidate]
) -> np.ndarray:
    """Which of the query's `frames` lie on an overlay, as a boolean array."""
    repeats = [spots for image in candidates if (spots := _shared_overlay(frames, size, image))]
    votes = Counter(spot for spots in repeats for spot in spots)
    needed = max(_FEWEST_IMAGES, _SHARE_OF_IMAGES * len(repeats))
    marked = [spot for spot, count in votes.items() if count >= needed]
    if not marked:
        return np.zeros(len(frames), bool)
    return KDTree(marked).query(_xy(frames))[0] < _REACH


def _shared_overlay(
    frames: np.ndarray, size: tuple[int, int], image: Candidate
) -> set[tuple[int, int]]:
    """The query's places that `image` repeats as an overlay, if it shares nothing else."""
    pairs = image.pairs
    turns = (pairs.image["angle"] - pairs.query["angle"]).view(np.int8)  # wraps at half a turn
    upright = np.abs(turns.astype(int)) <= _MAX_TURN
    if upright.sum() < _FEWEST_SPOTS or len(pairs) >= _COPY * image.n_keypoints:
        return set()
    ours, theirs = _shares(pairs.query, size), _shares(pairs.image, image.size)
    our_margin, their_margin, shifts = _in_margin(ours), _in_margin(theirs), np.abs(ours - theirs)
    allowed = np.where((our_margin & their_margin)[:, None], _MARGIN_SHIFT, _LINE_SHIFT)
    parts = list(_matching_parts(pairs[upright & (shifts < allowed).all(axis=1)]))
    middle = _matching_parts(pairs[~our_margin & ~their_margin])
    if not parts or not all(_is_line(part.query, frames, size) for part in middle):
        return set()
    return {(x, y) for part in parts for x, y in _xy(part.query).tolist()}


def _matching_parts(pairs: Pairs) -> Iterator[Pairs]:
    """Sets of pairs that each share a geometry: a caption and a stamp may shift differently."""
    while len(pairs) >= _FEWEST_SPOTS:
        consistent = pairs.consistent()
        if pairs[consistent].count_spots() < _FEWEST_SPOTS:
            return
        yield pairs[consistent]
        pairs = pairs[~consistent]


def _is_line(part: np.ndarray, frames: np.ndarray, size: tuple[int, int]) -> bool:
    """Whether `part` of the query's `frames` could be one line of text across a picture."""
    (left, top), (right, bottom) = np.quantile(_xy(part), [0.1, 0.9], axis=0)
    height = _LINE_HEIGHT * FRAME_SIDE * size[1] / max(size)
    within = np.abs(frames["y"] - (top + bottom) / 2) < height / 2
    is_thin = bottom - top < min(height, (right - left) / _LINE_ASPECT)
    return bool(is_thin and within.mean() < _LINE_KEYPOINTS)


def _xy(frames: np.ndarray) -> np.ndarray:
    return np.column_stack([frames["x"], frames["y"]])


def _shares(frames: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Positions as shares of the image's width and height."""
    return _xy(frames) * (max(size) / FRAME_SIDE / np.array(size))


def _in_margin(shares: np.ndarray) -> np.ndarray:
    return (np.minimum(shares, 1 - shares) < _MARGIN).any(axis=1)
