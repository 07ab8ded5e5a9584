"""A score as `coefficients @ row + bias`, carried back through the steps of a pipeline."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler

from bovw._errors import BovwError
from bovw.classifiers.rows import dense
from bovw.encoding import TfIdf


class LinearForm(NamedTuple):
    coefficients: np.ndarray
    bias: float = 0.0

    def minus(self, other: "LinearForm") -> "LinearForm":
        return LinearForm(self.coefficients - other.coefficients, self.bias - other.bias)


def trace(steps: Sequence[Any], row: np.ndarray) -> list[np.ndarray]:
    """`row`, and what each of `steps` in turn makes of it."""
    rows = [row]
    for step in steps:
        given = rows[-1][None].copy()  # a step may work in place
        rows.append(np.asarray(dense(without_column_names(step).transform(given)))[0])
    return rows


def without_column_names(step: Any) -> Any:
    """A shallow copy of `step` that takes plain arrays, even if it was fitted on a data frame."""
    step = copy(step)
    vars(step).pop("feature_names_in_", None)
    return step


def class_form(classifier: Any, column: int) -> LinearForm:
    """The score of one class. That of naive Bayes is measured from the mean of all classes.

    Otherwise every word would count against every class, as a logarithm of a probability does.
    """
    if isinstance(classifier, MultinomialNB):
        words, priors = classifier.feature_log_prob_, classifier.class_log_prior_
        return LinearForm(words[column] - words.mean(axis=0), priors[column] - priors.mean())
    binary = len(classifier.classes_) == 2
    scores_pairs = hasattr(classifier, "decision_function_shape") and not binary
    if scores_pairs or not hasattr(classifier, "coef_"):
        raise BovwError(
            f"The scores of this {type(classifier).__name__} are not sums over words, so they "
            "cannot be split. Use KNN, NaiveBayes or a linear model, such as LinearClassifier."
        )
    weights = np.atleast_2d(dense(classifier.coef_))
    biases = np.broadcast_to(classifier.intercept_, len(weights))
    sign, row = (2 * column - 1, 0) if binary else (1, column)
    return LinearForm(sign * weights[row].astype(float), sign * float(biases[row]))


def pull_back(form: LinearForm, steps: Sequence[Any], rows: Sequence[np.ndarray]) -> LinearForm:
    """The same score, as a form on `rows[0]` in place of `rows[-1]`. `rows` come from `trace`."""
    coefficients, bias = form
    for step, before, after in reversed(list(zip(steps, rows, rows[1:], strict=False))):
        if isinstance(step, TfIdf | Normalizer | MaxAbsScaler):
            # Zeros stay zeros, so for this one image the step is a gain on each column.
            coefficients = coefficients * ratio(after, before)
        else:
            earlier = _through_matrix(step, coefficients)
            bias += coefficients @ trace([step], np.zeros_like(before))[1]
            coefficients = earlier
    return LinearForm(coefficients, float(bias))


def ratio(values: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """values / bases, and 0 where a base is 0."""
    return np.divide(values, bases, out=np.zeros(len(bases)), where=bases != 0, dtype=float)


def _through_matrix(step: Any, coefficients: np.ndarray) -> np.ndarray:
    if isinstance(step, StandardScaler):
        return coefficients / step.scale_ if step.with_std else coefficients
    if isinstance(step, PCA | TruncatedSVD):
        if getattr(step, "whiten", False):
            spread = np.sqrt(step.explained_variance_)
            coefficients = coefficients / spread.clip(np.finfo(spread.dtype).eps)
        return coefficients @ step.components_
    raise BovwError(
        f"Evidence cannot be traced back through a {type(step).__name__}. The steps before the "
        "classifier may be TfIdf, Normalizer, StandardScaler, MaxAbsScaler, PCA or TruncatedSVD."
    )
