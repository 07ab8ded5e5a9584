"""The linear classifier, f = Wx + b."""

from dataclasses import replace
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw._runtime.threads import serial_libraries
from bovw.classifiers.base import Classifier
from bovw.classifiers.calibration import SAMPLE_ROWS, cautious_temperature, fit_temperature
from bovw.classifiers.gram import gram_matrix
from bovw.classifiers.holdout import Holdout
from bovw.classifiers.ridge import Problem, Solution, centred_combine, solve_gram, solve_primal
from bovw.classifiers.ridge_iterative import solve_iterative
from bovw.classifiers.rows import Rows, combine, is_empty, project

_EXACT_LIMIT = 4000  # the side of the largest matrix that is factorised
_TALL = 8  # rows a column, from which the primal form's held-out hinge scores are close enough


class LinearClassifier(Classifier):
    """Score each class by f = Wx + b, fitted to targets of +1 and -1.

    Parameters
    ----------
    alpha : "auto" or float
        The penalty on |W|^2. "auto" takes the one with the least leave-one-out error.
    loss : {"squared_hinge", "squared"}
        A linear support vector machine, or ridge regression.
    class_weight : "balanced", None or dict
        "balanced" makes every class count the same, however few its rows.
    calibrate : bool
        Divide the scores by a temperature fitted on leave-one-out scores before the softmax.
        It changes no label.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : array of shape (n_classes,), or (1,) for two classes
    alpha_ : float
    empty_proba_ : array of shape (n_classes,)
        The answer for an all-zero row: the class priors, updated by any such training rows.
    temperature_ : float
        1 without calibration.
    n_features_in_ : int

    Examples
    --------
    >>> LinearClassifier().fit([[5, 0], [0, 5]], ["sea", "town"]).predict([[3, 1]]).tolist()
    ['sea']
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        loss: str = "squared_hinge",
        class_weight: str | dict | None = "balanced",
        calibrate: bool = False,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.class_weight = class_weight
        self.calibrate = calibrate

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn W and b. Rows of one of the `groups` are held out together."""
        check_choice("loss", self.loss, ["squared_hinge", "squared"])
        alpha, hinge = self._fixed_alpha(), self.loss == "squared_hinge"
        rows, labels = self._training_rows(X, y, groups)
        holdout = Holdout.plan(rows, labels, groups)
        problem = Problem(labels, len(self.classes_), self._row_weights(labels), holdout, hinge)
        with serial_libraries:
            solution = _solve(rows, problem, alpha)
        if self.class_weight == "balanced":
            solution = _level(solution, problem)
        scored = slice(1, 2) if problem.classes == 2 else slice(None)
        self.coef_ = np.ascontiguousarray(solution.coef.T[scored], rows.dtype)
        self.intercept_ = solution.intercept[scored]
        self.alpha_ = solution.alpha
        self.empty_proba_ = _empty_proba(labels, is_empty(rows))
        self.temperature_ = self._temperature(rows, problem, solution) if self.calibrate else 1.0
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Wx + b, of shape (n_rows, n_classes); for two classes, the second one's score alone."""
        scores = self._scores(self._query_rows(X))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def _scores(self, rows: Rows) -> np.ndarray:
        scores = project(rows, self.coef_) + self.intercept_
        return np.hstack([-scores, scores]) if len(self.classes_) == 2 else scores

    def _logits(self, rows: Rows) -> np.ndarray:
        logits = self._scores(rows) / self.temperature_
        logits[is_empty(rows)] = np.log(self.empty_proba_)
        return logits

    def _fixed_alpha(self) -> float | None:
        if isinstance(self.alpha, Real) and 0 < float(self.alpha) < np.inf:
            return float(self.alpha)
        if self.alpha != "auto":
            raise BovwError(f'alpha must be "auto" or a number above 0, not {self.alpha!r}.')
        return None

    def _row_weights(self, labels: np.ndarray) -> np.ndarray:
        y = self.classes_[labels]
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if not (weights > 0).all():
            raise BovwError(f"class_weight needs weights above 0, not {self.class_weight!r}.")
        return weights[labels]

    def _temperature(self, rows: Rows, problem: Problem, solution: Solution) -> float:
        held = solution.held
        if not len(held):
            return cautious_temperature(self._scores(rows[:SAMPLE_ROWS]))
        images = problem.holdout.count_groups(held)
        return fit_temperature(solution.held_scores, problem.labels[held], images)


def _solve(rows: Rows, problem: Problem, alpha: float | None) -> Solution:
    """Fit by the cheapest route: scores = rows @ coef + intercept."""
    mean = combine(problem.weights[:, None] / problem.weights.sum(), rows)[0]
    count, width = rows.shape
    if width <= _EXACT_LIMIT and count > width * (_TALL if problem.hinge else 1):
        solution = solve_primal(rows, mean, problem, alpha)
    elif count <= _EXACT_LIMIT:
        solution = solve_gram(gram_matrix(rows, mean), problem, alpha)
        solution = replace(solution, coef=centred_combine(solution.coef, rows, mean).T)
    else:
        solution = solve_iterative(rows, mean, problem, alpha)
    return replace(solution, intercept=solution.intercept - mean @ solution.coef)


def _level(solution: Solution, problem: Problem) -> Solution:
    """Shift the intercepts until no class is under-scored on held-out rows.

    Wide rows are fitted almost exactly whatever their weights, so weights alone leave the small
    classes with low scores on new images.
    """
    held = solution.held
    if not len(held):
        return solution
    shift = np.average(solution.residuals(problem), axis=0, weights=problem.weights[held])
    return replace(
        solution, intercept=solution.intercept + shift, held_scores=solution.held_scores + shift
    )


def _empty_proba(labels: np.ndarray, empty: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels, empty) + np.bincount(labels) / len(labels)
    return counts / counts.sum()
