"""The folds of a search that was given only their number."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from bovw._errors import BovwError
from bovw._structure import steps, walk
from bovw.encoding.base import Encoder
from bovw.evaluation import group_copies
from bovw.features import Precomputed
from bovw.images import checked_images
from bovw.images.picture import is_image
from bovw.tuning.sharing import reads_images


def grouped_folds(cv: Any, estimator: Any, X: Any, y: Any, groups: Any, verbose: int) -> Any:
    """In place of a mere number, folds that part no stated group and no repeat shots.

    A splitter is the user's own choice, and stays. So does the number, if nothing belongs together.
    """
    if not (cv is None or isinstance(cv, Integral)):
        return cv
    if _is_given_pixels(estimator, X):
        groups = group_copies(X, "Finding repeat shots" if verbose else None, groups=groups)
    if groups is None or (n_groups := len(np.unique(groups))) == len(groups):
        return cv
    if n_groups < 2:
        raise BovwError(
            "All the images are in one group, so none can be held out. Add other objects, or pass "
            "a splitter such as StratifiedKFold() as cv."
        )
    kind = StratifiedGroupKFold if is_classifier(estimator) else GroupKFold
    splitter = kind(min(5 if cv is None else int(cv), n_groups))
    return [(train, test) for train, test in splitter.split(X, y, groups) if len(test)]


def _is_given_pixels(estimator: Any, X: Any) -> bool:
    """Whether `X` holds images, rather than rows or descriptors that were computed before."""
    encoders = (part for _, part in walk(estimator) if isinstance(part, Encoder))
    return (
        reads_images(steps(estimator)[0])
        and not any(isinstance(one.resolved_extractor(), Precomputed) for one in encoders)
        and all(map(is_image, checked_images(X)))
    )
