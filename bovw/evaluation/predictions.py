"""Predicting any number of images, a batch at a time, with a status for each answer."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.pipeline import FeatureUnion
from sklearn.utils.validation import check_is_fitted

from bovw._errors import ChannelError, UnreadableImageError
from bovw._runtime.progress import track
from bovw._runtime.threads import runs_locally, thread_count
from bovw._structure import as_seen, augmentation, members, readers, steps
from bovw.classifiers.base import Classifier
from bovw.classifiers.rows import is_empty
from bovw.encoding import StreamingEncoder
from bovw.features import Pixels
from bovw.images import as_images, find_unreadable

STATUSES = ("ok", "unsure", "unfamiliar", "blank")  # where several apply, the last one counts

_ROWS_PER_THREAD = 128
_LARGEST_BATCH = 1024


class Prediction(NamedTuple):
    """A model's answer for one image.

    Attributes
    ----------
    label
        What `model.predict` gives.
    probability : float or None
        That of `label`. None if the model gives no probabilities.
    status : {"ok", "unsure", "unfamiliar", "blank"}
        "blank" if the image shows nothing, "unfamiliar" if it is unlike the training images, and
        "unsure" if the answer is too doubtful for the classifier's `max_error`.
    novelty : float or None
        Higher is less like the training images, and above 1 is unfamiliar. None if the model has
        not learned what is familiar.
    probabilities : array of shape (n_classes,), or None
        In the order of the model's `classes_`.
    error : str or None
        Why the image cannot be read. All else is then None.

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> [answer] = predict(model, [ramp + 2])
    >>> str(answer.label), answer.status
    ('across', 'ok')
    """

    label: Any = None
    probability: float | None = None
    status: str | None = None
    novelty: float | None = None
    probabilities: np.ndarray | None = None
    error: str | None = None


class Batch(NamedTuple):
    predictions: list[Prediction]
    rows: Any  # what the classifier was given for each readable image; None if there was none
    signatures: np.ndarray | None = None  # their perceptual hashes, if the model makes any


class _Encoded(NamedTuple):
    rows: Any
    blank: np.ndarray
    novelty: np.ndarray  # NaN where it is not known
    signatures: np.ndarray | None = None


def predict(model: Any, images: Any, *, skip_unreadable: bool = False) -> list[Prediction]:
    """Label images, and say of each answer whether it can be trusted.

    Parameters
    ----------
    model : a fitted pipeline, search or `Augmented`
    images : sequence of images
        Paths, arrays or Pillow images. Pass a single frame as `[frame]`.
    skip_unreadable : bool
        Give a bad file, or an image with the wrong channels, a prediction with an `error`, in
        place of raising.

    Returns
    -------
    list of Prediction
        Each has a `label`, a `probability`, a `status` and a `novelty`.

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> [one.status for one in predict(model, [ramp + 2, ramp // 16, ramp * 0])]
    ['ok', 'unfamiliar', 'blank']
    """
    return list(predict_each(model, images, skip_unreadable=skip_unreadable))


def predict_each(
    model: Any, images: Any, *, skip_unreadable: bool = False, caption: str | None = None
) -> Iterator[Prediction]:
    """As `predict`, but yield the answers as they come.

    Parameters
    ----------
    model, images, skip_unreadable
        As in `predict`.
    caption : str, optional
        Show a progress bar with this caption.

    Yields
    ------
    Prediction

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> for answer in predict_each(model, [ramp.T, ramp]):
    ...     print(answer.label)
    down
    across
    """
    batches = predict_batches(model, images := as_images(images), skip_unreadable)
    return track((one for batch in batches for one in batch.predictions), len(images), caption)


def predict_batches(model: Any, images: Sequence[Any], skip_unreadable: bool) -> Iterator[Batch]:
    """The predictions, in batches whose rows take little memory."""
    check_is_fitted(model)
    voter = augmentation(model)
    rows = _ROWS_PER_THREAD * thread_count() if runs_locally() else _LARGEST_BATCH
    size = max(1, min(rows, _LARGEST_BATCH) // (len(voter.voting_views()) if voter else 1))
    run = _predict_readable if skip_unreadable else _predict
    return (run(model, images[start : start + size]) for start in range(0, len(images), size))


def knows_novelty(model: Any) -> bool:
    """Whether a fitted model can tell unfamiliar images. One from a file of format 1 cannot."""
    return any(getattr(reader, "novelty_", None) for reader in readers(steps(model)[0]))


def _predict_readable(model: Any, images: Sequence[Any]) -> Batch:
    """Look for bad files only after one has shown itself, so that good batches are read once."""
    try:
        return _predict(model, images)
    except (UnreadableImageError, ChannelError):
        if not (faults := find_unreadable([as_seen(model, image) for image in images])):
            raise
    good = [image for position, image in enumerate(images) if position not in faults]
    batch = _predict(model, good) if good else Batch([], None)
    answers = iter(batch.predictions)
    predictions = [
        Prediction(error=str(faults[position])) if position in faults else next(answers)
        for position in range(len(images))
    ]
    return batch._replace(predictions=predictions)


def _predict(model: Any, images: Sequence[Any]) -> Batch:
    *transformers, classifier = steps(model)
    voter = augmentation(model)
    views = voter.views(images) if voter else images
    encoded = _encode(transformers, views)
    labels, table = (voter.vote_on if voter else _classify)(classifier, encoded.rows)
    # The view that is most at home decides, so that one crop of empty sky raises no alarm.
    blank = encoded.blank.reshape(len(images), -1).all(axis=1)
    novelty = encoded.novelty.reshape(len(images), -1).min(axis=1)
    unsure = isinstance(classifier, Classifier) and classifier.unsure(np.asarray(table))
    statuses = np.select([blank, novelty > 1, unsure], ["blank", "unfamiliar", "unsure"], "ok")
    columns = {label: column for column, label in enumerate(classifier.classes_.tolist())}
    lines = [None] * len(images) if table is None else table
    each = zip(labels.tolist(), lines, statuses.tolist(), novelty.tolist(), strict=True)
    predictions = [
        Prediction(
            label,
            probability=None if line is None else float(line[columns[label]]),
            status=status,
            novelty=None if np.isnan(score) else score,
            probabilities=line,
        )
        for label, line, status, score in each
    ]
    first = slice(None, None, len(views) // len(images))
    signatures = None if encoded.signatures is None else encoded.signatures[first]
    return Batch(predictions, encoded.rows[first] if transformers else None, signatures)


def _classify(classifier: Any, rows: Any) -> tuple[np.ndarray, np.ndarray | None]:
    table: Any = classifier.predict_proba(rows) if hasattr(classifier, "predict_proba") else None
    if isinstance(classifier, Classifier):
        return classifier.decide(table), table
    return classifier.predict(rows), table  # an SVC may not name its most probable class


def _encode(transformers: list[Any], images: Sequence[Any]) -> _Encoded:
    """Pass the images through these steps, and keep what the first one notices about them."""
    if not transformers:
        return _Encoded(images, np.zeros(len(images), bool), np.full(len(images), np.nan))
    encoded = _read(transformers[0], images)
    for step in transformers[1:]:
        encoded = encoded._replace(rows=step.transform(encoded.rows))
    return encoded


def _read(step: Any, images: Sequence[Any]) -> _Encoded:
    if isinstance(step, FeatureUnion):
        return _read_side_by_side(step, images)
    unknown = _encode([], images)
    if not isinstance(step, StreamingEncoder | Pixels):
        return unknown._replace(rows=step.transform(images))
    rows, novelty, signatures = step.transform(images, return_novelty=True, return_signatures=True)
    values = np.asarray(rows)
    blank = np.ptp(values, axis=1) == 0 if isinstance(step, Pixels) else is_empty(values)
    return _Encoded(rows, blank, unknown.novelty if novelty is None else novelty, signatures)


def _read_side_by_side(union: FeatureUnion, images: Sequence[Any]) -> _Encoded:
    parts = {name: _encode(steps(member), images) for name, member in members(union)}
    weights = union.transformer_weights or {}
    blocks = [part.rows * weights.get(name, 1) for name, part in parts.items()]
    rows = sparse.hstack(blocks, "csr") if any(map(sparse.issparse, blocks)) else np.hstack(blocks)
    _, blank, novelty, signatures = zip(*parts.values(), strict=True)
    return _Encoded(rows, np.all(blank, axis=0), np.fmax.reduce(novelty), signatures[0])
