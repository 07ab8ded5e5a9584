"""A model's answers on labelled images, and the scores that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from bovw.classifiers.operating_point import OperatingPoint
from bovw.evaluation.intervals import balanced_accuracy_interval
from bovw.evaluation.predictions import STATUSES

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
    """A model's answers on labelled images, and the scores that follow from them.

    `evaluate` and `evaluate_held_out` return one, and `to_dict` gives all its scores.

    Attributes
    ----------
    images : list
        Those that were scored. The other per-image values are in this order.
    classes : list
        The model's classes, then any labels that it never saw.
    truth, answers : int arrays of shape (n_images,)
        Places in `classes`; `labels` and `predictions` spell them out.
    probabilities : array of shape (n_images, n_model_classes), or None
    statuses : array of shape (n_images,)
        The `status` of each answer, as in `predict`.
    groups : int array of shape (n_images,)
        Equal for repeat shots of one object, and within each stated group.
    seen_in_training : bool array of shape (n_images,), or None where that is not known
        Which are training images, or copies or repeat shots of one.
    unseen_labels : dict
        The number of images under each label that the model never saw. They count as wrong.
    skipped : list of str
        The error of each unreadable image that was left out.
    held_out : bool
        Whether these are training images, each answered with its group left out.
    operating_point : OperatingPoint or None
        The classifier's, if it has a `target_recall` or a `max_error`.
    caveats : list of str
        What a reader must know in order to trust the scores.

    Examples
    --------
    >>> from bovw import evaluate, make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels").fit([ramp, ramp.T], ["across", "down"])
    >>> result = evaluate(model, [ramp, ramp.T, ramp.T], ["across", "across", "down"])
    >>> round(result.accuracy, 2), result.balanced_accuracy
    (0.67, 0.75)
    """

    images: list[Any]
    classes: list[Any]
    truth: np.ndarray
    answers: np.ndarray
    probabilities: np.ndarray | None
    statuses: np.ndarray
    groups: np.ndarray
    seen_in_training: np.ndarray | None = None
    unseen_labels: dict[Any, int] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    held_out: bool = False
    operating_point: OperatingPoint | None = None
    caveats: list[str] = field(default_factory=list)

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
    def confidences(self) -> np.ndarray | None:
        """The probability of each answer, if the model gives any."""
        if self.probabilities is None:
            return None
        return self.probabilities[np.arange(len(self.answers)), self.answers]

    @property
    def featureless(self) -> np.ndarray:
        """Which images were blank."""
        return self.statuses == "blank"

    @property
    def status_counts(self) -> dict[str, int]:
        return {status: int((self.statuses == status).sum()) for status in STATUSES}

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @property
    def accuracy_on_ok(self) -> float | None:
        """The accuracy of the answers whose status is "ok", if there are any."""
        ok = self.statuses == "ok"
        return float(self.correct[ok].mean()) if ok.any() else None

    @cached_property
    def on_new_images(self) -> "Evaluation | None":
        """The scores without what was `seen_in_training`; None if that is unknown, or is all."""
        if self.seen_in_training is None or self.seen_in_training.all():
            return None
        new = ~self.seen_in_training
        table = None if self.probabilities is None else self.probabilities[new]
        images = [self.images[place] for place in np.flatnonzero(new)]
        rest = self.truth[new], self.answers[new], table, self.statuses[new], self.groups[new]
        return Evaluation(images, self.classes, *rest)

    @property
    def accuracy_on_new_images(self) -> float | None:
        return self.on_new_images.accuracy if self.on_new_images else None

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have images here."""
        return float(np.mean([score.recall for score in self.per_class]))

    @property
    def balanced_accuracy_interval(self) -> tuple[float, float]:
        """A 95% interval, in which a group counts for little more than one image."""
        return balanced_accuracy_interval(self.truth, self.correct, self.groups, self.held_out)

    @property
    def auroc(self) -> float | None:
        """The area under the ROC curve, if the model and the images have the same two classes."""
        if self.probabilities is None or not len(self.classes) == len(self.per_class) == 2:
            return None
        if self.unseen_labels:
            return None
        return float(roc_auc_score(self.truth, self.log_odds))

    @property
    def log_odds(self) -> np.ndarray:
        """Of the second class against the first. Probabilities near 1 would round to ties."""
        logs = np.log(np.asarray(self.probabilities, float).clip(min=1e-300))
        return logs[:, 1] - logs[:, 0]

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
        if (confidences := self.confidences) is None:
            return []
        bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
        return [
            ReliabilityBin(
                float(confidences[inside].mean()),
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
        seen, new = self.seen_in_training, self.on_new_images
        return {
            "images": len(self.images),
            "groups": self.n_groups,
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "balanced_accuracy_interval": list(self.balanced_accuracy_interval),
            "calibration_error": self.calibration_error,
            "auroc": self.auroc,
            "statuses": self.status_counts,
            "accuracy_on_ok": self.accuracy_on_ok,
            "seen_in_training": None if seen is None else int(seen.sum()),
            "accuracy_on_new_images": self.accuracy_on_new_images,
            "balanced_accuracy_on_new_images": new.balanced_accuracy if new else None,
            "unseen_label_images": sum(self.unseen_labels.values()),
            "unseen_labels": list(self.unseen_labels),
            "featureless": int(self.featureless.sum()),
            "skipped": self.skipped,
            "caveats": self.caveats,
            "per_class": [score._asdict() for score in self.per_class],
            "confusions": [mistake._asdict() for mistake in self.confusions],
            "classes": self.classes,
            "confusion_matrix": self.confusion_matrix.tolist(),
        }
