"""What a classifier has learned: decision regions, and the templates of a pixel model."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, check_X_y

from bovw import _structure
from bovw._errors import BovwError
from bovw.classifiers import KNN
from bovw.explanation.linear_form import class_form, pull_back, trace
from bovw.explanation.query import MID_GREY
from bovw.features import Pixels
from bovw.images import load_picture
from bovw.plots.canvas import axes_or_new, show_tile
from bovw.plots.text import drawable, legend, literal

_GRID = 250
_MOST_IN_A_LEGEND = 20


def plot_decision_regions(
    classifier: Any, rows: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Fit a copy of `classifier` to points in a plane, and colour the plane by its answers.

    Rows with more than two columns are first projected onto their two principal axes. The picture
    then shows how the classifier behaves, not the boundaries that it draws in the full space.

    Parameters
    ----------
    classifier : a scikit-learn classifier
        It is left as it is.
    rows : array of shape (n_rows, n_columns)
    labels : array of shape (n_rows,)
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> plot_decision_regions(KNN(1, "l2"), [[0, 0], [1, 1]], ["a", "b"]).get_title()
    'k = 1, l2'
    """
    points, y = check_X_y(rows, labels, dtype=float, ensure_min_features=2)
    ax = axes_or_new(ax, 5.5, 4.5)
    needs_counts = get_tags(classifier).input_tags.positive_only
    if points.shape[1] > 2:
        points = PCA(2, random_state=0).fit_transform(points)
        ax.set(xlabel="First principal axis", ylabel="Second principal axis", xticks=[], yticks=[])
        points -= points.min(axis=0) if needs_counts else 0
    classes, numbers = np.unique(y, return_inverse=True)
    margin = 0.06 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    low = low.clip(min=0) if needs_counts else low
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), axis=-1).reshape(-1, 2)
    fitted = clone(classifier).fit(points, y)
    answers = np.searchsorted(classes, fitted.predict(grid))
    colors = _class_colors(len(classes))
    regions = (0.7 + 0.3 * colors)[answers].reshape(_GRID, _GRID, 3)
    ax.imshow(regions, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto")
    _draw_points(ax, points, numbers, classes, colors)
    name = type(fitted).__name__
    ax.set_title(f"k = {fitted.n_neighbors_}, {fitted.metric}" if isinstance(fitted, KNN) else name)
    return ax


def _class_colors(count: int) -> np.ndarray:
    if count <= 20:
        return colormaps["tab10" if count <= 10 else "tab20"](np.arange(count))[:, :3]
    return colormaps["turbo"](np.linspace(0, 1, count))[:, :3]


def _draw_points(
    ax: Axes, points: np.ndarray, numbers: np.ndarray, classes: np.ndarray, colors: np.ndarray
) -> None:
    style: dict[str, Any] = {"s": 18, "edgecolors": "white", "linewidths": 0.5}
    dots = [ax.scatter(*points[numbers == n].T, color=c, **style) for n, c in enumerate(colors)]
    if len(classes) <= _MOST_IN_A_LEGEND:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        legend(ax, dots, map(drawable, classes), fontsize=8, handletextpad=0, **place)


def plot_templates(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each class's weights in a linear model of `Pixels`, as the picture that they look for.

    Grey is a weight of 0. The weights are traced back through any scaling, PCA and whitening.

    Parameters
    ----------
    model : a fitted pipeline from `Pixels` to a linear classifier
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels", "linear").fit([ramp, ramp.T], ["across", "down"])
    >>> len(plot_templates(model).images)
    2
    """
    check_is_fitted(model)
    steps = _structure.steps(model)
    if not isinstance(steps[0], Pixels) or isinstance(steps[-1], KNN) or len(steps) < 2:
        raise BovwError(
            'Templates need a linear model of pixels, such as make_model("pixels", "linear").'
        )
    pixels, *between, classifier = steps
    rows = trace(between, np.full(np.prod(pixels.image_shape_), MID_GREY, np.float32))
    count = len(classifier.classes_)
    columns = min(count, max(6, int(np.ceil((1.5 * count) ** 0.5))))
    lines = -(-count // columns)
    ax = axes_or_new(ax, 1.3 * columns, 1.55 * lines)
    for number, label in enumerate(classifier.classes_):
        weights = pull_back(class_form(classifier, number), between, rows).coefficients
        levels = MID_GREY * (1 + weights / (np.quantile(abs(weights), 0.99) or 1))
        template = levels.clip(0, 255).astype(np.uint8).reshape(pixels.image_shape_)
        x, y, name = number % columns, 1.2 * (number // columns), drawable(label, 14)
        show_tile(ax, load_picture(template).pixels, x, y, 0.92)
        ax.text(x, y - 0.52, name, ha="center", fontsize=9, **literal(name))
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(1.2 * lines - 0.7, -0.7))
    ax.set_axis_off()
    return ax
