"""Accuracy against severity."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bovw._errors import BovwError
from bovw.evaluation.robustness import Curve, Robustness
from bovw.plots.text import legend

_COLUMNS = 4


def plot_robustness(results: Robustness | Mapping[str, Robustness], ax: Any = None) -> Any:
    """Draw one result, or several by name, and return the figure.

    With one `Axes` as `ax`, a single result gets a line for each kind of change. Otherwise each
    change has a panel, with a line for each result: in the axes given, or in a new figure.

    Parameters
    ----------
    results : Robustness, or a dict of them by name
    ax : Axes, a sequence of Axes, or None

    Returns
    -------
    Figure

    Examples
    --------
    >>> turned = Curve(["10°", "20°"], [0.8, 0.6], [[0.8], [0.6]])
    >>> result = Robustness(["a"], 0.9, [0.9], [1, 2], {"rotation": turned}, 10, 10)
    >>> len(plot_robustness(result).axes)
    1
    """
    if isinstance(ax, Axes) and isinstance(results, Robustness):
        _draw_together(ax, results)
        return ax.figure
    named = {"": results} if isinstance(results, Robustness) else results
    changes = list(dict.fromkeys(change for result in named.values() for change in result.curves))
    if not changes:
        raise BovwError("There are no results to plot. Pass what measure_robustness returns.")
    axes = _new_axes(len(changes)) if ax is None else list(np.ravel(ax))
    if len(axes) < len(changes):
        raise BovwError(f"{len(changes)} changes need as many axes, not {len(axes)}. Pass more.")
    lines: dict[str, Any] = {}
    for panel, change in zip(axes, changes, strict=False):
        lines |= _draw_change(panel, change, named)
    for spare in axes[len(changes) :]:
        spare.set_axis_off()
    axes[0].set_ylabel("Mean per-class accuracy")
    if not isinstance(results, Robustness):
        _legend(axes[-1], lines, "center" if len(axes) > len(changes) else "best")
    return axes[0].figure


def _new_axes(count: int) -> list[Axes]:
    columns, rows = min(count, _COLUMNS), -(-count // _COLUMNS)
    figure = Figure(figsize=(2.8 * columns + 0.6, 2.6 * rows), layout="constrained")
    return list(figure.subplots(rows, columns, sharey=True, squeeze=False).ravel())


def _draw_change(ax: Axes, change: str, named: Mapping[str, Robustness]) -> dict[str, Any]:
    lines, ticks = {}, {0: "clean"}
    for number, ((name, result), marker) in enumerate(zip(named.items(), cycle("os^Dv"))):
        if curve := result.curves.get(change):
            lines[name] = _line(ax, result, curve, f"C{number}", marker)
            ticks |= zip(result.severities, curve.amounts, strict=True)
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set_title(change.capitalize())
    _style(ax)
    return lines


def _draw_together(ax: Axes, result: Robustness) -> None:
    lines = {}
    for number, ((name, curve), marker) in enumerate(zip(result.curves.items(), cycle("os^Dv"))):
        lines[name] = _line(ax, result, curve, f"C{number}", marker)
    ax.set_xticks([0, *result.severities], ["clean", *map(str, result.severities)])
    ax.set(xlabel="Severity", ylabel="Mean per-class accuracy")
    _style(ax)
    _legend(ax, lines, "best")


def _line(ax: Axes, result: Robustness, curve: Curve, color: str, marker: str) -> Any:
    x, y = [0, *result.severities], [result.clean, *curve.accuracy]
    return ax.plot(x, y, color=color, marker=marker, markersize=4, clip_on=False)[0]


def _style(ax: Axes) -> None:
    ax.set_ylim(0, 1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)


def _legend(ax: Axes, lines: dict[str, Any], place: Any) -> None:
    legend(ax, list(lines.values()), lines, loc=place, frameon=False)
