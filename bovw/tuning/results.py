"""The outcomes of a search, in the form of `GridSearchCV.cv_results_`."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from bovw._errors import BovwError
from bovw.tuning.fold import Outcome


def report_failures(outcomes: list[Outcome], error_score: Any) -> None:
    """Warn if some fits failed, and raise if all did."""
    errors = Counter(outcome.error for outcome in outcomes if outcome.error)
    causes = " ".join(f"({count}×) {error}" for error, count in errors.items())
    if errors.total() == len(outcomes):
        raise BovwError(f"All the {len(outcomes)} fits failed: {causes}")
    if errors:
        message = f"{errors.total()} fits failed out of {len(outcomes)}, and score {error_score}:"
        warnings.warn(f"{message} {causes}", FitFailedWarning, stacklevel=4)


def tabulate(grid: list[dict], outcomes: list[Outcome], error_score: Any) -> dict[str, Any]:
    """One column for each time, parameter and score, with one row for each point of the grid."""
    outcomes = sorted(outcomes, key=lambda outcome: (outcome.candidate, outcome.fold))
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results |= _summary(name, np.reshape([getattr(o, name) for o in outcomes], (len(grid), -1)))
    for name in dict.fromkeys(name for point in grid for name in point):
        results[f"param_{name}"] = _parameter_column(grid, name)
    results["params"] = grid
    tests = (outcome.scores["test"] for outcome in outcomes)
    for metric in next((score for score in tests if isinstance(score, dict)), ["score"]):
        for part in outcomes[0].scores:
            scores = [_value(outcome.scores[part], metric, error_score) for outcome in outcomes]
            results |= _score_columns(part, metric, np.array(scores, float).reshape(len(grid), -1))
    return results


def _value(score: Any, metric: str, error_score: Any) -> float:
    if isinstance(score, dict):
        return score[metric]
    return error_score if score is None else score


def _summary(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _score_columns(part: str, metric: str, table: np.ndarray) -> dict[str, np.ndarray]:
    name = f"{part}_{metric}"
    columns = {f"split{fold}_{name}": column for fold, column in enumerate(table.T)}
    columns |= _summary(name, table)
    if part == "test":
        means = columns[f"mean_{name}"]
        losses = np.where(np.isnan(means), np.inf, -means)
        columns[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return columns


def _parameter_column(grid: list[dict], name: str) -> np.ma.MaskedArray:
    """The parameter's values, masked for the candidates that do not set it."""
    values = {row: point[name] for row, point in enumerate(grid) if name in point}
    numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(grid), dtype)
    for row, value in values.items():
        column[row] = value
    return column
