"""The contact sheet: each query beside its matches."""

import os
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from bovw._errors import BovwError, UnreadableImageError
from bovw.images import as_images, load_picture
from bovw.images.formats import FilePath
from bovw.plots.text import drawable, literal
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
    """One row a query: the query, then its matches, with the outline of each verified one.

    `results` and `region` are those of `ImageIndex.search`. The index keeps no pixels, so matches
    that are not files are looked up by id in `images`, a list or a mapping.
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
        _draw_query(cells[0], query, row, region, any(match.verified for match in matches))
        for ax, match in zip(cells[1:], matches, strict=True):
            _draw_match(ax, match, match.path or (None if images is None else images[match.id]))
    return figure


def _cell(figure: Figure, row: int, column: int, rows: int, columns: int) -> Axes:
    """Placed by hand, with room for two lines above: a layout engine takes seconds for a sheet."""
    left, bottom = (column + 0.03) / columns, (rows - row - 0.97) / rows
    ax = figure.add_axes((left, bottom, 0.94 / columns, 0.78 / rows), anchor="N")
    ax.set_axis_off()
    return ax


def _draw_query(ax: Axes, query: Any, row: int, region: Any, found: bool) -> None:
    corners = None
    if region is not None:
        left, top, right, bottom = region
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    _show(ax, query, corners)
    name = _short_name(query) if isinstance(query, FilePath) else f"image {row}"
    _title(ax, f"{name}\n{'query' if found else 'query: no verified match'}", "black")


def _draw_match(ax: Axes, match: Match, image: Any) -> None:
    _show(ax, image, match.outline)
    name = _short_name(str(match.id))
    if match.verified:
        _title(ax, f"{name}\nverified, {match.inliers} inliers", _VERIFIED)
    else:
        _title(ax, f"{name}\nunverified, similarity {match.similarity:.3f}", _UNVERIFIED)


def _show(ax: Axes, image: Any, outline: Any) -> None:
    try:
        pixels, (width, height) = load_picture(image, _THUMBNAIL)
    except UnreadableImageError:
        ax.text(0.5, 0.5, "image not available", ha="center", color=_UNVERIFIED)
        return
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=(0, width, height, 0))
    ax.autoscale(False)
    if outline is not None:
        ax.add_patch(Polygon(outline, fill=False, edgecolor=_OUTLINE, linewidth=2))


def _title(ax: Axes, text: str, color: str) -> None:
    ax.set_title(text, color=color, fontsize=9, y=1, **literal(text))


def _short_name(path: FilePath) -> str:
    return drawable(os.fsdecode(path), _NAME_LENGTH)
