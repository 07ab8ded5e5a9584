"""Why a model gives an image a label."""

from typing import Any

from bovw import _structure
from bovw._checks import check_count
from bovw._errors import BovwError
from bovw._text import listed
from bovw.classifiers import KNN
from bovw.datasets.labels import match_labels
from bovw.evaluation.predictions import Prediction, predict
from bovw.explanation.likeness import likeness_margin
from bovw.explanation.linear_form import (
    class_form,
)
from bovw.explanation.neighbors import find_neighbors
from bovw.explanation.query import Query
from bovw.explanation.result import Explanation

_STATUS_NOTES = {
    "blank": "No features were found in this image, so the label is only a guess.",
    "unfamiliar": "This image is unlike the training images, so do not rely on the label.",
    "unsure": "The model is too unsure of this label to meet its max_error.",
}


def explain(
    model: Any,
    image: Any,
    label: Any = None,
    *,
    against: Any = None,
    training_images: Any = None,
    n_neighbors: int = 5,
) -> Explanation:
    """Split a class's score for one image between its patches, and between its words.

    The score of a linear model is Wx + b. That of naive Bayes is log P(class, image), less its
    mean over the classes. KNN has no score, so it gets the image's likeness to its nearest
    training images of the class, less that to the nearest of the others.

    Parameters
    ----------
    model : a fitted pipeline, search or `Augmented`
    image : a path, an array or a Pillow image
    label : a class, or None for the predicted one
    against : a class or None
        Explain the difference between the two classes' scores.
    training_images : sequence of images, or None
        For KNN, those that `fit` was given, in order, with None for any that is lost.
    n_neighbors : int
        How many of KNN's neighbours to list.

    Returns
    -------
    Explanation

    Notes
    -----
    KNN's score describes the neighbourhood and is not the vote, so a narrow winner can score below
    0. Likeness is 1 for identical rows and 0 for rows with no word in common. With `local_scaling`,
    the neighbours' distances are the scaled ones, but likeness is not scaled.

    Square roots and normalisation are held at their values for this image. Under soft assignment,
    `top_words` lists only words that are the nearest of some patch, while `evidence.word_shares`
    has them all. Where the terms of a VLAD or Fisher sum nearly cancel, the word's patches share
    that column evenly, since they would otherwise show as strong spots that mean nothing.

    A model of `Pixels` is explained pixel by pixel, against mid-grey, or under KNN by its
    neighbours alone. For `Augmented`, the score is that of the plain image, while the label and the
    probability are those of the vote.

    Between the encoder and the classifier there may be `TfIdf`, `Normalizer`, `StandardScaler`,
    `MaxAbsScaler`, `PCA` and `TruncatedSVD`. Other steps, kernel machines, trees and precomputed
    descriptors are refused.

    Examples
    --------
    >>> import numpy as np
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels", "linear").fit([ramp, ramp.T], ["across", "down"])
    >>> why = explain(model, ramp)
    >>> why.label, bool(np.isclose(why.evidence.shares.sum() + why.bias, why.score))
    ('across', True)
    """
    check_count("n_neighbors", n_neighbors)
    query = Query(model, image)
    (answer,) = predict(model, [image])
    classes, classifier = query.classifier.classes_.tolist(), query.classifier
    column = _column(answer.label if label is None else label, classes)
    rival = None if against is None else _column(against, classes)
    if rival == column:
        raise BovwError(f"{against!r} is the class being explained. Compare it with another.")
    neighbors = []
    if isinstance(classifier, KNN):
        form = likeness_margin(classifier, query.rows[-1], column, rival)
        neighbors = find_neighbors(query, n_neighbors, training_images)
    else:
        form = class_form(classifier, column)
        form = form if rival is None else form.minus(class_form(classifier, rival))
    evidence, bias = query.split(form)
    return Explanation(
        image,
        query.size,
        label=classes[column],
        against=None if rival is None else classes[rival],
        probability=None if answer.probabilities is None else float(answer.probabilities[column]),
        prediction=answer.label,
        score=float(form.coefficients @ query.rows[-1] + form.bias),
        bias=bias,
        evidence=evidence,
        neighbors=neighbors,
        notes=_notes(model, answer),
        intensity=query.encoder.intensity_,
    )


def _column(label: Any, classes: list[Any]) -> int:
    (matched,) = match_labels([label], classes)
    if matched not in classes:
        raise BovwError(f"The model has no class {label!r}. Choose from {listed(classes, 12)}.")
    return classes.index(matched)


def _notes(model: Any, answer: Prediction) -> list[str]:
    notes = [_STATUS_NOTES[answer.status]] if answer.status in _STATUS_NOTES else []
    if (voter := _structure.augmentation(model)) and len(voter.voting_views()) > 1:
        notes.append("Several views voted on the label. The evidence is that of the plain image.")
    return notes
