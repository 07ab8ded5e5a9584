"""What the classifiers share: checked input, calibration, and answers from one table of scores."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw._groups import join_groups, learn_groups
from bovw._saved import Saved, check_shape
from bovw.classifiers.calibration import (
    cautious_temperature,
    common_length,
    empty_probabilities,
    fit_temperature,
    flatten,
    trust_by_length,
)
from bovw.classifiers.folds import Grouping, effective_count, sample_shares
from bovw.classifiers.held_out import HeldOut
from bovw.classifiers.operating_point import OperatingPoint, check_targets, choose_operating_point
from bovw.classifiers.rows import Rows, is_empty
from bovw.datasets.labels import check_labels, match_labels

_ROWS = {"accept_sparse": "csr", "dtype": [np.float32, np.float64]}
_CAUTIOUS_ROWS = 2000

# What every classifier saves. The optional ones are absent where they do not apply.
LEARNED = ("classes_", "temperature_", "n_features_in_")
OPTIONAL = ("held_out_", "operating_point_", "empty_proba_", "row_length_", "fingerprints_")


class MatchingScoreMixin(ClassifierMixin):
    """scikit-learn's `score`, with the labels matched to the classes as `bovw.evaluate` does."""

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None) -> float:
        """The share of `X` that is given its label in `y`, however the accents are composed."""
        check_is_fitted(self)
        labels = match_labels(column_or_1d(np.asarray(y, dtype=object)), self.classes_.tolist())
        answers = self.predict(X).tolist()
        check_consistent_length(answers, labels, sample_weight)
        right = [answer == label for answer, label in zip(answers, labels, strict=True)]
        return float(np.average(right, weights=sample_weight))


class Classifier(MatchingScoreMixin, BaseEstimator):
    """Derives every answer from `_class_scores`, so that labels and probabilities agree."""

    __metadata_request__fit: ClassVar = {"groups": True}

    saved: ClassVar[Saved]
    calibrate: bool
    target_recall: Mapping[Any, float] | None
    max_error: float | None
    operating_point_: OperatingPoint

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row: the most probable one, unless `target_recall` says otherwise."""
        return self.decide(self.predict_proba(X))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """The natural logarithm of `predict_proba`, exact where that rounds to 0."""
        rows = self._query_rows(X)
        trust = trust_by_length(rows, getattr(self, "row_length_", None))
        logits = self._class_scores(rows) / self.temperature_
        if hasattr(self, "empty_proba_"):
            with np.errstate(divide="ignore"):
                logits[is_empty(rows)] = np.log(self.empty_proba_)
        return flatten(log_softmax(logits, axis=1), trust)

    def decide(self, probabilities: ArrayLike) -> np.ndarray:
        """The labels that `predict` gives for these results of `predict_proba`."""
        check_is_fitted(self)
        if hasattr(self, "operating_point_"):
            return self.classes_[self.operating_point_.decide(np.asarray(probabilities))]
        return self.classes_[np.argmax(probabilities, axis=1)]

    def unsure(self, probabilities: ArrayLike) -> np.ndarray:
        """Which results of `predict_proba` to set aside, so that the rest meet `max_error`."""
        check_is_fitted(self)
        if hasattr(self, "operating_point_"):
            return self.operating_point_.unsure(np.asarray(probabilities))
        return np.zeros(np.shape(probabilities)[0], bool)

    def check_saved(self) -> None:
        """Raise ValueError unless the learned arrays fit together."""
        classes = (len(self.classes_),)
        check_shape(self, classes, "classes_")
        if hasattr(self, "fingerprints_"):
            check_shape(self.fingerprints_, (self.n_features_in_,), "factors")
        if hasattr(self, "empty_proba_"):
            check_shape(self, classes, "empty_proba_")
        if hasattr(self, "operating_point_"):
            check_shape(self.operating_point_, classes, "offsets")

    def _class_scores(self, rows: Rows) -> np.ndarray:
        """Log probabilities before the temperature, up to a constant for each row."""
        raise NotImplementedError

    @property
    def _calibrates(self) -> bool:
        return self.calibrate or self._has_target

    @property
    def _has_target(self) -> bool:
        return bool(self.target_recall) or self.max_error is not None

    def _training_rows(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Rows, np.ndarray]:
        """Begin a fit: set `classes_`, and return the rows with the number of each one's class."""
        check_choice("calibrate", self.calibrate, [False, True])
        rows, y = validate_data(self, X, check_labels(y), **_ROWS)
        check_classification_targets(np.tile(y, 2))  # or one-image classes pass for regression
        if groups is not None and np.shape(groups) != (rows.shape[0],):
            raise BovwError(
                f"groups needs one value for each of the {rows.shape[0]} rows, "
                f"but has shape {np.shape(groups)}."
            )
        classes, labels = np.unique(y, return_inverse=True)
        check_targets(self.target_recall, self.max_error, classes)
        for name in self.saved.optional:
            if hasattr(self, name):
                delattr(self, name)
        self.classes_, self.temperature_ = classes, 1.0
        return rows, labels

    def _group_rows(
        self,
        rows: Rows,
        labels: np.ndarray,
        stated: ArrayLike | None,
        weights: np.ndarray | float = 1.0,
    ) -> Grouping:
        """Put repeat shots together, and the rows of each `stated` group."""
        found, fingerprints = learn_groups(rows, labels=labels)
        if fingerprints and self._calibrates:
            self.fingerprints_ = fingerprints
        in_use = ~is_empty(rows) & (weights > 0)
        grouping = Grouping.of(join_groups(found, stated), labels, in_use, _sort_keys(rows))
        return replace(grouping, n_objects=int(found.max()) + 1)

    def _query_rows(self, X: ArrayLike) -> Rows:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ROWS)

    def _calibrate(
        self,
        rows: Rows,
        grouping: Grouping,
        weights: np.ndarray,
        held: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        """Learn the confidence and the decision from the held-out `scores` of the rows `held`."""
        groups, labels = grouping.groups, grouping.labels
        if len(held):
            shares = sample_shares(labels, weights, held)
            count = effective_count(groups[held], shares)
            self.temperature_ = fit_temperature(scores, labels[held], count, shares)
        else:
            self.temperature_ = cautious_temperature(self._class_scores(rows[:_CAUTIOUS_ROWS]))
        self.empty_proba_ = empty_probabilities(labels, is_empty(rows), weights)
        if length := common_length(rows):
            self.row_length_ = length
        probabilities = softmax(scores / self.temperature_, axis=1).astype(np.float32)
        scored = np.isin(np.arange(len(labels)), held)
        self.held_out_ = HeldOut(groups, labels, scored, probabilities, scores.argmax(axis=1))
        if self._has_target:
            self.operating_point_, self.held_out_ = choose_operating_point(
                self.held_out_, self.classes_.tolist(), self.target_recall, self.max_error
            )
            for caveat in self.operating_point_.caveats:
                warnings.warn(caveat, stacklevel=3)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _sort_keys(rows: Rows) -> np.ndarray:
    """An arbitrary number for each row that depends on its values, and not on its position."""
    columns = rows[:, :: rows.shape[1] // 256 + 1]
    return columns @ np.cos(np.arange(columns.shape[1]))
