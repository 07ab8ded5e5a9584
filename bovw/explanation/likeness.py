"""What two rows have in common, column by column, under each of KNN's metrics."""

import numpy as np

from bovw.classifiers import KNN
from bovw.classifiers.rows import dense
from bovw.explanation.linear_form import LinearForm, ratio

# For each metric, the terms and their divisor. A term is what a column saves of the distance that
# two rows with no word in common would have, so identical rows have a likeness of 1.
_OVERLAPS = {
    "cosine": lambda a, b: (a * b, np.sqrt((a @ a) * (b @ b))),
    "l2": lambda a, b: (2 * a * b, a @ a + b @ b),
    "l1": lambda a, b: (abs(a) + abs(b) - abs(a - b), abs(a).sum() + abs(b).sum()),
    "hellinger": lambda a, b: (np.sqrt(a * b), np.sqrt(a.sum() * b.sum())),
    "chi2": lambda a, b: (ratio(4 * a * b, a + b), a.sum() + b.sum()),
}


def training_row(knn: KNN, number: int) -> np.ndarray:
    return dense(knn.training_matrix()[[number]])[0].astype(float)


def likeness(knn: KNN, query: np.ndarray, numbers: np.ndarray) -> LinearForm:
    """The mean likeness of `query` to the training rows `numbers`, as a form on `query`."""
    query, total = query.astype(float), np.zeros(len(query))
    for number in numbers:
        terms, whole = _OVERLAPS[knn.metric](query, training_row(knn, number))
        total += terms / (whole or 1) / len(numbers)
    return LinearForm(ratio(total, query))


def likeness_margin(knn: KNN, query: np.ndarray, column: int, rival: int | None) -> LinearForm:
    """How much more `query` is like its nearest rows of one class than those of the others."""
    order = knn.kneighbors(query[None], len(knn.labels_), return_distance=False)[0]
    labels = knn.labels_[order]
    own, others = order[labels == column], order[labels != column]
    others = others if rival is None else order[labels == rival]
    count = min(knn.n_neighbors_, len(own), len(others))
    return likeness(knn, query, own[:count]).minus(likeness(knn, query, others[:count]))
