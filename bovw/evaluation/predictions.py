"""Predicting any number of images, a batch at a time."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from bovw._errors import UnreadableImageError
from bovw._runtime.progress import track
from bovw._runtime.threads import runs_locally, thread_count
from bovw.classifiers import Augmented
from bovw.classifiers.rows import is_empty
from bovw.encoding import StreamingEncoder
from bovw.images import as_images, find_unreadable

_BATCH_A_THREAD = 128
_LARGEST_BATCH = 1024


class Prediction(NamedTuple):
    """A model's answer for one image."""

    label: Any = None
    probability: float | None = None  # of `label`; None where the model gives none
    probabilities: np.ndarray | None = None  # in the order of the model's `classes_`
    featureless: bool = False  # the image gave no features, so the answer is only a prior
    error: str | None = None  # why the image cannot be read; then there is no label


def predict_each(
    model: Any, images: Any, *, skip_unreadable: bool = False, caption: str | None = None
) -> Iterator[Prediction]:
    """Yield a `Prediction` for each image, in order, holding only one batch of rows at a time.

    With `skip_unreadable`, a bad file gives a prediction with an `error` rather than raising. A
    `caption` shows a progress bar.
    """
    check_is_fitted(model)
    images, steps = as_images(images), flat_steps(model)
    local = min(_BATCH_A_THREAD * thread_count(), _LARGEST_BATCH)
    size = local if runs_locally() else _LARGEST_BATCH
    predict = _predict_readable if skip_unreadable else _predict
    batches = (images[start : start + size] for start in range(0, len(images), size))
    return track((one for batch in batches for one in predict(steps, batch)), len(images), caption)


def flat_steps(model: Any) -> list[Any]:
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in flat_steps(step)]
    return [] if model in (None, "passthrough") else [model]


def _predict_readable(steps: list[Any], images: Sequence[Any]) -> list[Prediction]:
    """Look for bad files only after one has shown itself, so that good batches are read once."""
    try:
        return _predict(steps, images)
    except UnreadableImageError:
        if not (faults := find_unreadable(images)):
            raise
    good = [image for position, image in enumerate(images) if position not in faults]
    answers = iter(_predict(steps, good) if good else ())
    return [
        Prediction(error=str(faults[position])) if position in faults else next(answers)
        for position in range(len(images))
    ]


def _predict(steps: list[Any], images: Sequence[Any]) -> list[Prediction]:
    empty_rows: list[np.ndarray] = []
    *transformers, classifier = _watched(steps, empty_rows)
    rows = images
    for step in transformers:
        rows = step.transform(rows)
    answers = _answers(classifier, rows)
    if not empty_rows:
        return answers
    by_view = np.concatenate(empty_rows).reshape(len(images), -1)
    return [
        answer._replace(featureless=empty)
        for answer, empty in zip(answers, np.ravel(by_view.all(axis=1)).tolist(), strict=True)
    ]


def _answers(classifier: Any, rows: Any) -> list[Prediction]:
    if not hasattr(classifier, "predict_proba"):
        return [Prediction(label) for label in classifier.predict(rows).tolist()]
    table, classes = classifier.predict_proba(rows), classifier.classes_.tolist()
    best = table.argmax(axis=1)
    if hasattr(rows, "shape") and not type(classifier).__module__.startswith("bovw."):
        best = [classes.index(label) for label in classifier.predict(rows)]  # an SVC may differ
    return [
        Prediction(classes[column], float(row[column]), row)
        for column, row in zip(best, table, strict=True)
    ]


def _watched(steps: list[Any], empty_rows: list[np.ndarray]) -> list[Any]:
    """`steps`, with one more after the encoder, which notes the rows that are empty."""

    def note(rows: Any) -> Any:
        empty_rows.append(is_empty(rows if hasattr(rows, "nnz") else np.asarray(rows)))
        return rows

    first, *rest = steps
    if isinstance(first, Augmented):
        voter = copy(first)
        voter.estimator_ = make_pipeline(*_watched(flat_steps(first.estimator_), empty_rows))
        return [voter]
    return [first, FunctionTransformer(note), *rest] if _pools_features(first) else steps


def _pools_features(step: Any) -> bool:
    """Whether an all-zero row from `step` means no features, as opposed to black pixels."""
    if isinstance(step, FeatureUnion):
        return any(_pools_features(part) for _, part in step.transformer_list)
    if isinstance(step, Pipeline):
        return _pools_features(step[0])
    return isinstance(step, StreamingEncoder)
