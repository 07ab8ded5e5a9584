"""TF-IDF weighting of word counts."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw._runtime.threads import map_blocks
from bovw._saved import Saved, check_shape
from bovw.encoding.fading import faded_length, trust_in_totals

_TERM_FREQUENCIES = {"raw": np.positive, "sqrt": np.sqrt, "log": np.log1p}
_SMOOTHING = 0.2  # of the mean total, added to each word's, so that a rare word is not blown up
_BLOCK_VALUES = 1 << 19  # a block stays in the cache between the steps


class TfIdf(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Damp repeated words, favour rare ones, and give every row the same length.

    Parameters
    ----------
    tf : {"sqrt", "raw", "log"}
        A count n becomes sqrt(n), n or log(1 + n).
    idf : {"smooth", "plain", "collection", None}
        For a word in df of D training images, log((1 + D) / (1 + df)) + 1, or the textbook
        log(D / df), which is 0 for a word in every image and is taken as 0 for a word in none.
        "collection" suits patches on a grid, where most words occur in most images. It asks how
        much a word occurs: if its damped counts sum to t over the training images, and m is the
        mean of those sums, its weight is sqrt((1 + 1.2 m) / (1 + 0.2 m + t)).
    norm : {"scaled", "l2", "l1", None}
        "l2" and "l1" give rows of length 1. "scaled" gives them the mean L2 length of the
        training rows, which naive Bayes needs: on unit rows its prior outweighs the evidence.
    keep_faded : bool
        Pass on the doubt of a `BagOfWords` with `fade_unfamiliar`: counts whose total falls just
        short of a whole number get a length up to 1% short.
    copy : bool
        False lets `transform` overwrite floating-point counts, which halves the memory.

    Attributes
    ----------
    idf_ : array of shape (n_features,)
    length_ : float
        The length of a normalised row.
    n_features_in_ : int

    References
    ----------
    Sivic and Zisserman, "Video Google: a text retrieval approach to object matching in videos",
    2003.

    Examples
    --------
    >>> TfIdf(idf=None, norm="l2").fit_transform([[9.0, 16.0]])
    array([[0.6, 0.8]], dtype=float32)
    """

    saved = Saved(learned=("idf_", "length_", "n_features_in_"))

    def __init__(
        self,
        tf: str = "sqrt",
        idf: str | None = "smooth",
        norm: str | None = "scaled",
        *,
        keep_faded: bool = False,
        copy: bool = True,
    ) -> None:
        self.tf = tf
        self.idf = idf
        self.norm = norm
        self.keep_faded = keep_faded
        self.copy = copy

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the weight of each word from counts of shape (n_images, n_features)."""
        check_choice("tf", self.tf, _TERM_FREQUENCIES)
        check_choice("idf", self.idf, ["smooth", "plain", "collection", None])
        check_choice("norm", self.norm, ["scaled", "l2", "l1", None])
        counts = self._counts(X, reset=True)
        self.idf_ = self._inverse_frequency(counts)
        self.length_ = self._mean_length(counts) if self.norm == "scaled" else 1.0
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Weight the counts. Sparse rows stay sparse, and empty rows stay empty."""
        check_is_fitted(self)
        counts = self._counts(X, reset=False)
        in_place = not self.copy and not sparse.issparse(counts) and counts.flags.writeable
        if sparse.issparse(counts):
            return self._rows(counts)
        rows = counts if in_place else np.empty(counts.shape, counts.dtype)
        _each_block(lambda part: self._rows(counts[part], rows[part]), counts)
        return rows

    def check_saved(self) -> None:
        """Raise unless a loaded object has a weight for each word."""
        check_shape(self, (self.n_features_in_,), "idf_")

    def _counts(self, X: ArrayLike, reset: bool) -> Any:
        counts = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=[np.float32, np.float64]
        )
        if counts.min() < 0:
            raise BovwError(
                "Negative values in data passed to TfIdf, which weights word counts. "
                "VLAD and Fisher vectors need no weighting: leave this step out."
            )
        return counts

    def _inverse_frequency(self, counts: Any) -> np.ndarray:
        if self.idf == "collection":
            blocks = _each_block(lambda part: _sums(self._damp(counts[part])), counts)
            totals = sum(blocks, np.zeros(counts.shape[1]))
            totals += 1 + _SMOOTHING * totals.mean()
            return np.sqrt(totals.mean() / totals)
        df, images = _images_per_word(counts), counts.shape[0]
        if self.idf == "smooth":
            return np.log((1 + images) / (1 + df)) + 1
        if self.idf == "plain":
            return np.log(images / np.where(df > 0, df, images))
        return np.ones(len(df))

    def _mean_length(self, counts: Any) -> float:
        blocks = _each_block(lambda part: _lengths(self._weigh(counts[part]), "l2"), counts)
        lengths = np.concatenate(blocks)
        return float(lengths[lengths > 0].mean(dtype=float)) if lengths.any() else 1.0

    def _damp(self, counts: Any, out: np.ndarray | None = None) -> Any:
        damp = _TERM_FREQUENCIES[self.tf]
        if not sparse.issparse(counts):
            return damp(counts, out=out)
        rows = counts.copy()
        rows.sum_duplicates()
        rows.data[:] = damp(rows.data)
        return rows

    def _weigh(self, counts: Any, out: np.ndarray | None = None) -> Any:
        rows = self._damp(counts, out)
        if sparse.issparse(rows):
            rows.data *= self.idf_[rows.indices]
        else:
            rows *= self.idf_.astype(rows.dtype)
        return rows

    def _rows(self, counts: Any, out: np.ndarray | None = None) -> Any:
        shares = faded_length(trust_in_totals(_totals(counts))) if self.keep_faded else 1
        rows = self._weigh(counts, out)
        if self.norm is None:
            return rows
        lengths = _lengths(rows, self.norm)
        factors = shares * self.length_ / np.where(lengths > 0, lengths, 1)
        if sparse.issparse(rows):
            rows.data *= np.repeat(factors, np.diff(rows.indptr))
        else:
            rows *= factors[:, None]
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _each_block(function: Any, rows: Any) -> list[np.ndarray]:
    stored = max(1, rows.size // rows.shape[0])
    return map_blocks(function, rows.shape[0], max(1, _BLOCK_VALUES // stored))


def _sums(rows: Any) -> np.ndarray:
    return np.ravel(rows.sum(axis=0))


def _totals(counts: Any) -> np.ndarray:
    return np.ravel(counts.sum(axis=1, dtype=float))


def _images_per_word(counts: Any) -> np.ndarray:
    total = np.zeros(counts.shape[1])
    for start in range(0, counts.shape[0], 255):  # bytes add up fastest, and hold 255
        present = counts[start : start + 255] > 0
        total += np.ravel(present.astype(np.uint8).sum(axis=0, dtype=np.uint8))
    return total


def _lengths(rows: Any, norm: str) -> np.ndarray:
    if norm == "l1":
        return np.ravel(rows.sum(axis=1))
    if sparse.issparse(rows):
        return np.sqrt(np.ravel(rows.power(2).sum(axis=1)))
    return np.sqrt(np.vecdot(rows, rows))
