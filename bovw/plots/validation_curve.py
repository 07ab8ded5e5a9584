"""A search's score against one parameter."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from bovw._errors import BovwError
from bovw.plots.text import legend


def plot_validation_curve(
    search: Any,
    parameter: str,
    *,
    by: str | None = None,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean validation score, a band of one standard deviation, and a dot for each fold.

    Along a line, the other parameters keep the values of that line's best candidate.

    Parameters
    ----------
    search : a fitted `PipelineSearchCV` or `GridSearchCV`, or its `cv_results_`
    parameter : str
        Its name in the grid, or the end of it: "n_neighbors" for "classify__n_neighbors".
    by : str or None
        Draw one line for each value of this parameter.
    metric : str or None
        Which of several metrics. None means the one that `refit` names.
    ax : Axes or None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from bovw import KNN
    >>> search = GridSearchCV(KNN(), {"n_neighbors": [1, 2]}, cv=2)
    >>> search = search.fit([[9, 1], [8, 2], [1, 9], [2, 8]], list("aabb"))
    >>> plot_validation_curve(search, "n_neighbors").get_xlabel()
    'n_neighbors'
    """
    results = getattr(search, "cv_results_", search)
    if not isinstance(results, dict):
        raise BovwError("Expected a fitted search, or its cv_results_. Call fit first.")
    points, scores = results["params"], _fold_scores(results, metric := _metric(search, metric))
    parameter, by = _full_name(points, parameter), by and _full_name(points, by)
    lines = _lines(points, scores.mean(axis=1), parameter, by)
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    places = _set_x_axis(ax, [points[row][parameter] for rows in lines.values() for row in rows])
    handles = []
    for rows in lines.values():
        x = np.array([places[repr(points[row][parameter])] for row in rows])
        handles.append(_draw(ax, np.sort(x), scores[rows][np.argsort(x)]))
    ax.set_xlabel(_short(parameter))
    ax.set_ylabel(f"validation {_score_name(search, metric).replace('_', ' ')}", parse_math=False)
    ax.grid(alpha=0.25)
    if by:
        legend(ax, handles, lines, title=_short(by))
    return ax


def _metric(search: Any, metric: str | None) -> str:
    return metric or (str(search.refit) if getattr(search, "multimetric_", False) else "score")


def _score_name(search: Any, metric: str) -> str:
    scoring = getattr(search, "scoring", None)
    return scoring if isinstance(scoring, str) else metric


def _fold_scores(results: dict[str, Any], metric: str) -> np.ndarray:
    """Shape (n_candidates, n_folds)."""
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if metric not in metrics:
        raise BovwError(f"Pass one of this search's metrics as metric=: {', '.join(metrics)}.")
    n_folds = sum(f"split{fold}_test_{metric}" in results for fold in range(len(results)))
    return np.column_stack([results[f"split{fold}_test_{metric}"] for fold in range(n_folds)])


def _full_name(points: list[dict], name: str) -> str:
    names = sorted({key for point in points for key in point})
    found = [name] if name in names else [key for key in names if key.endswith(f"__{name}")]
    if len(found) != 1:
        raise BovwError(f"{name!r} must name one of the grid's parameters: {', '.join(names)}.")
    return found[0]


def _short(name: str) -> str:
    return name.rpartition("__")[2]


def _lines(
    points: list[dict], means: np.ndarray, parameter: str, by: str | None
) -> dict[str, list[int]]:
    """The candidates on each line, under the line's name."""
    curves: dict[str, dict[str, list[int]]] = {}
    for row, point in enumerate(points):
        if parameter in point and (by is None or by in point) and np.isfinite(means[row]):
            others = repr([(key, point[key]) for key in sorted(point) if key != parameter])
            curves.setdefault(str(point[by]) if by else "", {}).setdefault(others, []).append(row)
    if not curves:
        raise BovwError(f"No candidate with {' and '.join(filter(None, [parameter, by]))} scored.")
    return {
        name: max(rivals.values(), key=lambda rows: means[rows].max())
        for name, rivals in curves.items()
    }


def _set_x_axis(ax: Axes, values: list[Any]) -> dict[str, float]:
    """Put a tick at each value, and return its place under its `repr`."""
    distinct = {repr(value): value for value in values}
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        places, labels = list(distinct.values()), [f"{value:g}" for value in distinct.values()]
        if min(places) > 0 and max(places) >= 10 * min(places) and np.ptp(np.diff(sorted(places))):
            ax.set_xscale("log")
            ax.xaxis.set_minor_locator(NullLocator())
    else:
        places, labels = list(range(len(distinct))), list(map(str, distinct.values()))
    every = -(-len(places) // 15)
    ax.set_xticks(places[::every], labels[::every], parse_math=False)
    return dict(zip(distinct, places, strict=True))


def _draw(ax: Axes, x: np.ndarray, scores: np.ndarray) -> Any:
    mean, spread = scores.mean(axis=1), scores.std(axis=1)
    (line,) = ax.plot(x, mean, marker="o", markersize=4)
    style: dict[str, Any] = {"color": line.get_color(), "linewidth": 0}
    ax.fill_between(x, mean - spread, mean + spread, alpha=0.12, **style)
    ax.scatter(x.repeat(scores.shape[1]), scores.ravel(), s=9, alpha=0.45, **style)
    return line
