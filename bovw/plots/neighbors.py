"""A query's nearest training images."""

from matplotlib.axes import Axes

from bovw._errors import BovwError
from bovw.explanation.result import Explanation, Neighbor
from bovw.images import Picture, load_picture
from bovw.plots.canvas import GREY, RED, SIDE, axes_or_new, cut_patch, show_tile
from bovw.plots.text import drawable, literal

# Lengths are in columns, of which each neighbour has one.
_LEAST_COLUMNS = 5
_MARGIN, _HEADING, _PHOTO, _PATCH = 0.38, 0.24, 0.9, 0.228


def plot_neighbors(explanation: Explanation, *, ax: Axes | None = None) -> Axes:
    """KNN's neighbours, nearest first, each above the words that it shares most with the query.

    Pictures of them need `explain(..., training_images=...)`.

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
    >>> import numpy as np
    >>> from bovw import explain, make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> len(plot_neighbors(explain(model, ramp, training_images=[ramp, ramp.T])).images)
    2
    """
    if not (neighbors := explanation.neighbors):
        raise BovwError(
            "There are no neighbours to draw. They need KNN and an image with features."
        )
    width, height = _size(explanation)
    ax = axes_or_new(ax, 2 * width, 2 * height + 0.4)
    query = explanation.picture(explanation.image, SIDE)
    pictured = any(neighbor.image is not None for neighbor in neighbors)
    photo = _photo_height(neighbors)
    top = _HEADING + (photo + 0.05) * pictured
    for column, neighbor in enumerate(neighbors):
        _draw_heading(ax, column, neighbor, neighbor.label == explanation.label)
        picture = None if neighbor.image is None else explanation.picture(neighbor.image, SIDE)
        if picture:
            show_tile(ax, picture.pixels, column, _HEADING + photo / 2, _PHOTO)
        _draw_words(ax, column, top, neighbor, query, picture)
    if any(neighbor.words for neighbor in neighbors):
        names = {0.04: "word", 0.1 + _PATCH / 2: "query", 0.1 + 1.5 * _PATCH: "neighbour"}
        for down, name in list(names.items())[: 2 + pictured]:
            ax.text(-0.5, top + down, name, ha="right", va="center", fontsize=8, color=GREY)
    left = (len(neighbors) - 1 - width - _MARGIN) / 2
    ax.set(xlim=(left, left + width), ylim=(height, 0), aspect="equal", anchor="N")
    ax.set_axis_off()
    shared = ", and the words that they share" * any(neighbor.words for neighbor in neighbors)
    ax.set_title(f"Nearest training images{shared}", fontsize=11)
    return ax


def neighbors_height(explanation: Explanation) -> float:
    """The height of `plot_neighbors`, as a fraction of its width."""
    width, height = _size(explanation)
    return height / width


def _size(explanation: Explanation) -> tuple[float, float]:
    neighbors = explanation.neighbors
    pictured = any(neighbor.image is not None for neighbor in neighbors)
    words = any(neighbor.words for neighbor in neighbors) * (0.1 + _PATCH * (1 + pictured))
    height = _HEADING + (_photo_height(neighbors) + 0.05) * pictured + words
    return max(len(neighbors), _LEAST_COLUMNS) + _MARGIN, height


def _photo_height(neighbors: list[Neighbor]) -> float:
    sizes = [load_picture(one.image, 64).size for one in neighbors if one.image is not None]
    return _PHOTO * max((size[1] / max(size) for size in sizes), default=0)


def _draw_heading(ax: Axes, column: int, neighbor: Neighbor, agrees: bool) -> None:
    label, color = drawable(neighbor.label, 20), RED if agrees else "black"
    ax.text(column, 0.1, label, ha="center", fontsize=10, color=color, **literal(label))
    distance = f"{'a view, at' if neighbor.view else 'distance'} {neighbor.distance:.4g}"
    ax.text(column, 0.2, distance, ha="center", fontsize=8, color=GREY)


def _draw_words(
    ax: Axes, column: int, top: float, neighbor: Neighbor, query: Picture, own: Picture | None
) -> None:
    for place, word in enumerate(neighbor.words):
        x = column + (place - 1.5) * _PATCH
        ax.text(x, top + 0.04, str(word.number), ha="center", va="center", fontsize=8, color=GREY)
        sides = (
            (query, word.patches),
            (own, neighbor.own_patches.get(word.number, word.patches[:0])),
        )
        for row, (picture, patches) in enumerate(sides):
            if picture and len(patches):
                y = top + 0.1 + (row + 0.5) * _PATCH
                show_tile(ax, cut_patch(picture, patches[0]), x, y, 0.94 * _PATCH)
