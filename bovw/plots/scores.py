"""Pictures of an `Evaluation`: the confusion matrix and the calibration."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter

from bovw._errors import BovwError
from bovw.evaluation import Evaluation
from bovw.plots.canvas import BLUE, GREY, axes_or_new, style_as_shares
from bovw.plots.text import drawable, literal

_MOST_COUNTED = 25  # classes, beyond which a cell has no room for its number
_MOST_NAMED = 120


def plot_confusion_matrix(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """A row for each true class, coloured by the share of its images that got each answer.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate` or `evaluate_held_out`.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from bovw import KNN, evaluate_held_out
    >>> model = KNN(1, calibrate=True).fit([[9, 1], [8, 2], [1, 9], [2, 8]], list("aabb"))
    >>> plot_confusion_matrix(evaluate_held_out(model)).get_ylabel()
    'True class'
    """
    counts, side = evaluation.confusion_matrix, len(evaluation.classes)
    inches = min(4 + 0.22 * side, 15)
    ax = axes_or_new(ax, inches + 1.3, inches)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    # A root, so that rare mistakes still show.
    cells = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    key = ax.inset_axes((1.03, 0.2, 0.03, 0.6))
    ax.figure.colorbar(cells, key, format=PercentFormatter(1), label="Share of the class")
    places = range(0, side, -(-side // _MOST_NAMED))
    names = [drawable(evaluation.classes[place]) for place in places]
    room = 0.8 * 72 * ax.bbox.height / ax.figure.dpi / len(places)
    style: dict[str, Any] = literal(*names) | {"fontsize": min(10, room)}
    ax.set_xticks(places, names, rotation=90, **style)
    ax.set_yticks(places, names, **style)
    ax.set(xlabel="Answer", ylabel="True class")
    ax.tick_params(length=0)
    if side <= _MOST_COUNTED:
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.35 else "black"
            count, size = str(counts[row, column]), style["fontsize"] - 1
            ax.text(column, row, count, ha="center", va="center", color=color, fontsize=size)
    return ax


def plot_calibration(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Accuracy against confidence, with the number of images at each point.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate` or `evaluate_held_out`.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from bovw import KNN, evaluate_held_out
    >>> model = KNN(1, calibrate=True).fit([[9, 1], [8, 2], [1, 9], [2, 8]], list("aabb"))
    >>> plot_calibration(evaluate_held_out(model)).get_xlabel()
    'Confidence'
    """
    if not evaluation.reliability:
        raise BovwError("This model gives no probabilities, so it has no calibration to draw.")
    ax = axes_or_new(ax, 4.5, 4.5)
    confidence, accuracy, images = np.transpose(evaluation.reliability)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.plot(confidence, accuracy, color=BLUE, linewidth=1, alpha=0.5)
    areas = 14 + 220 * images / images.max()
    ax.scatter(confidence, accuracy, areas, color=BLUE, clip_on=False, zorder=3)
    for point, area in zip(evaluation.reliability, areas, strict=True):
        ax.annotate(
            f"{point.images:,}",
            point[:2],
            (0, 3 + area**0.5 / 2),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    ax.text(0.97, 0.03, "too sure", ha="right", color=GREY)
    ax.text(0.03, 0.97, "too cautious", va="top", color=GREY)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Confidence", ylabel="Accuracy", aspect="equal")
    style_as_shares(ax)
    return ax
