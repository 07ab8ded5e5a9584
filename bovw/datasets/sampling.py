"""A sample of a data set in which every class has a say."""

import numpy as np


def balanced_sample(classes: np.ndarray, count: int | None, rng: np.random.Generator) -> np.ndarray:
    """Positions, in order: one random image from each class, then a second, up to `count` in all.

    The `classes` are numbered from 0. Without a `count`, every image is taken.

    >>> balanced_sample(np.array([0, 0, 0, 0, 1]), 2, np.random.default_rng(0)).tolist()
    [2, 4]
    """
    shuffled = rng.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    turns = np.concatenate([np.arange(size) for size in np.bincount(classes)])
    return np.sort(by_class[np.argsort(turns, kind="stable")][:count])
