"""Splitting labelled images so that no picture is on both sides."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import PredefinedSplit

from bovw._checks import check_count
from bovw._errors import BovwError


class Split(NamedTuple):
    """Positions of the `search` and `test` images, and the folds `cv` within `search`."""

    search: np.ndarray
    test: np.ndarray
    cv: PredefinedSplit


def split_images(
    labels: Sequence[Any],
    groups: ArrayLike,
    n_folds: int = 3,
    test_size: float = 0.2,
    random_state: int = 0,
) -> Split:
    """Set `test_size` of each class aside and deal the rest into folds, never parting a group.

    A class with two groups is not tested. A class with one is always trained on and never scored.

    Parameters
    ----------
    labels : sequence
    groups : array of shape (n_images,)
        Equal for the images that belong together, as `group_copies` gives them.
    n_folds : int, default=3
        There are fewer if no class could reach them all.
    test_size : float, default=0.2
        The share of each class's groups that is set aside.
    random_state : int, default=0

    Returns
    -------
    Split
        The positions of the `search` and `test` images, and the folds `cv` within `search`.

    Examples
    --------
    >>> split = split_images(["cat"] * 10 + ["dog"] * 10, groups=np.arange(20) // 2)
    >>> len(split.search), len(split.test), split.cv.get_n_splits()
    (16, 4, 3)
    """
    check_count("folds", n_folds, least=2)
    if not 0 < test_size < 1:
        raise BovwError(f"The test size must be a share between 0 and 1, not {test_size}.")
    groups, rng = np.asarray(groups), np.random.default_rng(random_state)
    classes = [rng.permutation(members) for members in _groups_by_class(labels, groups)]
    if sum(len(members) >= 3 for members in classes) < 2:
        raise BovwError(
            "Tuning needs at least three different pictures in each of two classes: to train, to "
            "validate and to test. Add images, or train without tuning."
        )
    parts = [np.split(members, [_test_count(len(members), test_size)]) for members in classes]
    tested = np.isin(groups, np.concatenate([test for test, _ in parts]))
    n_folds = min(n_folds, max(len(rest) for _, rest in parts))
    dealt = np.concatenate([rest for _, rest in parts if len(rest) > 1])
    fold = {group: turn % n_folds for turn, group in enumerate(dealt)}
    cv = PredefinedSplit([fold.get(group, -1) for group in groups[~tested]])
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested), cv)


def _test_count(size: int, share: float) -> int:
    return max(0, min(max(1, round(share * size)), size - 2))


def _groups_by_class(labels: Sequence[Any], groups: np.ndarray) -> list[list[Any]]:
    """A group with several labels goes with the rarest, which can least afford to lose it."""
    sizes, classes = Counter(labels), defaultdict(list)
    commonest_first = sorted(zip(groups, labels, strict=True), key=lambda pair: -sizes[pair[1]])
    for group, label in dict(commonest_first).items():
        classes[label].append(group)
    return list(classes.values())
