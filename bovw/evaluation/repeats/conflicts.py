"""A quick look for one picture under two labels, among groups that are already known."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bovw._groups.linking import join_pairs
from bovw._runtime.threads import map_images
from bovw.evaluation.repeats.frames import copy_bar, frame_correlations, read_frame
from bovw.images import as_images

_LARGEST_GROUP = 40  # members that are compared
_CONTROLS = 16
_LEAST_CORRELATION = 0.97


def conflict_warning(images: Any, labels: Any, groups: ArrayLike) -> str | None:
    """Look quickly for one picture under two labels. `audit` is slower, and also finds crops.

    Parameters
    ----------
    images : sequence of images
    labels : sequence
    groups : int array of shape (n_images,)
        Such as a fitted classifier's `held_out_.groups`. Only groups of mixed labels are searched.

    Returns
    -------
    str or None
        A sentence that counts such pictures and names the first, if there are any.

    Examples
    --------
    >>> picture = np.eye(32)
    >>> conflict_warning([picture, picture], ["cat", "dog"], [0, 0])[:32]
    '1 picture has conflicting labels'
    """
    images, labels, groups = as_images(images), list(labels), np.asarray(groups)
    if not len(pairs := _mixed_pairs(labels, groups)):
        return None
    others = np.unique(groups, return_index=True)[1]
    others = others[:: len(others) // _CONTROLS + 1]
    needed, places = np.unique(np.r_[pairs, np.c_[others[1:], others[:-1]]], return_inverse=True)
    frames = np.array(list(map_images(read_frame, [images[n] for n in needed])))
    found, usual = np.split(frame_correlations(frames, places.reshape(-1, 2)), [len(pairs)])
    if not len(pairs := pairs[found > max(copy_bar(usual), _LEAST_CORRELATION)]):
        return None
    count = len(np.unique(join_pairs(len(images), pairs)[pairs]))
    one, other = (f"{name_of(images[n], n)} ({labels[n]})" for n in pairs[0].tolist())
    return (
        f"{count:,} {'picture has' if count == 1 else 'pictures have'} conflicting labels, such as "
        f"{one} and its copy {other}. Correct the labels; `bovw audit` lists them all."
    )


def name_of(image: Any, position: int) -> str | int:
    """An image's path, or its position if it is no file."""
    return os.fsdecode(image) if isinstance(image, str | bytes | os.PathLike) else position


def _mixed_pairs(labels: Sequence[Any], groups: np.ndarray) -> np.ndarray:
    members = defaultdict(list)
    for position, group in enumerate(groups.tolist()):
        members[group].append(position)
    shortened = (group[:: len(group) // _LARGEST_GROUP + 1] for group in members.values())
    pairs = (pair for group in shortened for pair in combinations(group, 2))
    return np.array([(a, b) for a, b in pairs if labels[a] != labels[b]], int).reshape(-1, 2)
