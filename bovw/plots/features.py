"""One image as a model sees it: its keypoints, and its histogram of words."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.ticker import MaxNLocator

from bovw._checks import check_count
from bovw._structure import as_seen
from bovw.features import Extractor, LocalFeatures
from bovw.images import load_picture
from bovw.plots.canvas import SIDE, axes_or_new, show
from bovw.plots.words import vocabularies_of


def plot_keypoints(model: Any, image: Any, *, most: int = 150, ax: Axes | None = None) -> Axes:
    """A dot at each patch, and for up to `most` of them a circle with its size and direction.

    `model` is an extractor, or a fitted model, encoder or `Vocabulary`. With those, a patch has
    the colour of its word, as in `plot_histogram`.

    Parameters
    ----------
    model : Extractor, Vocabulary, or a fitted model or encoder
    image : a path, an array or a Pillow image
    most : int
        The number of patches that get a circle.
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
    >>> plot_keypoints(encoder, ramp, most=0).get_title().endswith("patches")
    True
    """
    check_count("most", most, least=0)
    image = as_seen(model, image)
    if isinstance(model, Extractor):
        features = model.fit([image]).describe(image)
        colors = np.tile([1, 0.83, 0, 1], (len(features), 1))
    else:
        features, words, _ = _find_words(model, image)
        colors = _colors(words)
    ax = axes_or_new(ax, 5, 5)
    show(ax, load_picture(image, SIDE))
    x, y = features.positions.T
    ax.scatter(x, y, s=min(5, 8000 / max(len(x), 1)), c=colors, linewidths=0)
    chosen = np.random.default_rng(0).permutation(len(features))[:most]
    _draw_frames(ax, features[chosen], colors[chosen])
    circled = f", {len(chosen):,} circled" * (0 < len(chosen) < len(features))
    ax.set_title(f"{len(features):,} patches{circled}")
    return ax


def plot_histogram(model: Any, image: Any, *, ax: Axes | None = None) -> Axes:
    """How many of the image's patches are nearest to each word of a fitted `model`.

    Parameters
    ----------
    model : Vocabulary, or a fitted model or encoder
        The words of a union are numbered through all its vocabularies.
    image : a path, an array or a Pillow image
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
    >>> plot_histogram(encoder, ramp).get_title()
    '1 of 2 words'
    """
    _, words, n_words = _find_words(model, as_seen(model, image))
    ax = axes_or_new(ax, 7, 3)
    present, counts = np.unique(words, return_counts=True)
    colors = _colors(present)
    ax.bar(present, counts, 0.8, color=colors, edgecolor=colors, linewidth=0.8, snap=False)
    ax.set(xlim=(-1, n_words), xlabel="Word", ylabel="Patches")
    ax.set_title(f"{len(present):,} of {n_words:,} words")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _find_words(model: Any, image: Any) -> tuple[LocalFeatures, np.ndarray, int]:
    """The frames of all the model's patches, the word of each, and the number of words."""
    found, words, n_words = [], [], 0
    for vocabulary in vocabularies_of(model):
        found.append(features := vocabulary.extractor.describe(image))
        words.append(n_words + vocabulary.assign(features))
        n_words += vocabulary.n_words
    frames = zip(*((part.positions, part.sizes, part.angles) for part in found), strict=True)
    positions, sizes, angles = map(np.concatenate, frames)
    bare = LocalFeatures(np.empty((len(sizes), 0)), positions, sizes, angles, features.image_size)
    return bare, np.concatenate(words), n_words


def _colors(words: np.ndarray) -> np.ndarray:
    return colormaps["turbo"](0.1 + 0.85 * (words * 0.618034 % 1))  # neighbours far apart


def _draw_frames(ax: Axes, features: Any, colors: np.ndarray) -> None:
    centres, sizes, angles = features.positions, features.sizes, np.radians(features.angles)
    style: dict[str, Any] = {"edgecolors": colors, "facecolors": "none", "linewidths": 0.8}
    placed: dict[str, Any] = {"offsets": centres, "offset_transform": ax.transData}
    ax.add_collection(EllipseCollection(sizes, sizes, 0, units="xy", **placed, **style), False)
    tips = centres + sizes[:, None] / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    ax.add_collection(LineCollection(list(np.stack([centres, tips], axis=1)), **style), False)
