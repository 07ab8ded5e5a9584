"""One image on its way through a model, and the split of a score between its patches."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bovw import _structure
from bovw._errors import BovwError
from bovw.classifiers import KNN
from bovw.encoding import Evidence, StreamingEncoder
from bovw.explanation.linear_form import (
    LinearForm,
    pull_back,
    ratio,
    trace,
    without_column_names,
)
from bovw.features import Pixels, Precomputed
from bovw.images import load_picture

MID_GREY = 127.5
_CANCELLED = 0.4  # of the typical value in a row


class Query:
    """One image on its way through a model."""

    def __init__(self, model: Any, image: Any) -> None:
        check_is_fitted(model)
        steps = _structure.steps(model)
        _check_steps(steps)
        self.model, self.image, self.size = model, image, load_picture(image, 64).size
        self.encoder, self.between = copy(steps[0]), steps[1:-1]
        self.classifier = without_column_names(steps[-1])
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
