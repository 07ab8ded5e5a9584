"""The nearest training images of a KNN model, and the words that they share with a query."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bovw import _structure
from bovw._errors import BovwError
from bovw.explanation.likeness import likeness, training_row
from bovw.explanation.linear_form import (
    LinearForm,
)
from bovw.explanation.query import Query
from bovw.explanation.result import Neighbor, best_words
from bovw.images import as_images

_SHARED_WORDS = 4


def find_neighbors(query: Query, count: int, images: Any) -> list[Neighbor]:
    """The `count` nearest. `images` are the training images, or None if they are not at hand."""
    knn, augmented = query.classifier, _structure.augmentation(query.model)
    views = augmented.n_views_ if augmented else 1
    trained_on = len(knn.labels_) // views
    images = [None] * trained_on if images is None else as_images(images)
    if len(images) != trained_on:
        raise BovwError(
            f"The model was trained on {trained_on} images, not {len(images)}. "
            "Pass the same training images, in the same order."
        )
    (distances,), (numbers,) = knn.kneighbors(query.rows[-1][None], count)
    pairs = zip(numbers.tolist(), distances.tolist(), strict=True)
    return [_neighbor(query, *pair, views, images) for pair in pairs if np.isfinite(pair[1])]


def _neighbor(
    query: Query, number: int, distance: float, views: int, images: Sequence[Any]
) -> Neighbor:
    knn, (position, view) = query.classifier, divmod(number, views)
    evidence, _ = query.split(likeness(knn, query.rows[-1], np.array([number])))
    words, own = best_words(evidence, evidence.word_shares, _SHARED_WORDS), {}
    if (image := images[position]) is not None:
        other = Query(query.model, image)
        _check_same(other, position, number - view)
        theirs, _ = other.split(LinearForm(query.rows[-1].astype(float)))
        wanted = np.isin(np.arange(len(theirs.word_shares)), [word.number for word in words])
        own = {word.number: word.patches for word in best_words(theirs, wanted * 1, len(words))}
    label = knn.classes_.tolist()[knn.labels_[number]]
    return Neighbor(position, view, label, distance, image, words, own)


def _check_same(other: Query, position: int, number: int) -> None:
    """Images in another order would put the wrong picture beside the right distance."""
    knn = other.classifier
    nearest = knn.kneighbors(other.rows[-1][None], 1, return_distance=False).item()
    stored = training_row(knn, number)
    if np.linalg.norm(training_row(knn, nearest) - stored) > 0.05 * np.linalg.norm(stored):
        raise BovwError(
            f"Training image {position} is not the one that the model was trained on. "
            "Pass the same training images, in the same order."
        )
