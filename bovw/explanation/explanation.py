"""Why a model gives an image a label."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bovw import _structure
from bovw._checks import check_count
from bovw._errors import BovwError
from bovw._text import listed
from bovw.classifiers import KNN
from bovw.datasets.labels import match_labels
from bovw.encoding import Evidence, StreamingEncoder
from bovw.evaluation.predictions import Prediction, predict
from bovw.explanation.likeness import likeness, likeness_margin, training_row
from bovw.explanation.linear_form import (
    LinearForm,
    class_form,
    pull_back,
    ratio,
    trace,
)
from bovw.features import Pixels, Precomputed
from bovw.images import Intensity, Picture, as_images, load_picture
from bovw.images.picture import Mapped

MID_GREY = 127.5
_CANCELLED = 0.4  # of the typical value in a row
_SHARED_WORDS = 4
_STATUS_NOTES = {
    "blank": "No features were found in this image, so the label is only a guess.",
    "unfamiliar": "This image is unlike the training images, so do not rely on the label.",
    "unsure": "The model is too unsure of this label to meet its max_error.",
}


class Word(NamedTuple):
    number: int
    share: float
    patches: np.ndarray  # (n, 3): x, y and size of each place where it occurs, the strongest first


class Neighbor(NamedTuple):
    """One of the training rows that are nearest to an image."""

    position: int  # of its image among the training images
    view: int  # above 0 for a changed copy that `Augmented` made
    label: Any
    distance: float
    image: Any  # None unless `training_images` were given
    words: list[Word]  # those that the two share most, with their patches in the query
    own_patches: dict[int, np.ndarray]  # and, by word, in the neighbour's image


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `explain` found: `evidence.shares.sum() + bias` is `score`.

    Attributes
    ----------
    image, image_size
        The image as it was given, and its (width, height).
    label, against
        The class that is explained, and the one that it is compared with, or None.
    probability : float or None
        That of `label`.
    prediction
        The model's own answer.
    score, bias : float
    evidence : Evidence
        Each patch's `positions`, `sizes`, `words` and `shares`, and the `word_shares`. The patches
        of a linear pixel model are its pixels. KNN on pixels has only neighbours to show.
    neighbors : list of Neighbor
        Nearest first. Empty unless the classifier is KNN.
    notes : list of str
        What a reader needs in order to read the rest correctly.
    intensity : Intensity
        The channels and the range in which the model reads images, and plots show them.
    """

    image: Any
    image_size: tuple[int, int]
    label: Any
    against: Any
    probability: float | None
    prediction: Any
    score: float
    bias: float
    evidence: Evidence
    neighbors: list[Neighbor]
    notes: list[str]
    intensity: Intensity

    def __repr__(self) -> str:
        return f"<Explanation of {self.label!r}: score {self.score:.3g}>"

    def picture(self, image: Any, max_side: int | None = None) -> Picture:
        """The explained `image`, or that of a neighbour, as the model sees it."""
        return load_picture(Mapped(image, self.intensity), max_side)

    def top_words(self, count: int = 8) -> list[Word]:
        """The words that speak most for the class, then a quarter that speak most against it."""
        shares = self.evidence.word_shares
        helpful, harmful = (_words(self.evidence, merit, count) for merit in (shares, -shares))
        harmful = harmful[: max(count // 4, count - len(helpful))]
        return helpful[: count - len(harmful)] + harmful[::-1]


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

    Examples
    --------
    >>> from bovw import make_model
    >>> ramp = np.tile(np.arange(64, 192, 4, dtype=np.uint8), (32, 1))
    >>> model = make_model("pixels", "linear").fit([ramp, ramp.T], ["across", "down"])
    >>> why = explain(model, ramp)
    >>> why.label, bool(np.isclose(why.evidence.shares.sum() + why.bias, why.score))
    ('across', True)
    """
    check_count("n_neighbors", n_neighbors)
    query = _Query(model, image)
    (answer,) = predict(model, [image])
    classes, classifier = query.classifier.classes_.tolist(), query.classifier
    column = _column(answer.label if label is None else label, classes)
    rival = None if against is None else _column(against, classes)
    if rival == column:
        raise BovwError(f"{against!r} is the class being explained. Compare it with another.")
    neighbors = []
    if isinstance(classifier, KNN):
        form = likeness_margin(classifier, query.rows[-1], column, rival)
        neighbors = _neighbors(query, n_neighbors, _rows_an_image(model), training_images)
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


class _Query:
    """One image on its way through a model."""

    def __init__(self, model: Any, image: Any) -> None:
        check_is_fitted(model)
        steps = _structure.steps(model)
        _check_steps(steps)
        self.model, self.image, self.size = model, image, load_picture(image, 64).size
        self.encoder, self.between, self.classifier = copy(steps[0]), steps[1:-1], steps[-1]
        self.encoder.fade_unfamiliar = False  # the label comes from the row at its full length
        self.rows = trace(self.between, np.asarray(self.encoder.transform([image]))[0])

    def split(self, form: LinearForm) -> tuple[Evidence, float]:
        """The patches' parts of a score on the last row, and the part that no patch has."""
        if isinstance(self.encoder, Pixels) and isinstance(self.classifier, KNN):
            nothing = np.empty(0)
            evidence = Evidence(np.empty((0, 2)), nothing, np.empty(0, int), nothing, nothing)
            return evidence, float(form.coefficients @ self.rows[-1])
        coefficients, bias = pull_back(form, self.between, self.rows)
        if isinstance(self.encoder, Pixels):
            # From mid-grey, since from zero a black pixel could never count.
            shares = coefficients * (self.rows[0] - MID_GREY)
            return self._by_pixel(shares), float(bias + MID_GREY * coefficients.sum())
        return self._by_patch(coefficients), bias

    def _by_patch(self, coefficients: np.ndarray) -> Evidence:
        """Where a signed sum nearly cancels, its terms are huge multiples of it, and mere noise.

        What those columns add to the score is therefore shared evenly by the word's patches.
        """
        row, whole = self.rows[0], self.encoder.evidence(self.image, coefficients)
        if row.min() >= 0:
            return whole
        steady = abs(row) > _CANCELLED * np.median(abs(row[row != 0]))
        part = self.encoder.evidence(self.image, coefficients * steady)
        rest = whole.word_shares - part.word_shares
        counts = np.bincount(whole.words, minlength=len(rest))
        unowned = rest[counts == 0].sum() / len(whole.words)  # words that are no patch's first
        return whole._replace(shares=part.shares + ratio(rest, counts)[whole.words] + unowned)

    def _by_pixel(self, shares: np.ndarray) -> Evidence:
        height, width = self.encoder.image_shape_[:2]
        count, cell = height * width, np.divide(self.size, (width, height))
        centres = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) * cell
        shares = shares.reshape(count, -1).sum(axis=1)
        return Evidence(centres, np.full(count, cell.max()), np.full(count, -1), shares, shares[:0])


def _check_steps(steps: list[Any]) -> None:
    first = steps[0]
    if not isinstance(first, StreamingEncoder | Pixels) or not hasattr(steps[-1], "classes_"):
        raise BovwError(
            "A model is explained if it goes from one of bovw's encoders, or Pixels, to a "
            f"classifier. This one goes from {type(first).__name__} to {type(steps[-1]).__name__}."
        )
    if isinstance(getattr(getattr(first, "vocabulary_", None), "extractor", None), Precomputed):
        raise BovwError("This model takes precomputed descriptors, which have no image to show.")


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


def _words(evidence: Evidence, merit: np.ndarray, count: int) -> list[Word]:
    """The best by `merit`, of the words that have a patch to show."""
    merit = merit * np.isin(np.arange(len(merit)), evidence.words)
    frames = np.column_stack([evidence.positions, evidence.sizes])
    strongest = np.argsort(-abs(evidence.shares), kind="stable")
    frames, words = frames[strongest], evidence.words[strongest]
    best = np.argsort(-merit, kind="stable")[:count].tolist()
    return [
        Word(n, float(evidence.word_shares[n]), frames[words == n]) for n in best if merit[n] > 0
    ]


def _rows_an_image(model: Any) -> int:
    wrapper = _structure.augmentation(model)
    return wrapper.n_views_ if wrapper else 1


def _neighbors(query: _Query, count: int, views: int, images: Any) -> list[Neighbor]:
    knn = query.classifier
    trained_on = len(knn.labels_) // views
    images = [None] * trained_on if images is None else as_images(images)
    if len(images) != trained_on:
        raise BovwError(
            f"The model was trained on {trained_on} images, not {len(images)}. "
            "Pass the same training images, in the same order."
        )
    (distances,), (numbers,) = knn.kneighbors(query.rows[-1][None], count)
    pairs = zip(numbers.tolist(), distances.tolist(), strict=True)
    return [_neighbor(query, *pair, views, images) for pair in pairs if np.isfinite(pair[1])]


def _neighbor(
    query: _Query, number: int, distance: float, views: int, images: Sequence[Any]
) -> Neighbor:
    knn, (position, view) = query.classifier, divmod(number, views)
    evidence, _ = query.split(likeness(knn, query.rows[-1], np.array([number])))
    words, own = _words(evidence, evidence.word_shares, _SHARED_WORDS), {}
    if (image := images[position]) is not None:
        other = _Query(query.model, image)
        _check_same(other, position, number - view)
        theirs, _ = other.split(LinearForm(query.rows[-1].astype(float)))
        wanted = np.isin(np.arange(len(theirs.word_shares)), [word.number for word in words])
        own = {word.number: word.patches for word in _words(theirs, wanted * 1, len(words))}
    label = knn.classes_.tolist()[knn.labels_[number]]
    return Neighbor(position, view, label, distance, image, words, own)


def _check_same(other: _Query, position: int, number: int) -> None:
    """Images in another order would put the wrong picture beside the right distance."""
    knn = other.classifier
    nearest = knn.kneighbors(other.rows[-1][None], 1, return_distance=False).item()
    stored = training_row(knn, number)
    if np.linalg.norm(training_row(knn, nearest) - stored) > 0.05 * np.linalg.norm(stored):
        raise BovwError(
            f"Training image {position} is not the one that the model was trained on. "
            "Pass the same training images, in the same order."
        )
