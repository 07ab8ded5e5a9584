"""The linear classifier, f = Wx + b."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw._runtime.threads import serial_libraries
from bovw._saved import Saved, check_shape
from bovw.classifiers.base import LEARNED, OPTIONAL, Classifier
from bovw.classifiers.folds import CHEAP_PRODUCTS
from bovw.classifiers.gram import gram_matrix
from bovw.classifiers.linear.iterative import solve_iterative
from bovw.classifiers.linear.problem import Problem, Solution
from bovw.classifiers.linear.ridge import VERY_TALL, solve_gram, solve_primal
from bovw.classifiers.rows import Rows, centred_combine, combine, is_empty, project
from bovw.classifiers.weights import check_weights, weigh_classes

_EXACT_LIMIT = 4000  # the side of the largest matrix that is factorised
_LEAST_WEIGHT = 1e-12  # of the largest; it stands in for 0, since the solvers divide by weights


class LinearClassifier(Classifier):
    """Score each class by f = Wx + b, fitted to targets of +1 and -1.

    Parameters
    ----------
    alpha : "auto" or float
        The penalty on |W|^2. "auto" takes the one with the least error on held-out groups.
    loss : {"squared_hinge", "squared"}
        A linear support vector machine, or ridge regression.
    class_weight : "balanced", None or dict
        "balanced" makes every class count the same, however few its rows.
    calibrate : bool
        Divide the scores by a temperature fitted on held-out scores before the softmax.
        It changes no label.
    target_recall : dict or None
        For example {"defect": 0.98}: `predict` catches this share of the class on new objects.
    max_error : float or None
        `unsure` marks enough answers for the others to be wrong at most this often. Either
        target turns calibration on.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : array of shape (n_classes,), or (1,) for two classes
    alpha_ : float
    empty_proba_ : array of shape (n_classes,)
        The answer for an all-zero row: even odds with calibration and otherwise the class
        priors, updated by any such training rows.
    temperature_ : float
        1 without calibration.
    held_out_ : HeldOut
        With calibration: the answers for the training rows, each from a model without its group.
    fingerprints_ : Fingerprints
        With calibration: a sketch of each training row, by which `evaluate` knows repeat shots.
    operating_point_ : OperatingPoint
        With a target: the decision that meets it, and its price.
    n_features_in_ : int

    References
    ----------
    Rifkin and Lippert, "Notes on regularized least squares", 2007.

    Examples
    --------
    >>> LinearClassifier().fit([[5, 0], [0, 5]], ["sea", "town"]).predict([[3, 1]]).tolist()
    ['sea']
    """

    saved = Saved((*LEARNED, "coef_", "intercept_", "alpha_"), OPTIONAL)

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        loss: str = "squared_hinge",
        class_weight: str | dict | None = "balanced",
        calibrate: bool = False,
        target_recall: Mapping[Any, float] | None = None,
        max_error: float | None = None,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.target_recall = target_recall
        self.max_error = max_error

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn W and b.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,) or None
            A row of weight 2 counts as two rows.
        groups : array of shape (n_rows,) or None
            Rows of one group are held out together, as repeat shots always are.
        """
        check_choice("loss", self.loss, ["squared_hinge", "squared"])
        alpha, hinge = self._fixed_alpha(), self.loss == "squared_hinge"
        rows, labels = self._training_rows(X, y, groups)
        given = check_weights(sample_weight, len(labels))
        weights, grouping = (
            weigh_classes(self.class_weight, self.classes_, labels, given),
            self._group_rows(rows, labels, groups, given),
        )
        positive = np.maximum(weights, _LEAST_WEIGHT * weights.max())
        problem = Problem(grouping, len(self.classes_), positive, hinge)
        with serial_libraries:
            solution = _solve(rows, problem, alpha)
        # Wide rows are fitted almost exactly whatever their weights, so weights alone leave the
        # small classes with low scores on new images.
        level = solution.level(problem)
        shift = level if self.class_weight == "balanced" else 0.0
        kept = slice(1, 2) if problem.classes == 2 else slice(None)
        self.coef_ = np.ascontiguousarray(solution.coef.T[kept], rows.dtype)
        self.intercept_ = (solution.intercept + shift)[kept]
        self.alpha_ = alpha or solution.alpha
        self.empty_proba_ = _updated_priors(labels, is_empty(rows), given)
        if self._calibrates:
            shifts = solution.levels_without_own_group(problem) - level + shift
            self._calibrate(rows, grouping, weights, solution.held, solution.held_scores + shifts)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Wx + b, of shape (n_rows, n_classes); for two classes, the second one's score alone."""
        scores = self._class_scores(self._query_rows(X))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def _class_scores(self, rows: Rows) -> np.ndarray:
        scores = project(rows, self.coef_) + self.intercept_
        return np.hstack([-scores, scores]) if len(self.classes_) == 2 else scores

    def _fixed_alpha(self) -> float | None:
        if isinstance(self.alpha, Real) and 0 < float(self.alpha) < np.inf:
            return float(self.alpha)
        if self.alpha != "auto":
            raise BovwError(f'alpha must be "auto" or a number above 0, not {self.alpha!r}.')
        return None

    def check_saved(self) -> None:
        """Raise ValueError unless the learned arrays fit together."""
        super().check_saved()
        scores = 1 if len(self.classes_) == 2 else len(self.classes_)
        check_shape(self, (scores,), "intercept_")
        check_shape(self, (scores, self.n_features_in_), "coef_")


def _solve(rows: Rows, problem: Problem, alpha: float | None) -> Solution:
    """Fit by the cheapest route: scores = rows @ coef + intercept."""
    mean = combine(problem.weights[:, None] / problem.weights.sum(), rows)[0]
    if _suits_primal(rows, problem):
        solution = solve_primal(rows, mean, problem, alpha)
    elif rows.shape[0] <= _EXACT_LIMIT:
        solution = solve_gram(gram_matrix(rows, mean), problem, alpha)
        solution = replace(solution, coef=centred_combine(solution.coef, rows, mean).T)
    else:
        solution = solve_iterative(rows, mean, problem, alpha)
    return replace(solution, intercept=solution.intercept - mean @ solution.coef)


def _suits_primal(rows: Rows, problem: Problem) -> bool:
    (count, width), sizes = rows.shape, np.bincount(problem.grouping.groups)
    # Holding out a group in closed form takes a square matrix of its size.
    if count <= width or max(width, sizes.max()) > _EXACT_LIMIT:
        return False
    # The hinge's held-out scores take a scatter matrix for each class.
    cheap = problem.classes * count * width**2 <= CHEAP_PRODUCTS and count > 2 * width
    return not problem.hinge or cheap or len(sizes) > VERY_TALL * width


def _updated_priors(labels: np.ndarray, empty: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels, empty * weights) + np.bincount(labels, weights) / weights.sum()
    return counts / counts.sum()
