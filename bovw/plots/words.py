"""What visual words look like."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes

from bovw._checks import check_count
from bovw._errors import BovwError
from bovw._runtime.threads import map_images
from bovw._structure import as_seen, steps
from bovw.features import Precomputed
from bovw.images import Picture, as_images, load_picture
from bovw.plots.canvas import axes_or_new
from bovw.vocabulary import Vocabulary, VocabularySet

_TILE, _GAP = 40, 3
_PATCH = np.dtype([("distance", "f4"), ("image", "i4"), ("frame", "f4", 4)])  # x, y, size, angle


def plot_words(
    model: Any,
    images: Any,
    words: int | Sequence[int] = 10,
    *,
    n_patches: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw a row for each word: its nearest patches, turned upright by their keypoint angles.

    The nearest is on the left. An image gives a word one patch at most, so that a row shows what
    different images have in common.

    Parameters
    ----------
    model : a fitted pipeline, search or encoder, or a `Vocabulary`
    images : sequence of images
    words : int or list of int
        The words' numbers, or how many to show, from common ones to rare ones.
    n_patches : int
        The length of a row.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from bovw import BagOfWords, DenseSIFT
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> encoder = BagOfWords(DenseSIFT(), n_words=2).fit([ramp, ramp.T])
    >>> len(plot_words(encoder, [ramp, ramp.T]).get_yticks())
    2
    """
    check_count("n_patches", n_patches)
    vocabularies, images = vocabularies_of(model), [as_seen(model, x) for x in as_images(images)]
    patches, frequency = _nearest_patches(vocabularies, images, n_patches)
    shown = _choose(words, frequency, n_patches)
    sheet = _sheet(patches[shown], images, vocabularies[0].extractor.max_side)
    ax = axes_or_new(ax, 1 + 0.5 * n_patches, 0.3 + 0.5 * len(shown))
    extent = -0.5, n_patches - 0.5, len(shown) - 0.5, -0.5
    ax.imshow(sheet, extent=extent, aspect=(_TILE + 2 * _GAP) / (_TILE + 2))
    ax.set_yticks(range(len(shown)), [f"word {word}" for word in shown])
    ax.set(xticks=[], frame_on=False)
    ax.tick_params(length=0)
    return ax


def vocabularies_of(model: Any) -> list[Vocabulary]:
    """Those of a fitted model or encoder. Words are numbered through all of them in turn."""
    held = getattr(steps(model)[0], "vocabulary_", model)
    if not isinstance(held, Vocabulary | VocabularySet):
        raise BovwError(
            "Expected a Vocabulary, or a fitted model or encoder that has one, not this "
            f"{type(model).__name__}."
        )
    vocabularies = list(held.members) if isinstance(held, VocabularySet) else [held]
    if any(isinstance(vocabulary.extractor, Precomputed) for vocabulary in vocabularies):
        raise BovwError("These words come from precomputed descriptors, which show no patches.")
    return vocabularies


def _nearest_patches(
    vocabularies: list[Vocabulary], images: Sequence[Any], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best patches, in shape (n_words, count), and the number of images with each word."""
    n_words = sum(map(len, vocabularies))
    best, frequency = _no_patches((n_words, count)), np.zeros(n_words, int)
    for number, found in enumerate(map_images(partial(_best_in_image, vocabularies), images)):
        found["image"] = number
        frequency += np.isfinite(found["distance"])
        both = np.column_stack([best, found])
        best = np.take_along_axis(both, both["distance"].argsort(kind="stable")[:, :count], axis=1)
    return best, frequency


def _no_patches(shape: int | tuple[int, int]) -> np.ndarray:
    patches = np.zeros(shape, _PATCH)
    patches["distance"] = np.inf
    return patches


def _best_in_image(vocabularies: list[Vocabulary], image: Any) -> np.ndarray:
    return np.concatenate([_best_of_each_word(vocabulary, image) for vocabulary in vocabularies])


def _best_of_each_word(vocabulary: Vocabulary, image: Any) -> np.ndarray:
    features, found = vocabulary.extractor.describe(image), _no_patches(vocabulary.n_words)
    points = vocabulary.project(features)
    words = vocabulary.nearest(points)[0][:, 0]
    distances = np.linalg.norm(points - vocabulary.centres[words], axis=1)
    order = distances.argsort(kind="stable")
    present, first = np.unique(words[order], return_index=True)
    frames = np.column_stack([features.positions, features.sizes, features.angles])
    found["distance"][present] = distances[order[first]]
    found["frame"][present] = frames[order[first]]
    return found


def _choose(words: Any, frequency: np.ndarray, n_patches: int) -> np.ndarray:
    if not frequency.any():
        raise BovwError("No features were found in these images. Pass the training images.")
    if np.ndim(words):
        shown = np.asarray(words)
        if shown.dtype.kind not in "iu" or not np.isin(shown, np.arange(len(frequency))).all():
            raise BovwError(f"words must be numbers from 0 to {len(frequency) - 1}, not {words}.")
        return shown
    check_count("words", words)
    ranked = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
    ranked = ranked[: max(words, np.count_nonzero(frequency >= n_patches))]  # those that fill a row
    return ranked[np.linspace(0, len(ranked) - 1, min(words, len(ranked))).astype(int)]


def _sheet(patches: np.ndarray, images: Sequence[Any], max_side: int | None) -> np.ndarray:
    tiles = np.full((*patches.shape, _TILE, _TILE, 3), 255, np.uint8)
    found = np.isfinite(patches["distance"])
    for number in np.unique(patches["image"][found]):
        picture = load_picture(images[number], max_side)
        for row, column in np.argwhere(found & (patches["image"] == number)):
            tiles[row, column] = np.atleast_3d(_upright(picture, *patches["frame"][row, column]))
    margins = [(0, 0), (0, 0), (_GAP, _GAP), (1, 1), (0, 0)]
    return np.vstack([np.hstack(row) for row in np.pad(tiles, margins, constant_values=255)])


def _upright(picture: Picture, x: float, y: float, size: float, angle: float) -> np.ndarray:
    """The patch as a tile, with the keypoint's direction pointing to the right."""
    zoom = np.divide(picture.pixels.shape[1::-1], picture.size)
    side = max(_TILE, round(size * zoom.max()))  # a large patch is averaged down, not sampled
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    axes = zoom[:, None] * size / side * np.array([[cos, -sin], [sin, cos]])
    origin = zoom * (x, y) - 0.5 - axes.sum(axis=1) * (side - 1) / 2
    patch = cv2.warpAffine(
        picture.pixels,
        np.column_stack([axes, origin]),
        (side, side),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT_101,
    )
    return cv2.resize(patch, (_TILE, _TILE), interpolation=cv2.INTER_AREA)
