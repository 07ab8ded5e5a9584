"""Whether the learned arrays of a loaded object fit together.

A checksum says only that the bytes are those written, and kernels do not check bounds.
Vocabularies and indexes check themselves when they are built.
"""

from typing import Any

import numpy as np


def check_shapes(name: str, built: Any) -> None:
    """Raise ValueError unless the fitted object `built`, of the stored type `name`, is whole."""
    if name in _CHECKS:
        _CHECKS[name](built)


def _expect(built: Any, shape: tuple[int, ...], *attributes: str) -> None:
    for attribute in attributes:
        if (found := getattr(built, attribute).shape) != shape:
            raise ValueError(f"{attribute.strip('_')} has the shape {found}, not {shape}")


def _tf_idf(weights: Any) -> None:
    _expect(weights, (weights.n_features_in_,), "idf_")


def _knn(knn: Any) -> None:
    from scipy import sparse

    n_classes, shape = len(knn.classes_), (len(knn.labels_), knn.n_features_in_)
    _expect(knn, (n_classes,), "classes_", "class_prior_")
    _expect(knn, shape[:1], "labels_", "lengths_", "stretch_")
    if knn.rows_.ndim == 1:
        sparse.csr_array((knn.rows_, knn.row_columns_, knn.row_starts_), shape).check_format()
    else:
        _expect(knn, shape, "rows_")
    if knn.n_neighbors_ < 1:
        raise ValueError("no neighbours vote")
    if not np.isin(knn.labels_, np.arange(n_classes)).all():
        raise ValueError("a training row has no class")


def _bayes(bayes: Any) -> None:
    n_classes = len(bayes.classes_)
    _expect(bayes, (n_classes,), "classes_", "class_count_", "class_log_prior_")
    _expect(bayes, (n_classes, bayes.n_features_in_), "feature_count_", "feature_log_prob_")


def _linear(linear: Any) -> None:
    n_classes = len(linear.classes_)
    n_scores = 1 if n_classes == 2 else n_classes
    _expect(linear, (n_classes,), "classes_", "empty_proba_")
    _expect(linear, (n_scores,), "intercept_")
    _expect(linear, (n_scores, linear.n_features_in_), "coef_")


_CHECKS = {
    "tf_idf": _tf_idf,
    "knn": _knn,
    "naive_bayes": _bayes,
    "multinomial_nb": _bayes,
    "linear": _linear,
}

# For classes that do not yet declare `saved`.
# ruff: noqa: E501
LEARNED = {
    "bag_of_words": "vocabulary_",
    "encoder_union": "encoders_ weights_",
    "vlad": "vocabulary_",
    "fisher_vector": "vocabulary_",
    "tf_idf": "idf_ length_ n_features_in_",
    "knn": "classes_ class_prior_ rows_ row_columns_ row_starts_ labels_ lengths_ temperature_ n_neighbors_ stretch_ cue_range_ cue_weights_ n_features_in_",
    "naive_bayes": "classes_ class_count_ class_log_prior_ feature_count_ feature_log_prob_ n_features_in_ temperature_",
    "linear": "classes_ coef_ intercept_ alpha_ empty_proba_ temperature_ n_features_in_",
    "pixels": "image_shape_",
    "augmented": "estimator_",
    "image_index": "extractor_ contents_ next_number_",
}
