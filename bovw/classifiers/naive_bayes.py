"""Multinomial naive Bayes with calibrated posteriors."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils.metaestimators import available_if

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw._saved import Saved, check_shape
from bovw.classifiers.base import LEARNED, OPTIONAL, Classifier
from bovw.classifiers.folds import Grouping
from bovw.classifiers.rows import Rows, check_counts, class_sums, project
from bovw.classifiers.weights import balanced, check_weights

_ADVICE = "Use LinearClassifier for signed rows, such as VLAD and Fisher vectors."
_UNEQUAL = 2  # the ratio of class sizes from which calibration also evens out the classes
_ROUNDS = 100
_LEAST_ALPHA, _MOST_ALPHA = 1e-100, 1e100  # keep the logarithms finite, and change no answer


class NaiveBayes(Classifier, MultinomialNB):
    """Multinomial naive Bayes: scikit-learn's `MultinomialNB`, with optional calibration.

    log P(c | x) = log P(c) + sum_w x_w log P(w | c) + constant, where P(w | c) is proportional
    to `alpha` plus the total of word w in class c.

    Parameters
    ----------
    alpha : float
        The count added to every word of every class.
    calibrate : bool
        Divide the log posteriors by a temperature fitted on held-out scores. Without it,
        posteriors over thousands of words are nearly all 0 or 1. Labels change only where one
        class is at least twice the size of another: `class_log_prior_` is then shifted until no
        class is under-scored on held-out rows, unless `class_prior` or `fit_prior=False` sets it.
    target_recall : dict or None
        For example {"defect": 0.98}: `predict` catches this share of the class on new objects.
    max_error : float or None
        `unsure` marks enough answers for the others to be wrong at most this often. Either
        target turns calibration on.
    force_alpha, fit_prior, class_prior
        As in `MultinomialNB`.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    feature_count_, feature_log_prob_ : arrays of shape (n_classes, n_features)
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
    Csurka, Dance, Fan, Willamowski and Bray, "Visual categorization with bags of keypoints", 2004.

    Examples
    --------
    >>> NaiveBayes().fit([[5, 0], [0, 5]], ["sea", "town"]).predict([[3, 1]]).tolist()
    ['sea']
    """

    saved = Saved(
        (*LEARNED, "class_count_", "class_log_prior_", "feature_count_", "feature_log_prob_"),
        OPTIONAL,
    )

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        calibrate: bool = False,
        target_recall: Mapping[Any, float] | None = None,
        max_error: float | None = None,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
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
        """Count the words of each class.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,) or None
            A row of weight 2 counts as two rows.
        groups : array of shape (n_rows,) or None
            Rows of one group are held out together, as repeat shots always are.
        """
        check_choice("fit_prior", self.fit_prior, [False, True])
        check_choice("force_alpha", self.force_alpha, [False, True])
        rows, labels = self._training_rows(X, y, groups)
        check_counts(rows, "NaiveBayes", _ADVICE)
        weights = check_weights(sample_weight, len(labels))
        self.class_count_ = np.bincount(labels, weights)
        self.feature_count_ = class_sums(rows, labels, weights, len(self.classes_))
        self.feature_log_prob_ = self._word_log_probabilities(self.feature_count_)
        self.class_log_prior_ = self._log_priors()
        if self._calibrates:
            self._learn_from_held_out(
                rows, self._group_rows(rows, labels, groups, weights), weights
            )
        return self

    def _word_log_probabilities(self, counts: np.ndarray) -> np.ndarray:
        """log P(w | c), from the count of each word in each class."""
        smoothed = counts + self._smoothing()
        return np.log(smoothed / smoothed.sum(axis=1, keepdims=True))

    def _log_priors(self) -> np.ndarray:
        """log P(c)."""
        if self.class_prior is None:
            sizes = self.class_count_ if self.fit_prior else np.ones(len(self.classes_))
            priors = sizes / sizes.sum()
        else:
            priors = np.asarray(self.class_prior, float)
            if priors.shape != self.classes_.shape or not (priors.min() >= 0 and priors.any()):
                raise BovwError(
                    f"class_prior needs a probability for each of the {len(self.classes_)} classes."
                )
        with np.errstate(divide="ignore"):
            return np.log(priors)

    def _class_scores(self, rows: Rows) -> np.ndarray:
        """log P(c) + sum_w x_w log P(w | c)."""
        check_counts(rows, "NaiveBayes", _ADVICE)
        return self.class_log_prior_ + project(rows, self.feature_log_prob_)

    @available_if(lambda self: not self._calibrates)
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

    def _smoothing(self) -> np.ndarray:
        alpha = np.asarray(self.alpha)
        fits = alpha.dtype.kind in "iuf" and alpha.shape in ((), (self.n_features_in_,))
        if not (fits and (alpha >= 0).all()):
            raise BovwError(
                f"alpha must be a number of at least 0, or one for each word, not {self.alpha!r}."
            )
        return np.clip(
            alpha.astype(float), _LEAST_ALPHA if self.force_alpha else 1e-10, _MOST_ALPHA
        )

    def _learns_prior(self) -> bool:
        return self.fit_prior and self.class_prior is None

    def _learn_from_held_out(self, rows: Rows, grouping: Grouping, weights: np.ndarray) -> None:
        """Shift the priors of unequal classes, and calibrate."""
        held, labels = np.flatnonzero(grouping.scorable), grouping.labels
        scores = self._held_out_scores(rows, grouping, weights)[held]
        sizes = self.class_count_[self.class_count_ > 0]
        if len(held) and self._learns_prior() and sizes.max() >= _UNEQUAL * sizes.min():
            shifts = _even_shifts(scores, labels[held], weights[held])
            self.class_log_prior_ = log_softmax(self.class_log_prior_ + shifts)
            scores, weights = scores + shifts, balanced(labels, weights)
        self._calibrate(rows, grouping, weights, held, scores)

    def _held_out_scores(self, rows: Rows, grouping: Grouping, weights: np.ndarray) -> np.ndarray:
        """Score each fold with its words taken out of the counts."""
        folds, labels, classes = grouping.folds(), grouping.labels, len(self.classes_)
        # A class with fewer groups than there are folds gives them up in turn. Otherwise it would
        # be smaller, and so score lower, only when its own rows are scored.
        cycles = np.zeros(classes, int)
        np.maximum.at(cycles, labels, folds * grouping.scorable + 1)
        scores = np.zeros((len(labels), classes))
        for fold in np.unique(folds[grouping.scorable]):
            out = grouping.scorable & (folds == fold % cycles[labels])
            removed = class_sums(rows[out], labels[out], weights[out], classes)
            words = self._word_log_probabilities(np.maximum(self.feature_count_ - removed, 0))
            scores[folds == fold] = self.class_log_prior_ + project(rows[folds == fold], words)
        return scores

    def check_saved(self) -> None:
        """Raise ValueError unless the learned arrays fit together."""
        super().check_saved()
        shape = len(self.classes_), self.n_features_in_
        check_shape(self, shape[:1], "class_count_", "class_log_prior_")
        check_shape(self, shape, "feature_count_", "feature_log_prob_")

    @staticmethod
    def upgrade_saved(version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """Format 1 gave an empty row the priors, without shift or temperature."""
        if learned and parameters["calibrate"]:
            learns = parameters["fit_prior"] and parameters["class_prior"] is None
            priors = learned["class_count_"] if learns else np.exp(learned["class_log_prior_"])
            learned["empty_proba_"] = priors / priors.sum()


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
        step = logsumexp(claims, axis=0)
        shifts -= softness * step
        if np.abs(step).max() < 1e-3:
            break
    everyone = np.full(scores.shape[1], shifts[sizes.argmin()])
    everyone[known] = shifts
    return everyone
