"""Training on changed copies of each image, and voting over views of a new one."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from bovw._checks import check_choice, check_count, one_each
from bovw._errors import BovwError
from bovw._saved import Saved
from bovw.classifiers.base import Classifier, MatchingScoreMixin
from bovw.classifiers.held_out import HeldOut
from bovw.datasets.labels import check_labels
from bovw.images import checked_images
from bovw.images.operation_parsing import as_operations
from bovw.images.views import Chain, View, fixed_views, training_views, voting_chains

_VIEWS_PER_CALL = 2048  # bounds the rows that exist at once in prediction
_TIE_BREAK = 1e-7  # the first view's extra weight, so that no tie goes by the alphabet


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _has_only_scores(self: "Augmented") -> bool:
    """Beside probabilities, voted scores could name another winner."""
    return _inner_has("decision_function")(self) and not _inner_has("predict_proba")(self)


class Augmented(MatchingScoreMixin, MetaEstimatorMixin, BaseEstimator):
    """Train `estimator` on views of each image, and let views of a new image vote.

    Views are planned inside `fit`, so cross-validation around this class splits images, never
    views. They become pixels one at a time, in the workers of the estimator's first step. A first
    step of your own reads a view with `read_image`.

    Parameters
    ----------
    estimator : a classifier of images, such as `make_model("fast")`
    operations : list of names, `Operation`s and functions, or names joined by commas
        "flip" and "vflip" mirror, "turn" is by quarter turns, "zoom" enlarges the middle, "rotate"
        is by any angle, "crop" takes a random window and "jitter" changes the colours. Their
        classes are in `bovw.images.operations`. The views of an image take the combinations of
        flips, turns and zooms one after another, and the others then apply to each, in order.
        A function takes a copy of the uint8 pixels, at about the working size, and a seeded NumPy
        generator if it has a parameter `rng`. A model with a function cannot be saved.
    n_views : int
        Changed copies of each image, beside the image itself. Flips, turns and zooms alone give
        fewer, if fewer exist.
    test_views : "auto", "none", "flip", "flips", "turns", "ten-crop" or a `TenCrop`
        The views that vote. "auto" means the flips, quarter turns and zooms among `operations`, and
        the other names give 1, 2, 4, 8 and 20 views. It can be changed after `fit`.
    vote : "mean" or "max"
        How the views' probabilities are merged, or their scores if the estimator has only those.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimator_ : the fitted copy of `estimator`
    classes_ : array of shape (n_classes,)
    n_views_ : int
        The training rows that each image gave. Row r came from image `r // n_views_`, and is the
        unchanged image if `r % n_views_` is 0.
    held_out_ : HeldOut
        If the last step keeps one: its held-out answers for the unchanged training images.

    References
    ----------
    Krizhevsky, Sutskever and Hinton, "ImageNet classification with deep convolutional neural
    networks", 2012, for the ten crops.

    Examples
    --------
    >>> from bovw import make_model
    >>> dark, light = np.full((8, 8), 40, np.uint8), np.full((8, 8), 200, np.uint8)
    >>> model = Augmented(make_model("pixels"), "flip").fit([dark, light], ["night", "day"])
    >>> model.n_views_, model.predict([light - 9]).tolist()
    (2, ['day'])
    """

    saved = Saved(("estimator_", "n_views_"))
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        operations: Any = ("flip", "zoom"),
        *,
        n_views: int = 3,
        test_views: Any = "auto",
        vote: str = "mean",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.operations = operations
        self.n_views = n_views
        self.test_views = test_views
        self.vote = vote
        self.random_state = random_state

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def held_out_(self) -> HeldOut:
        of_views = _last_step(self.estimator_).held_out_
        return of_views.subset(np.arange(len(of_views.labels)) % self.n_views_ == 0)

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit on views of the images `X`.

        Wherever a step holds rows out, it keeps together the views of one image, and of
        all images that share one of the `groups`.
        """
        check_count("n_views", self.n_views, 0)
        _check_estimator(self.estimator)
        self.voting_views()  # a mistake there is reported before the training, not after it
        images = checked_images(X)
        labels = one_each("y", check_labels(y), len(images))
        groups = None if groups is None else one_each("groups", groups, len(images))
        seed = int(check_random_state(self.random_state).randint(2**31))
        views = training_views(images, as_operations(self.operations), self.n_views, seed)
        owners = np.arange(len(images)).repeat(len(views) // len(images))
        estimator = clone(self.estimator)
        # The step is addressed by name, which works whatever the caller has asked to be routed.
        with config_context(enable_metadata_routing=False):
            keywords = _keep_together(estimator, labels, groups, owners)
            self.estimator_ = estimator.fit(views, labels[owners], **keywords)
        self.n_views_ = len(views) // len(images)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label that wins the vote, for each of the images `X`."""
        return self._in_batches(X, lambda views: self.vote_on(self.estimator_, views)[0])

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Voted probabilities of shape (n_images, n_classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    @available_if(_inner_has("predict_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The natural logarithm of `predict_proba`, exact where that rounds to 0."""
        return self._in_batches(X, lambda views: self._voted_log_proba(self.estimator_, views))

    @available_if(_has_only_scores)
    def decision_function(self, X: Any) -> np.ndarray:
        """Voted scores, for an estimator that gives no probabilities."""
        return self._in_batches(X, lambda views: self._voted_scores(self.estimator_, views))

    def voting_views(self) -> list[Chain]:
        """The operations that make each of the views that vote."""
        check_choice("vote", self.vote, ["mean", "max"])
        return voting_chains(self.test_views, as_operations(self.operations))

    def views(self, images: Any) -> list[View]:
        """The views that vote, image by image."""
        return fixed_views(checked_images(images), self.voting_views())

    def vote_on(self, model: Any, inputs: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The label of each image, and its probabilities if there are any.

        `model` is `estimator_` or its last step, and `inputs` are what that takes for the `views`.
        """
        if hasattr(model, "predict_proba"):
            probabilities = np.exp(self._voted_log_proba(model, inputs))
            if isinstance(last := _last_step(model), Classifier):
                return last.decide(probabilities), probabilities
            return self.classes_[probabilities.argmax(axis=1)], probabilities
        if hasattr(model, "decision_function"):
            scores = self._voted_scores(model, inputs)
        else:
            scores = self._by_image(model.predict(inputs)[:, None] == self.classes_).sum(axis=1)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1], None

    def _voted_log_proba(self, model: Any, inputs: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            exact = hasattr(model, "predict_log_proba")
            logs = model.predict_log_proba(inputs) if exact else np.log(model.predict_proba(inputs))
            logs = self._by_image(logs).astype(np.float64)
            logs[:, 0] += _TIE_BREAK
            merged = logsumexp(logs, axis=1) if self.vote == "mean" else logs.max(axis=1)
        return log_softmax(merged, axis=1)

    def _voted_scores(self, model: Any, inputs: Any) -> np.ndarray:
        scores = self._by_image(model.decision_function(inputs))
        if self.vote == "mean":
            return scores.mean(axis=1)
        # With two classes there is one score, whose negative speaks for the first class.
        return scores.max(axis=1) + (scores.min(axis=1) if scores.ndim == 2 else 0)

    def _by_image(self, scores: np.ndarray) -> np.ndarray:
        """The scores of the views, in the shape (n_images, n_views, ...)."""
        return scores.reshape(-1, len(self.voting_views()), *scores.shape[1:])

    def _in_batches(self, X: Any, answer: Callable[[list[View]], np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        images, chains = checked_images(X), self.voting_views()
        step = max(1, _VIEWS_PER_CALL // len(chains))
        batches = (images[start : start + step] for start in range(0, len(images), step))
        return np.concatenate([answer(fixed_views(batch, chains)) for batch in batches])

    @staticmethod
    def upgrade_saved(version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """Format 1 did not record the number of views, but its parameters fix it."""
        if learned:
            operations = as_operations(parameters["operations"])
            learned["n_views_"] = len(training_views([None], operations, parameters["n_views"], 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _check_estimator(estimator: Any) -> None:
    if not hasattr(estimator, "fit") or isinstance(estimator, Classifier):
        raise BovwError(
            'estimator must be a whole model that takes images, such as make_model("fast"), '
            f"not {estimator!r}."
        )
    if hasattr(estimator, "cv"):
        raise BovwError(
            f"Put Augmented inside the {type(estimator).__name__}, not around it, so that its "
            "folds hold images and not views. Parameter names then start with estimator__."
        )


def _keep_together(
    step: Any, labels: np.ndarray, groups: np.ndarray | None, owners: np.ndarray
) -> dict[str, np.ndarray]:
    """Make every step hold out whole images: set its folds, or return `fit` keywords for it."""
    if isinstance(step, Pipeline):
        return {
            f"{name}__{key}": value
            for name, inner in step.steps
            for key, value in _keep_together(inner, labels, groups, owners).items()
        }
    if not isinstance(cv := getattr(step, "cv", ""), str):
        step.set_params(cv=_folds(cv, labels, groups, owners))
    elif has_fit_parameter(step, "groups"):
        return {"groups": owners if groups is None else groups[owners]}
    return {}


def _folds(
    cv: Any, labels: np.ndarray, groups: np.ndarray | None, owners: np.ndarray
) -> list[tuple[np.ndarray, ...]]:
    """Split the images, and send each view where its image went."""
    if groups is not None and isinstance(cv, int | None):
        cv = StratifiedGroupKFold(cv or 5)
    splits = check_cv(cv, labels, classifier=True).split(labels, labels, groups)
    return [tuple(np.flatnonzero(np.isin(owners, part)) for part in split) for split in splits]
