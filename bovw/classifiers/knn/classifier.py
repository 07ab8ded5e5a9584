"""The k-nearest-neighbour classifier."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count
from bovw._saved import Saved, check_shape
from bovw.classifiers.base import LEARNED, OPTIONAL, Classifier
from bovw.classifiers.folds import Grouping
from bovw.classifiers.knn import format1
from bovw.classifiers.knn.distances import METRICS
from bovw.classifiers.knn.held_out import VOTERS, choose_voters, search_plain, search_whitened
from bovw.classifiers.knn.reference import Reference
from bovw.classifiers.knn.votes import Neighbors, confidence_scores, least_useful_lead
from bovw.classifiers.knn.whitening import PrincipalRows, Whitening
from bovw.classifiers.rows import Rows, check_counts
from bovw.classifiers.weights import balanced

_ROWS = ("rows_", "row_columns_", "row_starts_", "labels_", "lengths_", "stretch_")
_USUAL_VOTERS = 10
_AXES_PER_OBJECT = 2  # further axes only tell the repeat shots of an object apart
_WITNESSES = 60  # the neighbours that inform the confidence, unless the voters are many


class KNN(Classifier):
    """Let the nearest training rows vote. A tie goes to the class of the nearer neighbour.

    An empty (all-zero) row is near only to other empty rows. A query with no neighbour to go on
    gets the class priors, or even odds with calibration.

    Parameters
    ----------
    n_neighbors : int, "auto" or None
        The number of voters, or all the training rows if they are fewer. None means 10, or fewer
        if the smallest class could not fill the vote. "auto" takes the largest of 1, 3, 5, 10 and
        20 whose held-out mean per-class accuracy is within a standard error of the best.
    metric : {"cosine", "l1", "l2", "hellinger", "chi2"}
        The last two compare counts, so they need rows without negative values.
    weights : {"uniform", "distance"}
        A vote counts 1, or 1 / distance.
    balanced : bool
        Divide each vote by the size of its class, so that rare classes can win.
    n_components : int or None
        Compare rows on at most this many principal axes, whitened within the classes and scaled
        to length 1. That is usually more accurate on wide rows, and the model is far smaller.
        Repeat shots add little, so there are at most two axes for each different object.
        "hellinger" and "chi2" have no meaning there, so they always compare the rows as given.
    local_scaling : bool
        Lengthen distances to the training rows that are near to everything, the hubs. The
        distances that `kneighbors` gives are then the scaled ones.
    calibrate : bool
        Give probabilities from the distances in a wider neighbourhood, with a temperature fitted
        on held-out scores, in place of shares of the vote. It changes no label.
    target_recall : dict or None
        For example {"defect": 0.98}: `predict` catches this share of the class on new objects.
    max_error : float or None
        `unsure` marks enough answers for the others to be wrong at most this often. Either
        target turns calibration on.

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    rows_ : array of shape (n_rows, n_features)
        The training rows: not copied, unless they are whitened. Of sparse rows, the CSR values.
    row_columns_, row_starts_ : arrays
        The CSR indices and index pointers of sparse rows; empty for dense rows.
    labels_, lengths_, stretch_ : arrays of shape (n_rows,)
        Each row's place in `classes_`, its length as the metric sees it, and the factor on
        distances to it.
    n_neighbors_ : int
    whitening_ : object
        With `n_components`: the map to the whitened space, which `embed` applies.
    least_lead_ : float
        A vote with less of a lead in the wider neighbourhood is treated as a guess.
    temperature_ : float
        1 without calibration.
    held_out_ : HeldOut
        With calibration: the answers for the training rows, each from a model without its group.
    fingerprints_ : Fingerprints
        With calibration: a sketch of each training row, by which `evaluate` knows repeat shots.
    operating_point_ : OperatingPoint
        With a target: the decision that meets it, and its price.
    n_features_in_ : int

    References
    ----------
    Cover and Hart, "Nearest neighbor pattern classification", 1967.

    Jégou, Harzallah and Schmid, "A contextual dissimilarity measure for accurate and efficient
    image search", 2007.

    Hatch, Kajarekar and Stolcke, "Within-class covariance normalization for SVM-based speaker
    recognition", 2006.

    Examples
    --------
    >>> KNN(1).fit([[5, 0], [0, 5]], ["sea", "town"]).predict([[3, 1]]).tolist()
    ['sea']
    """

    saved = Saved(
        (*LEARNED, *_ROWS, "class_prior_", "n_neighbors_"),
        (*OPTIONAL, "whitening_", "least_lead_", "cue_range_", "cue_weights_"),
    )
    whitening_: Whitening
    cue_range_: np.ndarray  # these two come only from files of format 1
    cue_weights_: np.ndarray

    def __init__(
        self,
        n_neighbors: int | str | None = None,
        metric: str = "cosine",
        weights: str = "uniform",
        *,
        balanced: bool = False,
        n_components: int | None = None,
        local_scaling: bool = False,
        calibrate: bool = False,
        target_recall: Mapping[Any, float] | None = None,
        max_error: float | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.balanced = balanced
        self.n_components = n_components
        self.local_scaling = local_scaling
        self.calibrate = calibrate
        self.target_recall = target_recall
        self.max_error = max_error

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Keep the rows.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        groups : array of shape (n_rows,) or None
            Rows of one group are held out together, as repeat shots always are.
        """
        self._check_parameters()
        rows, self.labels_ = self._training_rows(X, y, groups)
        self._check_sign(rows)
        self.class_prior_ = np.bincount(self.labels_) / len(self.labels_)
        self.n_neighbors_ = self._initial_voters()
        holds_out = self._calibrates or self.n_neighbors == "auto"
        whitens = self.n_components and not METRICS[self.metric].counts_only
        needs_groups = holds_out or whitens or self.local_scaling
        grouping = self._group_rows(rows, self.labels_, groups) if needs_groups else None
        principal, compared = None, rows
        if whitens and grouping:
            most = min(self.n_components or 0, _AXES_PER_OBJECT * grouping.n_objects)
            principal = PrincipalRows.of(rows, most)
            self.whitening_, compared = principal.whiten(self.labels_)
        self._keep(self._prepare(compared, grouping.groups if grouping else None))
        if grouping and holds_out:
            self._learn_from_held_out(rows, principal, grouping)
        return self

    def _class_scores(self, rows: Rows) -> np.ndarray:
        """The log of each class's share of the vote, or with calibration of its wider support."""
        distances, indices = self._nearest(rows, self._neighbors_needed())
        neighbors = Neighbors(distances, self.labels_[indices], self._row_weights()[indices])
        shares = neighbors.vote(self.n_neighbors_, self.weights, len(self.classes_))
        scores = self._confidence(neighbors, shares)
        unrelated = np.isclose(distances / self.stretch_[indices], METRICS[self.metric].unrelated)
        clueless = unrelated.all(axis=1) | ~shares.any(axis=1)
        scores[clueless] = self.temperature_ * np.log(
            getattr(self, "empty_proba_", self.class_prior_)
        )
        return scores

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
        if X is None:
            distances, indices = self._reference().among_themselves(k)
        else:
            distances, indices = self._nearest(self._query_rows(X), k)
        return (distances, indices) if return_distance else indices

    def embed(self, rows: Rows) -> Rows:
        """`rows` as the metric gets them: whitened with `n_components`, and otherwise unchanged."""
        return self.whitening_.apply(rows) if hasattr(self, "whitening_") else rows

    def training_matrix(self) -> Rows:
        """The training rows after `embed`, dense or sparse."""
        if self.rows_.ndim == 2:
            return self.rows_
        shape = (len(self.labels_), self.n_features_in_)
        return sparse.csr_array((self.rows_, self.row_columns_, self.row_starts_), shape)

    def _check_parameters(self) -> None:
        if self.n_neighbors != "auto":
            check_count("n_neighbors", self.n_neighbors, optional=True)
        check_choice("metric", self.metric, METRICS)
        check_choice("weights", self.weights, ["uniform", "distance"])
        check_choice("balanced", self.balanced, [False, True])
        check_count("n_components", self.n_components, optional=True)
        check_choice("local_scaling", self.local_scaling, [False, True])

    def _check_sign(self, rows: Rows) -> None:
        if METRICS[self.metric].counts_only:
            check_counts(rows, f"KNN(metric={self.metric!r})", 'Use "cosine", "l1" or "l2".')

    def _initial_voters(self) -> int:
        if self.n_neighbors is None:
            smallest = np.bincount(self.labels_, self._row_weights()).min()
            return min(_USUAL_VOTERS, round(smallest))
        return 1 if self.n_neighbors == "auto" else int(self.n_neighbors)

    def _row_weights(self) -> np.ndarray:
        ones = np.ones(len(self.labels_))
        return balanced(self.labels_, ones) if self.balanced else ones

    def _prepare(self, rows: Rows, groups: Any) -> Reference:
        reference = Reference.of(rows, METRICS[self.metric])
        return reference.locally_scaled(groups) if self.local_scaling else reference

    def _keep(self, reference: Reference) -> None:
        rows, _, self.lengths_, self.stretch_ = reference
        if sparse.issparse(rows):
            self.rows_, self.row_columns_, self.row_starts_ = rows.data, rows.indices, rows.indptr
        else:
            self.rows_ = rows
            self.row_columns_ = self.row_starts_ = np.empty(0, np.int32)

    def _reference(self) -> Reference:
        return Reference(self.training_matrix(), METRICS[self.metric], self.lengths_, self.stretch_)

    def _nearest(self, queries: Rows, k: int) -> tuple[np.ndarray, np.ndarray]:
        self._check_sign(queries)
        return self._reference().nearest(self.embed(queries), k)

    def _neighbors_needed(self) -> int:
        if hasattr(self, "cue_weights_"):
            return self.n_neighbors_ + format1.BEYOND_VOTERS
        return max(_WITNESSES, 2 * self.n_neighbors_) if self._calibrates else self.n_neighbors_

    def _confidence(self, neighbors: Neighbors, shares: np.ndarray) -> np.ndarray:
        winners = shares.argmax(axis=1)
        if hasattr(self, "cue_weights_"):
            cues = self.cue_range_, self.cue_weights_
            return format1.log_probabilities(neighbors.distances, neighbors.labels, winners, *cues)
        if self._calibrates:
            support = neighbors.support(winners, shares.shape[1])
            return confidence_scores(support, winners, self.least_lead_)
        with np.errstate(divide="ignore"):
            return np.log(shares)

    def _learn_from_held_out(
        self, rows: Rows, principal: PrincipalRows | None, grouping: Grouping
    ) -> None:
        """Choose the number of voters and calibrate, from one search among the training rows."""
        classes, most = len(self.classes_), max(self._neighbors_needed(), *VOTERS)
        held, scores = np.empty(0, int), np.empty((0, classes))
        self.least_lead_ = -np.inf
        if grouping.scorable.any():
            if principal:
                found = search_whitened(principal, self._prepare, grouping, most)
            else:
                found = search_plain(self._reference(), grouping, most)
            held, neighbors = found.held, found.neighbors(self.labels_, self._row_weights())
            vote = partial(neighbors.vote, weights=self.weights, classes=classes)
            if self.n_neighbors == "auto":
                self.n_neighbors_, winners = choose_voters(
                    vote, self.labels_[held], found.folds[held]
                )
            else:
                winners = vote(self.n_neighbors_).argmax(axis=1)
            support = neighbors.support(winners, classes)
            self.least_lead_ = least_useful_lead(support, winners, self.labels_[held])
            scores = confidence_scores(support, winners, self.least_lead_)
        if self._calibrates:
            self._calibrate(rows, grouping, self._row_weights(), held, scores)

    def check_saved(self) -> None:
        """Raise ValueError unless the learned arrays fit together: kernels do not check bounds."""
        super().check_saved()
        count, width = len(self.labels_), self.n_features_in_
        check_shape(self, self.classes_.shape, "class_prior_")
        check_shape(self, (count,), "labels_", "lengths_", "stretch_")
        if hasattr(self, "whitening_"):
            check_shape(self.whitening_, (len(self.whitening_.offset), width), "axes")
            check_shape(self, (count, len(self.whitening_.offset)), "rows_")
        elif self.rows_.ndim == 1:
            self.training_matrix().check_format()
        else:
            check_shape(self, (count, width), "rows_")
        if self.n_neighbors_ < 1:
            raise ValueError("no neighbours vote")
        if not np.isin(self.labels_, np.arange(len(self.classes_))).all():
            raise ValueError("a training row has no class")

    @staticmethod
    def upgrade_saved(version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """Format 1 kept the cues of its confidence model even where it did not use them."""
        if learned and not parameters["calibrate"]:
            del learned["cue_range_"], learned["cue_weights_"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric in METRICS and METRICS[self.metric].counts_only
        return tags
