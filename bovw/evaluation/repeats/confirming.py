"""Which likely copies are real, as shown by laying one over the other."""

from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from bovw._groups.linking import join_groups, join_pairs
from bovw._runtime.progress import track
from bovw._runtime.threads import map_blocks
from bovw.evaluation.repeats.alignment import Agreement, align, read_shot
from bovw.evaluation.repeats.frames import are_copies, copy_bar, frame_correlations
from bovw.evaluation.repeats.likeness import Likeness, read_frames
from bovw.images import as_images

_FEWEST_CONTROLS = 8
_KEPT_SHOTS = 8000  # of about 35 kB each
_BATCH_PAIRS = 256
_CHANCE_FITS = 0.2  # if more of the unrelated pairs can be aligned, the objects have one shape
_LEAST_ALIGNED = 0.93  # a correlation; objects of one shape come near it
_LIKELY_VIEW, _SURE_VIEW = 6, 30  # agreeing keypoints
_MANY_VIEWS = 0.2  # the share of images with a likely view, from which those count


class Confirmed(NamedTuple):
    """A number for each image, alike for copies of one picture, and for shots of one object."""

    pictures: np.ndarray
    objects: np.ndarray


def group_copies(images: Any, caption: str | None = None, *, groups: Any = None) -> np.ndarray:
    """Number the images, alike for those that must be held out together.

    Those are copies, crops, mirror images, other exposures and other views of one object.

    Parameters
    ----------
    images : sequence of images
    caption : str or None
        Shows a progress bar.
    groups : array-like of shape (n_images,), or None
        Groups that you know, such as patients. They join those that are found.

    Returns
    -------
    int array of shape (n_images,)
        Numbered from 0 in order of appearance.

    Examples
    --------
    >>> noise = np.random.default_rng(0).integers(0, 256, (4, 40, 40), dtype=np.uint8)
    >>> group_copies([*noise, noise[1][:, ::-1]]).tolist()
    [0, 1, 2, 3, 1]
    >>> group_copies([*noise, noise[1][:, ::-1]], groups=list("abcdd")).tolist()
    [0, 1, 2, 1, 1]
    """
    images = as_images(images)
    found, (shown, frames) = np.arange(len(images)), read_frames(images)
    if len(shown) > 1:
        likeness = Likeness([images[n] for n in shown], frames, caption)
        found[shown] = len(images) + confirm(likeness, caption).objects
    return join_groups(found, groups)


def confirm(likeness: Likeness, caption: str | None = None) -> Confirmed:
    """Check the likely pairs against what unrelated pairs reach."""
    count, frames, pairs = len(likeness.images), likeness.frames, likeness.same_contents
    usual, usual_inliers = _agreements(likeness, likeness.controls, None)
    bar, same = copy_bar(usual), np.r_[pairs, likeness.same_frames]
    frame_bar = copy_bar(np.maximum(usual, frame_correlations(frames, likeness.controls)))
    same = same[are_copies(frames, same, frame_bar)]
    pairs = _in_local_order(_bridges(pairs, join_pairs(count, same)), count)
    correlations, inliers = _agreements(likeness, pairs, caption)
    same = np.r_[same, pairs[correlations > max(bar, _LEAST_ALIGNED)]]
    pictures = join_pairs(count, same)
    if len(usual) < _FEWEST_CONTROLS or np.mean(usual_inliers > 0) > _CHANCE_FITS:
        return Confirmed(pictures, pictures)
    views = _bridges(pairs[inliers >= _LIKELY_VIEW], pictures)
    if len(np.unique(views)) <= _MANY_VIEWS * count:
        views = pairs[(inliers >= _SURE_VIEW) | (correlations > bar)]
    return Confirmed(pictures, join_pairs(count, np.r_[same, views]))


def _bridges(pairs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The distinct pairs that would join two of these groups."""
    return np.unique(np.sort(pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]], axis=1), axis=0)


def _agreements(likeness: Likeness, pairs: np.ndarray, caption: str | None) -> np.ndarray:
    """The correlation of each pair when it is aligned, and its number of agreeing keypoints."""
    shot = lru_cache(_KEPT_SHOTS)(lambda position: read_shot(likeness.images[position]))

    def compare(batch: np.ndarray) -> list[Agreement]:
        return map_blocks(lambda one: align(*map(shot, batch[one.start])), len(batch), 1)

    batches = np.array_split(pairs, len(pairs) // _BATCH_PAIRS + 1)
    found = list(track(chain.from_iterable(map(compare, batches)), len(pairs), caption))
    return np.reshape(found, (-1, 2)).T


def _in_local_order(pairs: np.ndarray, count: int) -> np.ndarray:
    """Pairs that share an image follow each other closely, so that its keypoints are still kept."""
    graph = sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    places = np.argsort(reverse_cuthill_mckee(graph))
    return pairs[np.argsort(places[pairs].min(axis=1), kind="stable")]
