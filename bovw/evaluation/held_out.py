"""How good a model is, judged from its training images alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bovw._errors import BovwError
from bovw._structure import augmentation, best_model, steps
from bovw._text import listed
from bovw.classifiers.held_out import HeldOut
from bovw.encoding.selection import Revisions
from bovw.evaluation.metrics import Evaluation
from bovw.evaluation.repeats.fitting import training_copies
from bovw.images import as_images


def evaluate_held_out(model: Any, images: Any = None) -> Evaluation:
    """Estimate how a fitted model will do on new objects, without a test set.

    While it was fitted, the classifier answered for each training image with that image and all
    its repeat shots left out. This scores those answers, so it reads no image.

    Parameters
    ----------
    model : a fitted or loaded model
        Its classifier must be one of bovw's with `calibrate=True`, as in every preset. The winner
        of a search was chosen on these same images, so judge that on a test set.
    images : sequence of images, or None
        The training images in the order that `fit` had, for the pictures in a report. Without
        them, the result's `images` are their positions.

    Returns
    -------
    Evaluation

    Raises
    ------
    BovwError
        If the model has no such answers, or under two classes have more than one object.

    Examples
    --------
    >>> from bovw import KNN
    >>> rows, labels = [[9, 1], [8, 2], [1, 9], [2, 8]], ["sea", "sea", "town", "town"]
    >>> result = evaluate_held_out(KNN(1, calibrate=True).fit(rows, labels))
    >>> result.balanced_accuracy, result.n_groups
    (1.0, 4)
    """
    held, classifier = held_out_answers(model), steps(model)[-1]
    classes, point = classifier.classes_.tolist(), getattr(classifier, "operating_point_", None)
    images = range(len(held.labels)) if images is None else as_images(images)
    if len(images) != len(held.labels):
        raise BovwError(
            f"The model was trained on {len(held.labels)} images, not {len(images)}. "
            "Pass the same training images, in the same order."
        )
    caveats = _unscored_classes(held, classes) + list(point.caveats if point else ())
    if (leaked := _beside_own_copy(held, training_copies(model))).any():
        held = held.subset(~leaked)
        caveats.append(_copies_left_out(held, int(leaked.sum())))
    if best_model(model) is not model:
        caveats.append("A search chose this model on these images, so the estimate is too high.")
    return Evaluation(
        [images[place] for place in np.flatnonzero(~leaked)[held.scored].tolist()],
        classes,
        held.truth,
        held.answers,
        held.probabilities,
        statuses=np.where(classifier.unsure(held.probabilities), "unsure", "ok"),
        groups=held.groups[held.scored],
        held_out=True,
        operating_point=point and point.priced_on(held),
        caveats=caveats,
    )


def held_out_answers(model: Any) -> HeldOut:
    """The model's record of held-out answers, with a line for each training image."""
    check_is_fitted(model)
    if (held := getattr(augmentation(model) or steps(model)[-1], "held_out_", None)) is None:
        raise BovwError(
            "This model kept no held-out answers. Fit one whose classifier is KNN, NaiveBayes or "
            "LinearClassifier with calibrate=True, or evaluate it on a test set."
        )
    revisions = getattr(steps(model)[0], "revisions_", None)
    return held if revisions is None else _revised(held, revisions, model)


def _revised(held: HeldOut, revisions: Revisions, model: Any) -> HeldOut:
    """The answers as they would be had the encoder, too, not seen their labels."""
    classifier, n_views = steps(model)[-1], getattr(augmentation(model), "n_views_", 1)
    images, first = np.unique(revisions.positions // n_views, return_index=True)
    lines = (held.scored.cumsum() - 1)[images[held.scored[images]]]
    revised = revisions.answers[first][held.scored[images]]
    answers, probabilities = held.answers.copy(), held.probabilities.copy()
    former = probabilities[lines].argmax(axis=1)
    probabilities[lines, former] = held.probabilities[lines, revised]
    probabilities[lines, revised] = held.probabilities[lines, former]
    answers[lines] = classifier.classes_.searchsorted(classifier.decide(probabilities[lines]))
    return replace(held, probabilities=probabilities, answers=answers)


def _beside_own_copy(held: HeldOut, copies: np.ndarray) -> np.ndarray:
    """Which images were scored by a classifier that had learned their label from a copy."""
    apart, agreed = (
        np.ptp(held.groups[copies], axis=1) > 0,
        np.ptp(held.labels[copies], axis=1) == 0,
    )
    return np.isin(np.arange(len(held.labels)), copies[apart & agreed]) & held.scored


def _copies_left_out(rest: HeldOut, count: int) -> str:
    cause = (
        f"{count:,} images have a mirrored, turned or recompressed copy that this model did not "
        "hold out with them. Remove the copies, or state them as groups, which group_copies finds"
    )
    if len(np.unique(rest.truth)) < 2:
        raise BovwError(f"The accuracy cannot be estimated: {cause}.")
    return f"The estimate leaves some images out: {cause}."


def _unscored_classes(held: HeldOut, classes: list[Any]) -> list[str]:
    missing = [classes[n] for n in np.setdiff1d(np.arange(len(classes)), held.truth)]
    if not missing:
        return []
    cause = (
        f"{listed(missing)} {'has' if len(missing) == 1 else 'each have'} only a single object "
        "(or none that is not blank), so nothing is left to learn from once it is held out"
    )
    if len(classes) - len(missing) < 2:
        raise BovwError(f"The accuracy cannot be estimated: {cause}. Add images of other objects.")
    count = f"{len(missing)} of the {len(classes)} classes"
    return [f"The estimate leaves out {count}: {cause}. Add images of other objects."]
