"""Copies among a model's training images that its encoder knows of, but its classifier may not.

A classifier sees only rows. A mirror image's row may be too unlike its original's to be grouped
with it, yet like enough to give its label away. The encoder's hashes show such copies.
"""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bovw._groups import join_groups, pair_copies
from bovw._groups.linking import join_pairs
from bovw._structure import augmentation, group_keywords, readers, steps


def training_copies(model: Any) -> np.ndarray:
    """Pairs of the positions of training images that are copies of each other."""
    signatures = getattr(readers(steps(model)[0])[0], "signatures_", None)
    if signatures is None or len(signatures) < 2:
        return np.empty((0, 2), int)
    return pair_copies(signatures[:: getattr(augmentation(model), "n_views_", 1)])


def group_training_copies(model: Any, count: int) -> np.ndarray:
    """Number the `count` training images, alike for copies."""
    return join_pairs(count, training_copies(model))


def fit_with_copies_grouped(model: Any, images: Any, labels: Any, groups: Any = None) -> Any:
    """Fit as `model.fit` does, but state the `training_copies` as groups to the last step."""
    if not isinstance(model, Pipeline):
        return model.fit(images, labels, **group_keywords(model, groups))
    encoder, classifier = model[:-1], model[-1]
    rows = encoder.fit_transform(images, labels, **group_keywords(encoder, groups))
    groups = join_groups(group_training_copies(encoder, len(labels)), groups)
    classifier.fit(rows, labels, **group_keywords(classifier, groups))
    return model
