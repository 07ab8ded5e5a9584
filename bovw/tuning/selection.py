"""Choosing a model, testing it once, and training it: what `bovw tune` does."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline

from bovw._errors import BovwError
from bovw._structure import group_keywords, set_everywhere
from bovw._text import listed
from bovw.evaluation import Evaluation, evaluate, group_copies, split_images
from bovw.images import as_images
from bovw.tuning.choices import built_in_choices
from bovw.tuning.search import PipelineSearchCV

# It makes the mean of any number of folds negative. With NaN, scikit-learn would warn again.
_FAILED = -1e9


class Score(NamedTuple):
    """How the model at this `position` did in cross-validation, and its `seconds` on one fold."""

    position: int
    rank: int
    mean: float
    std: float
    seconds: float


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`.

    Attributes
    ----------
    model : Pipeline
        The winner, trained on all the images.
    test : Evaluation
        How the winner did on the images that were set aside, before it was trained on them.
    scores : list of Score
        The `position`, `rank`, `mean`, `std` and `seconds` of each model that could be scored,
        best first. The measure is balanced accuracy.
    groups : ndarray of shape (n_images,)
        Equal for the images that were kept together.
    n_folds : int

    Examples
    --------
    >>> from bovw import make_model
    >>> noise = np.random.default_rng(0).integers(0, 120, (12, 48, 48), dtype=np.uint8)
    >>> noise[:6, :24] += 120
    >>> noise[6:, 24:] += 120
    >>> result = tune(noise, ["top"] * 6 + ["bottom"] * 6, [make_model("pixels")])
    >>> result.scores[0].rank, result.model.classes_.tolist()
    (1, ['bottom', 'top'])
    """

    model: Pipeline
    test: Evaluation
    scores: list[Score]
    groups: np.ndarray
    n_folds: int


def tune(
    images: Any,
    labels: Sequence[Any],
    models: Sequence[Pipeline] | None = None,
    *,
    groups: ArrayLike | None = None,
    n_folds: int = 3,
    test_size: float = 0.2,
    skip_failures: bool = True,
    random_state: int = 0,
    verbose: bool = False,
) -> Tuning:
    """Set a test part aside, rank `models` by cross-validation on the rest, and train the best.

    Repeat shots of one object are found, and stay on one side of every split.

    Parameters
    ----------
    images : sequence of images
    labels : sequence
    models : sequence of Pipeline, optional
        They are left unfitted. The default is the models of `built_in_choices()`.
    groups : array of shape (n_images,), optional
        Which images belong together, such as those of one patient. These join the found groups.
    n_folds : int, default=3
        Fewer are used if no class could reach them all.
    test_size : float, default=0.2
        The share of each class's groups that is set aside.
    skip_failures : bool, default=True
        Warn of a model that cannot be fitted and go on, rather than raise its error.
    random_state : int, default=0
        Fixes the splits, and the vocabularies of the default models.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> from bovw import make_model
    >>> noise = np.random.default_rng(0).integers(0, 120, (12, 48, 48), dtype=np.uint8)
    >>> noise[:6, :24] += 120
    >>> noise[6:, 24:] += 120
    >>> result = tune(noise, ["top"] * 6 + ["bottom"] * 6, [make_model("pixels")])
    >>> result.test.balanced_accuracy
    1.0
    """
    images, labels = as_images(images), list(labels)
    if models is None:
        models = [choice.model for choice in built_in_choices(random_state=random_state)]
    _check_inputs(images, labels, models, groups)
    joined = group_copies(images, "Finding repeat shots" if verbose else None, groups=groups)
    split = split_images(labels, joined, n_folds, test_size, random_state)
    _warn_of_untested(labels, split.test)
    search = PipelineSearchCV(
        models[0],
        [{"steps": [model.steps]} for model in models],
        list(split.cv.split()),
        _balanced_accuracy,
        error_score=_FAILED if skip_failures else "raise",
        verbose=verbose,
    )
    _run(search, *(_take(values, split.search) for values in (images, labels, groups)))
    test_images, test_labels = _take(images, split.test), _take(labels, split.test)
    test = evaluate(search.best_estimator_, test_images, test_labels, groups=joined[split.test])
    if not (scores := _ranked(search.cv_results_)):
        raise BovwError("No model could be fitted on every fold. Add images, or try other models.")
    winner = _trained(models[search.best_index_], images, labels, groups, verbose)
    return Tuning(winner, test, scores, joined, search.n_splits_)


def _check_inputs(images: Any, labels: list[Any], models: Sequence[Any], groups: Any) -> None:
    for name, values in {"labels": labels, "groups": groups}.items():
        if values is not None and len(values) != len(images):
            raise BovwError(f"There are {len(images)} images but {len(values)} {name}.")
    if isinstance(models, Pipeline) or {type(model) for model in models} != {Pipeline}:
        raise BovwError('models must be a list of pipelines, such as [make_model("fast")].')


def _take(values: Any, positions: np.ndarray) -> Any:
    values = None if values is None else list(values)
    return values and [values[position] for position in positions]


def _warn_of_untested(labels: list[Any], test: np.ndarray) -> None:
    if untested := sorted(set(labels) - set(_take(labels, test))):
        names = listed(untested)
        message = (
            f"too few different objects to test {names}. The model still learns these classes."
        )
        warnings.warn(message, stacklevel=3)


def _run(search: PipelineSearchCV, images: Any, labels: Any, groups: Any) -> None:
    with warnings.catch_warnings(action="ignore", category=FitFailedWarning):  # it has tracebacks
        search.fit(images, labels, **({} if groups is None else {"groups": groups}))
    for error in dict.fromkeys(search.fit_errors_.values()):
        warnings.warn(f"a candidate could not be fitted, and is left out. {error}", stacklevel=3)


def _balanced_accuracy(model: Any, images: Any, labels: list[Any]) -> float:
    """As scikit-learn's, which warns whenever a small class is absent from a fold."""
    classes = np.unique(labels, return_inverse=True)[1]
    right = np.bincount(classes, model.predict(images) == np.array(labels))
    return float(np.mean(right / np.bincount(classes)))


def _trained(model: Pipeline, images: Any, labels: Any, groups: Any, verbose: bool) -> Pipeline:
    model = clone(model)
    set_everywhere(model, "verbose", verbose)
    model.fit(images, labels, **group_keywords(model, groups))
    set_everywhere(model, "verbose", False)
    return model


def _ranked(results: dict[str, Any]) -> list[Score]:
    columns = [results[f"{name}_test_score"].tolist() for name in ("rank", "mean", "std")]
    seconds = (results["mean_fit_time"] + results["mean_score_time"]).tolist()
    scores = map(Score, range(len(seconds)), *columns, seconds)
    return sorted((score for score in scores if score.mean >= 0), key=lambda score: score.rank)
