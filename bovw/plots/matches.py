"""The contact sheet: each query beside its matches."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from bovw._errors import BovwError, UnreadableImageError
from bovw.images import as_images, load_picture
from bovw.plots.canvas import show
from bovw.plots.text import drawable, file_captions, image_name, literal
from bovw.retrieval import Match

_CELL_INCHES = 2.4
_THUMBNAIL = 320
_NAME_LENGTH = 28
_VERIFIED, _UNVERIFIED, _OUTLINE = "#00703c", "#666666", "#ffd400"


def plot_matches(
    queries: Any,
    results: Sequence[Sequence[Match]],
    *,
    region: Sequence[float] | None = None,
    images: Any = None,
) -> Figure:
    """Draw a contact sheet: each query beside its matches, with the verified ones outlined.

    Parameters
    ----------
    queries : sequence of paths, arrays or Pillow images
    results : list of lists of Match
        What `ImageIndex.search` returned for `queries`.
    region : (left, top, right, bottom), optional
        The region that was searched for. It is outlined on each query.
    images : sequence or mapping, optional
        The index keeps no pixels, so matches that are not files are looked up here by id.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> from bovw import ImageIndex
    >>> images = [load_sample_image("china.jpg")[100:260, 100:300]]
    >>> results = ImageIndex().fit(images).search(images)
    >>> len(plot_matches(images, results, images=images).axes)
    2
    """
    queries = as_images(queries)
    if len(queries) != len(results):
        raise BovwError(
            f"There are {len(queries)} queries but {len(results)} lists of matches. "
            "Pass the queries and all that search returned for them."
        )
    rows, columns = len(queries), 1 + max(1, *map(len, results))
    figure = Figure((columns * _CELL_INCHES, rows * _CELL_INCHES))
    for row, (query, matches) in enumerate(zip(queries, results, strict=True)):
        cells = [_cell(figure, row, column, rows, columns) for column in range(1 + len(matches))]
        name = drawable(image_name(query, f"image {row}"), _NAME_LENGTH)
        _draw_query(cells[0], query, name, region, any(match.verified for match in matches))
        for ax, match in zip(cells[1:], matches, strict=True):
            image = match.path or (None if images is None else images[match.id])
            _draw_match(ax, match, image, _match_name(match, matches))
    return figure


def _cell(figure: Figure, row: int, column: int, rows: int, columns: int) -> Axes:
    """Placed by hand, with room for two lines above: a layout engine takes seconds for a sheet."""
    left, bottom = (column + 0.03) / columns, (rows - row - 0.97) / rows
    ax = figure.add_axes((left, bottom, 0.94 / columns, 0.78 / rows), anchor="N")
    ax.set_axis_off()
    return ax


def _draw_query(ax: Axes, query: Any, name: str, region: Any, found: bool) -> None:
    corners = None
    if region is not None:
        left, top, right, bottom = region
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    _show(ax, query, corners)
    _title(ax, f"{name}\n{'query' if found else 'query: no verified match'}", "black")


def _draw_match(ax: Axes, match: Match, image: Any, name: str) -> None:
    _show(ax, image, match.outline)
    if match.verified:
        _title(ax, f"{name}\nverified, {match.inliers} inliers", _VERIFIED)
    else:
        _title(ax, f"{name}\nunverified, similarity {match.similarity:.2g}", _UNVERIFIED)


def _show(ax: Axes, image: Any, outline: Any) -> None:
    try:
        show(ax, load_picture(image, _THUMBNAIL))
    except UnreadableImageError:
        ax.text(0.5, 0.5, "image not available", ha="center", color=_UNVERIFIED)
        return
    if outline is not None:
        ax.add_patch(Polygon(outline, fill=False, edgecolor=_OUTLINE, linewidth=2))


def _title(ax: Axes, text: str, color: str) -> None:
    ax.set_title(text, color=color, fontsize=9, y=1, **literal(text))


def _match_name(match: Match, row: Sequence[Match]) -> str:
    """The file's name, or an id of the user's own."""
    if match.path and PurePath(str(match.id)).name == PurePath(match.path).name:
        paths = [other.path for other in row if other.path]
        return file_captions(paths, _NAME_LENGTH, drawable)[match.path]
    return drawable(match.id, _NAME_LENGTH)
