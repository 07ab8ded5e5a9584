"""Where the evidence for a label lies, and which words carry it."""

from collections.abc import Callable

import cv2
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from bovw._checks import check_count
from bovw._errors import BovwError
from bovw.explanation.result import Explanation, Word
from bovw.images import Picture
from bovw.plots.canvas import BLUE, GREY, RED, SIDE, axes_or_new, cut_patch, show, show_tile
from bovw.plots.neighbors import neighbors_height, plot_neighbors
from bovw.plots.text import drawable, image_name, literal

_PATCHES_PER_WORD = 3
_WIDTH, _TITLE = 10.5, 0.35  # inches
_WORDS_SHAPE = 0.95  # the width of the panel of words, over its height
_WIDE, _STRIP = 1.6, 4.5  # the shapes from which pictures are stacked, and take the whole width
_BAR = 2.2  # the span of the bars, in tiles


def plot_explanation(explanation: Explanation, figure: Figure | None = None) -> Figure:
    """Draw the image, its evidence and its strongest words, and for KNN its neighbours.

    Parameters
    ----------
    explanation : Explanation
        From `explain`.
    figure : Figure or None
        An empty figure, which is resized to suit the image. None makes a new one.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from bovw import explain, make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels", "linear").fit([ramp, ramp.T], ["across", "down"])
    >>> plot_explanation(explain(model, ramp)).get_suptitle().split()[0]
    'across'
    """
    pictures: list[Callable[..., Axes]] = [_plot_image]
    pictures += [plot_evidence] * bool(len(explanation.evidence.shares))
    words = explanation.top_words()
    mosaic, widths, heights = _layout(explanation.image_size, len(pictures), bool(words))
    parts = [sum(heights) + _TITLE * len(heights)]
    if explanation.neighbors:
        parts.append(_WIDTH * neighbors_height(explanation) + _TITLE)
    figure = plt.figure() if figure is None else figure
    figure.set_size_inches(_WIDTH, sum(parts) + _TITLE + 0.2 * len(explanation.notes))
    figure.set_layout_engine("constrained")
    top, *below = figure.subfigures(len(parts), height_ratios=parts, squeeze=False).ravel()
    axes = top.subplot_mosaic(mosaic, width_ratios=widths, height_ratios=heights)
    for name, draw in zip("AB", pictures, strict=False):
        draw(explanation, ax=axes.pop(name))
    if words:
        _draw_words(list(axes.values()), explanation, words)
    for part in below:
        plot_neighbors(explanation, ax=part.subplots())
    title = _headline(explanation)
    figure.suptitle(title, fontsize=15, **literal(title))
    if explanation.notes:
        figure.supxlabel("\n".join(explanation.notes), fontsize=9, color=GREY)
    return figure


def _layout(
    size: tuple[int, int], n_pictures: int, has_words: bool
) -> tuple[str, list[float], list[float]]:
    """A mosaic of the pictures A and B and the panels of words, its width ratios and heights."""
    shape, pictures = max(size[0] / size[1], 0.5), "AB"[:n_pictures]
    if shape > _STRIP or (shape > _WIDE and not has_words):
        rows = [3 * name for name in pictures] + ["xyz"] * has_words
        return ";".join(rows), [1, 1, 1], [min(_WIDTH / shape, 3)] * n_pictures + [1.1] * has_words
    if shape > _WIDE:
        height = (_WIDTH - 1) / (shape + 2 * _WORDS_SHAPE)
        return "Ax;Bx", [shape, 2 * _WORDS_SHAPE], [height, height]
    widths = [shape] * n_pictures + [_WORDS_SHAPE] * has_words
    return pictures + "x" * has_words, widths, [min((_WIDTH - 0.6) / sum(widths), 4)]


def plot_evidence(explanation: Explanation, *, ax: Axes | None = None) -> Axes:
    """The image in grey, tinted red where it speaks for the class and blue where against.

    Parameters
    ----------
    explanation : Explanation
        From `explain`.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from bovw import explain, make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels", "linear").fit([ramp, ramp.T], ["across", "down"])
    >>> plot_evidence(explain(model, ramp)).get_title()
    'Evidence: red for, blue against'
    """
    ax = axes_or_new(ax, 5, 5)
    pixels, size = explanation.picture(explanation.image, SIDE)
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    heat = evidence_map(explanation, grey.shape)
    heat = (heat / (np.quantile(abs(heat), 0.995) or abs(heat).max() or 1)).clip(-1, 1)[..., None]
    tint = 1 + abs(heat) * (np.where(heat > 0, to_rgb(RED), to_rgb(BLUE)) - 1)
    show(ax, Picture((tint * (125 + grey[..., None] * (130 / 255))).astype(np.uint8), size))
    ax.set_title("Evidence: red for, blue against", fontsize=11)
    return ax


def evidence_map(explanation: Explanation, shape: tuple[int, ...]) -> np.ndarray:
    """Each patch's share spread over its square, on (height, width) pixels. Nothing is lost."""
    evidence, limits = explanation.evidence, np.array(shape[::-1])
    zoom = limits / explanation.image_size
    centres, reach = evidence.positions * zoom, evidence.sizes[:, None] * zoom / 2
    low = np.rint(centres - reach).astype(int).clip(0, limits - 1)
    high = np.rint(centres + reach).astype(int).clip(low + 1, limits)
    density = evidence.shares / (high - low).prod(axis=1)
    corners = np.zeros(np.add(shape, 1))
    for rows, columns, sign in ((low, low, 1), (low, high, -1), (high, low, -1), (high, high, 1)):
        np.add.at(corners, (rows[:, 1], columns[:, 0]), sign * density)
    heat = corners.cumsum(axis=0).cumsum(axis=1)[:-1, :-1]
    # Enough to hide the plaid that overlapping squares on a grid would make.
    blur = max(max(shape) / 80, 0.6 * np.quantile(reach, 0.1) if len(reach) else 0)
    return cv2.GaussianBlur(heat, (0, 0), blur, borderType=cv2.BORDER_REFLECT)


def plot_word_evidence(
    explanation: Explanation, n_words: int = 8, *, ax: Axes | None = None
) -> Axes:
    """A row for each of the strongest words: some of its patches in the image, and its share.

    Parameters
    ----------
    explanation : Explanation
        From `explain`.
    n_words : int
        About a quarter of them speak against the class.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from bovw import explain, make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("fast").fit([ramp, ramp.T], ["across", "down"])
    >>> plot_word_evidence(explain(model, ramp), 2).get_title()
    'Strongest words'
    """
    check_count("n_words", n_words)
    if not (words := explanation.top_words(n_words)):
        raise BovwError("No words bear on this score: the model uses pixels, or found no features.")
    ax = axes_or_new(ax, 5, 0.6 * len(words) + 0.5)
    _draw_words([ax], explanation, words)
    return ax


def _draw_words(axes: list[Axes], explanation: Explanation, words: list[Word]) -> None:
    """Deal the words out to `axes`, with all their bars on one scale."""
    picture = explanation.picture(explanation.image, SIDE)
    shares = [0, *(word.share for word in words)]
    scale, rows = _BAR / np.ptp(shares), -(-len(words) // len(axes))
    zero = _PATCHES_PER_WORD - 0.3 - scale * min(shares)
    for number, ax in enumerate(axes):
        own = words[number * rows : (number + 1) * rows]
        for row, word in enumerate(own):
            for column, frame in enumerate(word.patches[:_PATCHES_PER_WORD]):
                show_tile(ax, cut_patch(picture, frame), column, row, 0.92)
            color = RED if word.share > 0 else BLUE
            ax.barh(row, word.share * scale, 0.45, left=zero, color=color)
            place = zero + scale * max(0, word.share) + 0.12
            ax.text(place, row, f"{word.share:+.2g}", va="center", fontsize=8, color=GREY)
        ax.set_yticks(range(len(own)), [f"word {word.number}" for word in own], fontsize=9)
        ax.set(xlim=(-0.5, _PATCHES_PER_WORD + _BAR + 0.7), ylim=(rows - 0.5, -0.5))
        ax.set(xticks=[], frame_on=False, aspect="equal", anchor="N")
        ax.tick_params(length=0)
    axes[len(axes) // 2].set_title("Strongest words", fontsize=11)


def _plot_image(explanation: Explanation, *, ax: Axes) -> Axes:
    name = drawable(image_name(explanation.image, "Image"), 32)
    show(ax, explanation.picture(explanation.image, SIDE))
    ax.set_title(name, fontsize=11, **literal(name))
    return ax


def _headline(explanation: Explanation) -> str:
    title = drawable(explanation.label)
    if explanation.probability is not None:
        title += f" ({explanation.probability:.1%})"
    if explanation.against is not None:
        title += f" against {drawable(explanation.against)}"
    if explanation.prediction != explanation.label:
        title += f"\nbut the model says {drawable(explanation.prediction)}"
    return title
