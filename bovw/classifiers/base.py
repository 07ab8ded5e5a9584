"""What the classifiers share: checked input, and predictions from one table of scores."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw.classifiers.rows import Rows

_ROWS = {"accept_sparse": "csr", "dtype": [np.float32, np.float64]}


class Classifier(ClassifierMixin, BaseEstimator):
    """Derives every prediction from `_logits`, so that labels and probabilities agree."""

    calibrate: bool

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable label of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """The natural logarithm of `predict_proba`, exact where that rounds to 0."""
        return log_softmax(self._logits(self._query_rows(X)), axis=1)

    def _logits(self, rows: Rows) -> np.ndarray:
        """Log probabilities, up to a constant for each row."""
        raise NotImplementedError

    def _training_rows(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Rows, np.ndarray]:
        """Set `classes_`, and return the rows with the number of each one's class."""
        check_choice("calibrate", self.calibrate, [False, True])
        rows, y = validate_data(self, X, y, **_ROWS)
        check_classification_targets(np.tile(y, 2))  # or one-image classes pass for regression
        if groups is not None and np.shape(groups) != (rows.shape[0],):
            raise BovwError(
                f"groups needs one value for each of the {rows.shape[0]} rows, "
                f"but has shape {np.shape(groups)}."
            )
        self.classes_, labels = np.unique(y, return_inverse=True)
        return rows, labels

    def _query_rows(self, X: ArrayLike) -> Rows:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ROWS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
