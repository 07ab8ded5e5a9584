"""What two rows have in common, column by column, under each of KNN's metrics."""

import numpy as np

from bovw.classifiers import KNN
from bovw.classifiers.knn.distances import METRICS
from bovw.classifiers.rows import dense
from bovw.explanation.linear_form import LinearForm, ratio


def training_row(knn: KNN, number: int) -> np.ndarray:
    return dense(knn.training_matrix()[[number]])[0].astype(float)


def likeness(knn: KNN, query: np.ndarray, numbers: np.ndarray) -> LinearForm:
    """The mean likeness of `query` to the training rows `numbers`, as a form on `query`."""
    compared = knn.embed(query[None])[0].astype(float)
    total = np.zeros(len(compared))
    for number in numbers:
        terms, whole = METRICS[knn.metric].overlap(compared, training_row(knn, number))
        total += terms / (whole or 1) / len(numbers)
    if hasattr(knn, "whitening_"):
        return LinearForm(*knn.whitening_.pull_back(ratio(total, compared), query))
    return LinearForm(ratio(total, compared))


def likeness_margin(knn: KNN, query: np.ndarray, column: int, rival: int | None) -> LinearForm:
    """How much more `query` is like its nearest rows of one class than those of the others."""
    order = knn.kneighbors(query[None], len(knn.labels_), return_distance=False)[0]
    labels = knn.labels_[order]
    own, others = order[labels == column], order[labels != column]
    others = others if rival is None else order[labels == rival]
    count = min(knn.n_neighbors_, len(own), len(others))
    return likeness(knn, query, own[:count]).minus(likeness(knn, query, others[:count]))
