"""Multinomial naive Bayes with calibrated posteriors."""

from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, validate_data

from bovw._errors import BovwError
from bovw.classifiers.base import Classifier
from bovw.classifiers.calibration import SAMPLE_ROWS, cautious_temperature, fit_temperature
from bovw.classifiers.holdout import Holdout
from bovw.classifiers.rows import Rows, check_counts, combine, dense, is_empty, project

_ADVICE = "Use LinearClassifier for signed rows, such as VLAD and Fisher vectors."
_UNEQUAL = 2  # the ratio of class sizes from which calibration also evens out the classes
_ROUNDS = 100


class NaiveBayes(Classifier, MultinomialNB):
    """scikit-learn's `MultinomialNB`, with optional calibration.

    log P(c | x) = log P(c) + sum_w x_w log P(w | c) + constant, where P(w | c) is proportional
    to `alpha` plus the total of word w in class c.

    Parameters
    ----------
    alpha : float
        The count added to every word of every class.
    calibrate : bool
        Divide the log posteriors by a temperature fitted on leave-one-out scores. Without it,
        posteriors over thousands of words are nearly all 0 or 1. Labels change only where one
        class is at least twice the size of another: `class_log_prior_` is then shifted until no
        class is under-scored on held-out rows, unless `class_prior` or `fit_prior=False` sets it.
    force_alpha, fit_prior, class_prior
        As in `MultinomialNB`.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    feature_count_, feature_log_prob_ : arrays of shape (n_classes, n_features)
    temperature_ : float
        1 without calibration.
    n_features_in_ : int

    Examples
    --------
    >>> NaiveBayes().fit([[5, 0], [0, 5]], ["sea", "town"]).predict([[3, 1]]).tolist()
    ['sea']
    """

    class_log_prior_: np.ndarray

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        calibrate: bool = False,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.calibrate = calibrate

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Count the words of each class. Rows of one of the `groups` are held out together."""
        rows, labels = self._training_rows(X, y, groups)
        check_counts(rows, "NaiveBayes", _ADVICE)
        weights = _row_weights(sample_weight, len(labels))
        shares = np.eye(len(self.classes_))[labels] * weights[:, None]
        sizes = shares.sum(axis=0)
        # Each class as one weighted row gives the same model, without a float64 copy of X.
        means = combine(shares, rows) / np.where(sizes > 0, sizes, 1)[:, None]
        super().fit(means, np.arange(len(sizes)), sample_weight=sizes)
        self.classes_ = np.unique(np.asarray(y))
        validate_data(self, X, skip_check_array=True)  # the names of the columns
        self.temperature_ = 1.0
        if self.calibrate:
            self.temperature_ = self._calibrate(rows, labels, weights, groups)
        return self

    @available_if(lambda self: not self.calibrate)
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to an uncalibrated model: calibration needs all the rows at once."""
        super().partial_fit(X, y, classes, sample_weight)
        self.temperature_ = 1.0
        return self

    def _logits(self, rows: Rows) -> np.ndarray:
        check_counts(rows, "NaiveBayes", _ADVICE)
        logits = self._joint(rows) / self.temperature_
        logits[is_empty(rows)] = self._empty_logits()
        return logits

    def _empty_logits(self) -> np.ndarray:
        """The priors without the shift, which corrects word scores that an empty row lacks."""
        with np.errstate(divide="ignore"):
            return np.log(self.class_count_) if self._learns_prior() else self.class_log_prior_

    def _learns_prior(self) -> bool:
        return self.fit_prior and self.class_prior is None

    def _joint(self, rows: Rows) -> np.ndarray:
        return project(rows, self.feature_log_prob_) + self.class_log_prior_

    def _calibrate(
        self, rows: Rows, labels: np.ndarray, weights: np.ndarray, groups: ArrayLike | None
    ) -> float:
        """Shift the priors of unequal classes, and return the temperature."""
        if not (used := weights > 0).all():
            rows, labels, weights = rows[used], labels[used], weights[used]
            groups = None if groups is None else np.asarray(groups)[used]
        holdout = Holdout.plan(rows, labels, groups)
        scores = self._joint(rows)
        sample = holdout.sample(SAMPLE_ROWS)
        if not len(sample):
            return cautious_temperature(scores)
        smoothed = self.feature_count_ + np.maximum(self.alpha, 1e-10)
        totals = smoothed.sum(axis=1)
        for group in chain.from_iterable(holdout.batches(sample)):
            held = dense(rows[group])
            words = np.flatnonzero(held.any(axis=0))
            held = held[:, words]
            for label in set(labels[group]):
                removed = (weights[group] * (labels[group] == label)) @ held
                left = np.maximum(smoothed[label, words] - removed, 1e-10)
                total = max(totals[label] - removed.sum(), 1e-10)
                scores[group, label] = held @ np.log(left / total) + self.class_log_prior_[label]
        scores, labels, weights = scores[sample], labels[sample], weights[sample]
        sizes = self.class_count_[self.class_count_ > 0]
        if self._learns_prior() and sizes.max() >= _UNEQUAL * sizes.min():
            shifts = _even_shifts(scores, labels, weights)
            self.class_log_prior_ = log_softmax(self.class_log_prior_ + shifts)
            scores += shifts
        return fit_temperature(scores, labels, holdout.count_groups(sample), weights)


def _even_shifts(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What to add to held-out `scores`, so that equal classes would get equal shares of them.

    A small class has seen few of its own words, so a large one explains its new images better,
    by far more than the prior. Classes with nothing held out follow the smallest of the others.
    """
    known, labels = np.unique(labels, return_inverse=True)
    sizes = np.bincount(labels, weights)
    shares = weights / sizes[labels]
    own = scores[:, known] - scores[:, known].mean(axis=1, keepdims=True)
    shifts = -np.average(own, axis=0, weights=shares)
    softness = np.sqrt(np.average(((own + shifts) ** 2).mean(axis=1), weights=shares)) / 2 + 1e-6
    for _ in range(_ROUNDS):
        claims = log_softmax((own + shifts) / softness, axis=1) + np.log(shares)[:, None]
        shifts -= softness * logsumexp(claims, axis=0)
    everyone = np.full(scores.shape[1], shifts[sizes.argmin()])
    everyone[known] = shifts
    return everyone


def _row_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise BovwError(f"sample_weight needs one value for each of the {rows} rows.")
    return weights
