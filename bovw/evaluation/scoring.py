"""Scoring a model on a test set."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bovw._checks import one_each
from bovw._errors import BovwError
from bovw._groups import RepeatWatch, find_copies
from bovw._runtime.progress import track
from bovw._runtime.threads import map_images
from bovw._structure import readers, steps
from bovw._text import listed
from bovw.datasets.labels import match_labels
from bovw.evaluation.metrics import Evaluation
from bovw.evaluation.predictions import Prediction, predict_batches
from bovw.images import as_images, check_files, content_hash

_MANY_UNFAMILIAR = 0.1  # about one in a hundred is usual


def evaluate(
    model: Any,
    images: Any,
    labels: Sequence[Any],
    *,
    groups: ArrayLike | None = None,
    training_hashes: Collection[str] | None = None,
    skip_unreadable: bool = False,
    verbose: bool = False,
) -> Evaluation:
    """Score a fitted model on labelled images. Each is encoded once, a batch at a time.

    Parameters
    ----------
    model : a fitted pipeline, search or `Augmented`
    images : sequence of images
    labels : sequence
        Text such as "7" or "true" is matched to a class that is a number or a truth value.
    groups : array of shape (n_images,), or None
        Which images show one object or patient. These join the repeat shots that are found, and
        widen the interval.
    training_hashes : collection of str, or None
        The `content_hash` of each training file, to find those that are here again even if the
        model has no record of its training images.
    skip_unreadable : bool
        Leave out images that cannot be read, and list them in `skipped`.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> evaluate(model, [ramp + 9, ramp.T - 9], ["across", "down"]).accuracy
    1.0
    """
    check_is_fitted(model)
    images, labels = as_images(images), match_labels(labels, model.classes_)
    if len(images) != len(labels):
        raise BovwError(f"There are {len(images)} images but {len(labels)} labels. Give one each.")
    groups = None if groups is None else one_each("groups", groups, len(images))
    if not skip_unreadable:
        check_files(images)
    watch = RepeatWatch(getattr(steps(model)[-1], "fingerprints_", None))
    caption = "Evaluating" if verbose else None
    answers, copies = _answers(model, images, watch, skip_unreadable, caption)
    skipped = [answer.error for answer in answers if answer.error]
    if not (kept := [place for place, answer in enumerate(answers) if not answer.error]):
        raise BovwError(f"None of the images can be read. The first: {skipped[0]}")
    images, labels, answers = ([each[n] for n in kept] for each in (images, labels, answers))
    known, tables = model.classes_.tolist(), [answer.probabilities for answer in answers]
    places = {label: place for place, label in enumerate(dict.fromkeys([*known, *labels]))}
    truth = np.array([places[label] for label in labels])
    result = Evaluation(
        images,
        classes=list(places),
        truth=truth,
        answers=np.array([places[answer.label] for answer in answers]),
        probabilities=None if tables[0] is None else np.array(tables),
        statuses=np.array([answer.status for answer in answers]),
        groups=watch.groups(truth, None if groups is None else groups[kept]),
        seen_in_training=_any_of(copies, watch.seen_in_training(), _among(images, training_hashes)),
        unseen_labels=dict(Counter(label for label in labels if places[label] >= len(known))),
        skipped=skipped,
        operating_point=getattr(steps(model)[-1], "operating_point_", None),
    )
    return replace(result, caveats=caveats(result))


def caveats(result: Evaluation) -> list[str]:
    """A sentence for each flaw of the test set."""
    found, these = [], f"of these {len(result.images):,} images"
    counts, new = result.status_counts, result.on_new_images
    if result.seen_in_training is not None and (seen := result.seen_in_training.sum()):
        found.append(
            f"The model was trained on {seen:,} {these}, or on copies or repeat shots of them, "
            "which inflates the scores."
        )
        if isinstance(first := result.images[result.seen_in_training.argmax()], str | os.PathLike):
            found[-1] += f" The first is {os.fsdecode(first)}."
        if new:
            found[-1] += (
                f" On the others its accuracy is {new.accuracy:.1%}, and its balanced accuracy "
                f"{new.balanced_accuracy:.1%}."
            )
    if unseen := result.unseen_labels:
        found.append(
            f"The model never saw the label of {sum(unseen.values()):,} {these} "
            f"({listed(unseen)}). They count as wrong."
        )
    if counts["blank"]:
        found.append(f"No features were found in {counts['blank']:,} {these}, so they are guesses.")
    if counts["unfamiliar"] > _MANY_UNFAMILIAR * len(result.images):
        found.append(
            f"The model finds {counts['unfamiliar']:,} {these} unfamiliar: they are unlike its "
            "training images. Check the subject, camera, light and size, or train on such images."
        )
    return found


def _answers(
    model: Any,
    images: Sequence[Any],
    watch: RepeatWatch,
    skip_unreadable: bool,
    caption: str | None,
) -> tuple[list[Prediction], np.ndarray | None]:
    """The predictions, and which of the readable images are copies of training images, if known.

    `watch` is shown each readable image's row, if the model makes rows.
    """
    known, signatures = getattr(readers(steps(model)[0])[0], "signatures_", None), []

    def stream() -> Iterator[Prediction]:
        for batch in predict_batches(model, images, skip_unreadable):
            if len(getattr(batch.rows, "shape", ())) == 2:
                watch.add(batch.rows)
            if batch.signatures is not None:
                signatures.append(batch.signatures)
            yield from batch.predictions

    answers = list(track(stream(), len(images), caption))
    if known is None or not signatures:
        return answers, None
    return answers, find_copies(np.concatenate(signatures), known)


def _any_of(*findings: np.ndarray | None) -> np.ndarray | None:
    known = [found for found in findings if found is not None]
    return np.any(known, axis=0) if known else None


def _among(images: Sequence[Any], hashes: Collection[str] | None) -> np.ndarray | None:
    if hashes is None:
        return None
    return np.isin(list(map_images(_hash_if_file, images)), list(hashes))


def _hash_if_file(image: Any) -> str:
    return content_hash(image) if isinstance(image, str | os.PathLike) else ""
