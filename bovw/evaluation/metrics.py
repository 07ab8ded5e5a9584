"""Scoring a model on labelled images."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bovw._errors import BovwError
from bovw._runtime.threads import map_images
from bovw.evaluation.predictions import predict_each
from bovw.images import as_images, check_files, content_hash

_Z = 1.959964  # for 95%
_BINS = 10


class ClassScore(NamedTuple):
    label: Any
    images: int
    recall: float
    precision: float  # 0 for a class that was never predicted
    f1: float


class Confusion(NamedTuple):
    label: Any
    predicted: Any
    images: int


class ReliabilityBin(NamedTuple):
    confidence: float
    accuracy: float
    images: int


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's answers on a test set, and the scores that follow from them.

    Attributes
    ----------
    images : list
        Those that were scored. The other per-image values are in this order.
    classes : list
        The model's classes, then any labels that it never saw.
    truth, answers : int arrays of shape (n_images,)
        Places in `classes`; `labels` and `predictions` spell them out.
    confidences : array of shape (n_images,), or None
        The probability of each answer, if the model gives any.
    featureless : bool array of shape (n_images,)
    seen_in_training : bool array of shape (n_images,), or None where that is not known
    unseen_labels : dict
        The number of images under each label that the model never saw. They count as wrong.
    skipped : list of str
        The error of each unreadable image that was left out.
    """

    images: list[Any]
    classes: list[Any]
    truth: np.ndarray
    answers: np.ndarray
    confidences: np.ndarray | None
    featureless: np.ndarray
    seen_in_training: np.ndarray | None = None
    unseen_labels: dict[Any, int] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return (
            f"<Evaluation of {len(self.images)} images: accuracy {self.accuracy:.1%}, "
            f"balanced accuracy {self.balanced_accuracy:.1%}>"
        )

    @property
    def labels(self) -> list[Any]:
        return [self.classes[place] for place in self.truth]

    @property
    def predictions(self) -> list[Any]:
        return [self.classes[place] for place in self.answers]

    @property
    def correct(self) -> np.ndarray:
        return self.truth == self.answers

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def accuracy_on_new_images(self) -> float | None:
        """Accuracy without the training images; None if they are unknown, or are all there is."""
        if self.seen_in_training is None or self.seen_in_training.all():
            return None
        return float(self.correct[~self.seen_in_training].mean())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have images here."""
        return float(np.mean([score.recall for score in self.per_class]))

    @property
    def balanced_accuracy_interval(self) -> tuple[float, float]:
        """A 95% interval: the wider of two, since each alone can be too narrow.

        Wilson's for the mean misses errors that lie in a few small classes. The classes' own
        Wilson margins, added in squares, shrink too fast over very many small classes.
        """
        sizes, recalls = np.array([(score.images, score.recall) for score in self.per_class]).T
        mean = recalls.mean()
        pooled = _wilson_margins(mean, len(sizes) / (1 / sizes).mean())
        combined = np.linalg.norm(_wilson_margins(recalls, sizes), axis=1) / len(sizes)
        below, above = np.maximum(pooled, combined)
        return max(0.0, float(mean - below)), min(1.0, float(mean + above))

    @cached_property
    def confusion_matrix(self) -> np.ndarray:
        """Counts with a row for each true class and a column for each answer, as in `classes`."""
        side = len(self.classes)
        return np.bincount(self.truth * side + self.answers, minlength=side**2).reshape(side, side)

    @cached_property
    def per_class(self) -> list[ClassScore]:
        """The scores of each class that has images here."""
        matrix = self.confusion_matrix
        counts = np.array([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)]).T.tolist()
        return [
            ClassScore(label, size, right / size, right / max(said, 1), 2 * right / (size + said))
            for label, (right, size, said) in zip(self.classes, counts, strict=True)
            if size
        ]

    @cached_property
    def confusions(self) -> list[Confusion]:
        """Every kind of mistake that was made, the commonest first."""
        mistakes = [
            Confusion(self.classes[row], self.classes[column], int(count))
            for row, column in np.argwhere(self.confusion_matrix)
            if row != column and (count := self.confusion_matrix[row, column])
        ]
        return sorted(mistakes, key=lambda mistake: -mistake.images)

    @cached_property
    def reliability(self) -> list[ReliabilityBin]:
        """Mean confidence and accuracy in each tenth of the confidence range that has images."""
        if self.confidences is None:
            return []
        bins = np.minimum((self.confidences * _BINS).astype(int), _BINS - 1)
        return [
            ReliabilityBin(
                float(self.confidences[inside].mean()),
                float(self.correct[inside].mean()),
                int(inside.sum()),
            )
            for inside in (bins == number for number in np.unique(bins))
        ]

    @property
    def calibration_error(self) -> float | None:
        """The expected calibration error: the mean gap between confidence and accuracy."""
        gaps = [part.images * abs(part.confidence - part.accuracy) for part in self.reliability]
        return sum(gaps) / len(self.images) if gaps else None

    def to_dict(self) -> dict[str, Any]:
        """The scores, without the per-image values, in types that JSON holds."""
        seen = self.seen_in_training
        return {
            "images": len(self.images),
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "balanced_accuracy_interval": list(self.balanced_accuracy_interval),
            "calibration_error": self.calibration_error,
            "seen_in_training": None if seen is None else int(seen.sum()),
            "accuracy_on_new_images": self.accuracy_on_new_images,
            "unseen_label_images": sum(self.unseen_labels.values()),
            "unseen_labels": list(self.unseen_labels),
            "featureless": int(self.featureless.sum()),
            "skipped": self.skipped,
            "per_class": [score._asdict() for score in self.per_class],
            "confusions": [mistake._asdict() for mistake in self.confusions],
            "classes": self.classes,
            "confusion_matrix": self.confusion_matrix.tolist(),
        }


def evaluate(
    model: Any,
    images: Any,
    labels: Sequence[Any],
    *,
    training_hashes: Collection[str] | None = None,
    skip_unreadable: bool = False,
    verbose: bool = False,
) -> Evaluation:
    """Score a fitted model. Each image is encoded once, and only a batch of rows is held.

    Parameters
    ----------
    model : a fitted pipeline, search or wrapper that takes images
    images : sequence of images
    labels : sequence
        Matched to the model's classes as `match_labels` does.
    training_hashes : collection of str, or None
        The `content_hash` of each training file, to find those that are here again.
    skip_unreadable : bool
        Leave out images that cannot be read, and list them in `skipped`.
    verbose : bool
        Show a progress bar.
    """
    images, labels = as_images(images), list(labels)
    if len(images) != len(labels):
        raise BovwError(f"There are {len(images)} images but {len(labels)} labels. Give one each.")
    if not skip_unreadable:
        check_files(images)
    bar = "Evaluating" if verbose else None
    kept, answers, skipped = [], [], []
    stream = predict_each(model, images, skip_unreadable=skip_unreadable, caption=bar)
    for position, one in enumerate(stream):
        if one.error:
            skipped.append(one.error)
        else:
            kept.append(position)
            answers.append((one.label, one.probability, one.featureless))
    if not kept:
        raise BovwError(f"None of the images can be read. The first: {skipped[0]}")
    known, images = model.classes_.tolist(), [images[position] for position in kept]
    labels = match_labels([labels[position] for position in kept], known)
    places = {label: place for place, label in enumerate(dict.fromkeys([*known, *labels]))}
    predictions, confidences, featureless = zip(*answers, strict=True)
    return Evaluation(
        images,
        classes=list(places),
        truth=np.array([places[label] for label in labels]),
        answers=np.array([places[label] for label in predictions]),
        confidences=None if confidences[0] is None else np.array(confidences),
        featureless=np.array(featureless),
        seen_in_training=None if training_hashes is None else _seen(images, set(training_hashes)),
        unseen_labels=dict(Counter(label for label in labels if places[label] >= len(known))),
        skipped=skipped,
    )


def match_labels(labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """Each label as the class that it names, or as it is if it names none.

    Folder names are text, so "7" and "007" name the number 7, and "true" names True. Accents match
    however the file system composes them. Classes that are text match nothing else: "7" ≠ "007".

    >>> match_labels(["007", "12", "cat"], [7, 12])
    [7, 12, 'cat']
    """
    exact = {label: label for label in classes}
    spelled = {_spelling(label): label for label in classes}

    def match(label: Any) -> Any:
        label = label.item() if isinstance(label, np.generic) else label
        if label in exact:
            return exact[label]
        if _spelling(label) in spelled:
            return spelled[_spelling(label)]
        with suppress(ValueError, TypeError):
            return exact.get(_number(label), label)
        return label

    matches = {label: match(label) for label in set(labels)}
    return [matches[label] for label in labels]


def _spelling(label: Any) -> str:
    return unicodedata.normalize("NFC", str(label))


def _number(text: Any) -> float:
    word = str(text).lower()
    if word in ("false", "true"):
        return word == "true"
    return int(word) if word.isdecimal() else float(word)


def _seen(images: Sequence[Any], hashes: set[str]) -> np.ndarray:
    return np.array([digest in hashes for digest in map_images(_hash_if_file, images)])


def _hash_if_file(image: Any) -> str | None:
    return content_hash(image) if isinstance(image, str | os.PathLike) else None


def _wilson_margins(share: Any, count: Any) -> np.ndarray:
    """How far Wilson's interval reaches below and above `share`."""
    extra = _Z**2 / count
    reach, shift = np.sqrt(extra * share * (1 - share) + extra**2 / 4), extra * (0.5 - share)
    return np.array([reach - shift, reach + shift]).clip(min=0) / (1 + extra)
