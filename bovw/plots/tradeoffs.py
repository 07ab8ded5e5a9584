"""What a model can trade: misses for false alarms, and errors for answers withheld."""

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from bovw._errors import BovwError
from bovw.evaluation import Evaluation
from bovw.plots.canvas import BLUE, RED, axes_or_new, style_as_shares
from bovw.plots.text import drawable, literal


def plot_misses(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw misses against false alarms for two classes, and mark the model's own decision.

    The class that can be missed is the one with a target recall, or else the rarer one.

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
    >>> plot_misses(evaluate_held_out(model)).get_title()
    'AUROC 1.000'
    """
    if (area := evaluation.auroc) is None:
        raise BovwError("Misses and false alarms need probabilities, and images of two classes.")
    sought = _sought_class(evaluation)
    truth, named = evaluation.truth == sought, evaluation.answers == sought
    false_alarms, recall, _ = roc_curve(truth, evaluation.log_odds * (1 if sought else -1))
    ax, name = axes_or_new(ax, 4.5, 4.2), drawable(evaluation.classes[sought])
    point = named[~truth].mean(), 1 - named[truth].mean()
    _draw(ax, false_alarms, 1 - recall, point, "{1:.1%} missed, {0:.1%} false alarms")
    ax.set(xlabel="False alarms", ylim=(0, 1), title=f"AUROC {area:.3f}")
    ax.set_ylabel(f"Misses of {name}", **literal(name))
    return ax


def plot_errors(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the error against the share answered, surest first, and mark the model's own choice.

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
    >>> plot_errors(evaluate_held_out(model)).get_xlabel()
    'Share answered'
    """
    if (confidences := evaluation.confidences) is None:
        raise BovwError("This model gives no probabilities, so it cannot withhold answers.")
    order, counts = np.argsort(-confidences, kind="stable"), np.arange(len(confidences)) + 1
    errors = np.cumsum(~evaluation.correct[order]) / counts
    least = evaluation.operating_point.min_confidence if evaluation.operating_point else 0
    answered = np.count_nonzero(confidences >= least)
    point = answered / len(counts), errors[answered - 1] if answered else 0.0
    ax = axes_or_new(ax, 4.5, 4.2)
    _draw(ax, counts / len(counts), errors, point, "{0:.1%} answered, {1:.1%} wrong")
    top = max(0.02, 1.3 * errors[len(errors) // 20 :].max())  # the first few answers swing wildly
    ax.set(xlabel="Share answered", ylabel="Error of those answers", ylim=(0, min(top, 1)))
    ax.set_title("Withholding the least sure answers")
    return ax


def _sought_class(evaluation: Evaluation) -> int:
    point = evaluation.operating_point
    if point and np.count_nonzero(point.offsets) == 1:
        return int(np.flatnonzero(point.offsets)[0])
    return int(np.bincount(evaluation.truth).argmin())


def _draw(ax: Axes, x: np.ndarray, y: np.ndarray, point: tuple[float, float], caption: str) -> None:
    ax.plot(x, y, color=BLUE)
    ax.plot(*point, "o", color=RED, clip_on=False, zorder=3, label=caption.format(*point))
    ax.legend(loc="upper right", frameon=False, handletextpad=0, fontsize=9)
    ax.set_xlim(0, 1)
    style_as_shares(ax)
