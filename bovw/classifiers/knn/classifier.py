"""The k-nearest-neighbour classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count
from bovw._saved import Saved, check_shape
from bovw.classifiers.base import LEARNED, OPTIONAL, Classifier
from bovw.classifiers.folds import Grouping, affordable_rows
from bovw.classifiers.knn.context import Context, prior_cues
from bovw.classifiers.knn.distances import METRICS
from bovw.classifiers.knn.hubs import hub_stretch
from bovw.classifiers.knn.neighbors import nearest, row_lengths
from bovw.classifiers.knn.votes import vote_shares
from bovw.classifiers.rows import Rows, check_counts

_VOTERS = (1, 3, 5, 10, 20)
_CONTEXT = 50  # neighbours beyond the voters that inform the confidence


class KNN(Classifier):
    """Let the nearest training rows vote. A tie goes to the class of the nearer neighbour.

    An empty (all-zero) row is near only to other empty rows. A query with no neighbour to go on
    gets the class priors.

    Parameters
    ----------
    n_neighbors : int or "auto"
        The number of voters, or all the training rows if they are fewer. "auto" takes the number
        with the best leave-one-out mean per-class accuracy.
    metric : {"cosine", "l1", "l2", "hellinger", "chi2"}
        The last two need rows without negative values.
    weights : {"uniform", "distance"}
        A vote counts 1, or 1 / distance.
    local_scaling : bool
        Lengthen distances to the training rows that are near to everything, the hubs. The
        distances that `kneighbors` gives are then the scaled ones.
    calibrate : bool
        Give probabilities from the distances in a wider neighbourhood, with a temperature fitted
        on leave-one-out scores, in place of shares of the vote. It changes no label.

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    rows_ : array of shape (n_rows, n_features)
        The training rows, not copied. Of sparse rows, the CSR values.
    row_columns_, row_starts_ : arrays
        The CSR indices and index pointers of sparse rows; empty for dense rows.
    labels_, lengths_, stretch_ : arrays of shape (n_rows,)
        Each row's place in `classes_`, its length as the metric sees it, and the factor on
        distances to it.
    n_neighbors_ : int
    cue_range_, cue_weights_ : arrays of shape (2, 4) and (n_classes + 5,)
        How calibration reads the neighbourhood of a query.
    temperature_ : float
        1 without calibration.
    n_features_in_ : int

    Examples
    --------
    >>> KNN(1).fit([[5, 0], [0, 5]], ["sea", "town"]).predict([[3, 1]]).tolist()
    ['sea']
    """

    saved = Saved(
        (
            *LEARNED,
            "class_prior_",
            "rows_",
            "row_columns_",
            "row_starts_",
            "labels_",
            "lengths_",
            "n_neighbors_",
            "stretch_",
            "cue_range_",
            "cue_weights_",
        ),
        OPTIONAL,
    )

    def __init__(
        self,
        n_neighbors: int | str = 10,
        metric: str = "cosine",
        weights: str = "uniform",
        *,
        local_scaling: bool = False,
        calibrate: bool = False,
        target_recall: Mapping[Any, float] | None = None,
        max_error: float | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.local_scaling = local_scaling
        self.calibrate = calibrate
        self.target_recall = target_recall
        self.max_error = max_error

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Keep the rows. In held-out scores, rows of one of the `groups` are held out together."""
        if not (choose := self.n_neighbors == "auto"):
            check_count("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, METRICS)
        check_choice("weights", self.weights, ["uniform", "distance"])
        check_choice("local_scaling", self.local_scaling, [False, True])
        rows, self.labels_ = self._training_rows(X, y, groups)
        self._check_sign(rows)
        if sparse.issparse(rows):
            self.rows_, self.row_columns_, self.row_starts_ = rows.data, rows.indices, rows.indptr
        else:
            self.rows_ = rows
            self.row_columns_ = self.row_starts_ = np.empty(0, np.int32)
        self.lengths_ = row_lengths(rows, METRICS[self.metric])
        self.class_prior_ = np.bincount(self.labels_) / len(self.labels_)
        self.cue_range_, self.cue_weights_ = prior_cues(len(self.classes_))
        self.temperature_ = 1.0
        self.n_neighbors_ = 1 if choose else int(self.n_neighbors)
        self.stretch_ = np.ones(len(self.labels_), np.float32)
        if self.local_scaling or choose or self._calibrates:
            grouping = self._group_rows(rows, self.labels_, groups)
            if self.local_scaling:
                self.stretch_ = hub_stretch(rows, self.lengths_, METRICS[self.metric], grouping)
            if choose or self._calibrates:
                self._learn_from_held_out(rows, grouping)
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Distances and row numbers, each of shape (n_queries, n_neighbors), nearest first.

        Without `X`, the neighbours of each training row among the others.
        """
        check_is_fitted(self)
        check_count("n_neighbors", n_neighbors, optional=True)
        k = n_neighbors or self.n_neighbors_
        if X is not None:
            distances, indices = self._nearest(self._query_rows(X), k)
        else:
            distances, indices = _without_self(*self._nearest(self.training_matrix(), k + 1))
        return (distances, indices) if return_distance else indices

    def training_matrix(self) -> Rows:
        """The training rows, dense or sparse as they were given."""
        if self.rows_.ndim == 2:
            return self.rows_
        shape = (len(self.labels_), self.n_features_in_)
        return sparse.csr_array((self.rows_, self.row_columns_, self.row_starts_), shape)

    def _check_sign(self, rows: Rows) -> None:
        if METRICS[self.metric].counts_only:
            check_counts(rows, f"KNN(metric={self.metric!r})", 'Use "cosine", "l1" or "l2".')

    def _nearest(
        self, queries: Rows, k: int, groups: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        self._check_sign(queries)
        k = min(k, len(self.labels_))
        return nearest(
            queries,
            self.training_matrix(),
            self.lengths_,
            METRICS[self.metric],
            k,
            self.stretch_,
            groups,
        )

    def _class_scores(self, rows: Rows) -> np.ndarray:
        distances, indices = self._nearest(rows, self.n_neighbors_ + _CONTEXT * self._calibrates)
        shares = self._shares(distances, indices, self.n_neighbors_)
        with np.errstate(divide="ignore"):
            logits = np.log(shares)
        if self._calibrates:
            context = self._context(distances, indices)
            logits = context.log_proba(self.cue_range_, self.cue_weights_)
        unrelated = np.isclose(distances / self.stretch_[indices], METRICS[self.metric].unrelated)
        logits[unrelated.all(axis=1) | ~shares.any(axis=1)] = (
            np.log(self.class_prior_) * self.temperature_
        )
        return logits

    def _shares(self, distances: np.ndarray, indices: np.ndarray, k: int) -> np.ndarray:
        """Each class's share of the vote of the `k` nearest."""
        labels = self.labels_[indices[:, :k]]
        return vote_shares(distances[:, :k], labels, len(self.classes_), self.weights)

    def _context(self, distances: np.ndarray, indices: np.ndarray) -> Context:
        near = slice(self.n_neighbors_ + _CONTEXT)
        shares = self._shares(distances, indices, self.n_neighbors_)
        return Context.around(distances[:, near], self.labels_[indices[:, near]], shares)

    def _learn_from_held_out(self, rows: Rows, grouping: Grouping) -> None:
        """Choose the number of voters and calibrate, from one search among the training rows."""
        sample = grouping.sample(affordable_rows(rows.shape[0] * (rows.shape[1] + 100)))
        scores = np.empty((0, len(self.classes_)))
        if len(sample):
            most, folds = max(self.n_neighbors_, *_VOTERS) + _CONTEXT, grouping.folds()
            queries = rows if len(sample) == rows.shape[0] else rows[sample]
            found = self._nearest(queries, most, (folds[sample], folds))
            labels, images = self.labels_[sample], len(np.unique(grouping.groups[sample]))
            if self.n_neighbors == "auto":
                rarity = 1 / np.bincount(labels)[labels]
                right = [
                    rarity @ (self._shares(*found, k).argmax(axis=1) == labels) for k in _VOTERS
                ]
                self.n_neighbors_ = _VOTERS[np.argmax(right)]
            if self._calibrates:
                context = self._context(*found)
                self.cue_range_, self.cue_weights_ = context.fit_cues(labels, images)
                scores = context.log_proba(self.cue_range_, self.cue_weights_)
        if self._calibrates:
            self._calibrate(rows, grouping, np.ones(rows.shape[0]), sample, scores)

    def check_saved(self) -> None:
        """Raise ValueError unless the learned arrays fit together: kernels do not check bounds."""
        super().check_saved()
        shape = len(self.labels_), self.n_features_in_
        check_shape(self, self.classes_.shape, "class_prior_")
        check_shape(self, shape[:1], "labels_", "lengths_", "stretch_")
        if self.rows_.ndim == 1:
            self.training_matrix().check_format()
        else:
            check_shape(self, shape, "rows_")
        if self.n_neighbors_ < 1:
            raise ValueError("no neighbours vote")
        if not np.isin(self.labels_, np.arange(len(self.classes_))).all():
            raise ValueError("a training row has no class")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric in METRICS and METRICS[self.metric].counts_only
        return tags


def _without_self(distances: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    others = indices != np.arange(len(indices))[:, None]
    others[others.all(axis=1), -1] = False  # a row that its own copies pushed off the list
    return distances[others].reshape(len(others), -1), indices[others].reshape(len(others), -1)
