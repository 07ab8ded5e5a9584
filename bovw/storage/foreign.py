"""What is saved of scikit-learn's classes, which cannot declare it themselves.

Their parameters come and go, so each entry lists the lasting ones that bear on results.
"""

from collections.abc import Callable
from typing import Any

from bovw._saved import Saved, check_shape

DECLARATIONS = {
    "pipeline": Saved(parameters=("steps",)),
    "feature_union": Saved(
        parameters=("transformer_list", "transformer_weights", "verbose_feature_names_out")
    ),
    "multinomial_nb": Saved(
        learned=(
            *("classes_", "class_count_", "class_log_prior_"),
            *("feature_count_", "feature_log_prob_", "n_features_in_"),
        ),
        parameters=("alpha", "force_alpha", "fit_prior", "class_prior"),
    ),
    "standard_scaler": Saved(
        learned=("mean_", "var_", "scale_", "n_samples_seen_", "n_features_in_"),
        parameters=("copy", "with_mean", "with_std"),
    ),
    "pca": Saved(
        learned=(
            *("components_", "mean_", "explained_variance_", "explained_variance_ratio_"),
            *("singular_values_", "noise_variance_", "n_components_", "n_samples_"),
            "n_features_in_",
        ),
        parameters=(
            *("n_components", "copy", "whiten", "svd_solver", "tol", "iterated_power"),
            *("n_oversamples", "power_iteration_normalizer", "random_state"),
        ),
    ),
}


def _check_multinomial_nb(bayes: Any) -> None:
    n_classes = len(bayes.classes_)
    check_shape(bayes, (n_classes,), "classes_", "class_count_", "class_log_prior_")
    check_shape(bayes, (n_classes, bayes.n_features_in_), "feature_count_", "feature_log_prob_")


CHECKS: dict[str, Callable[[Any], None]] = {"multinomial_nb": _check_multinomial_nb}
