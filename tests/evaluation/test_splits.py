from collections import Counter

import numpy as np
import pytest

from bovw import BovwError
from bovw.evaluation import split_images


@pytest.mark.parametrize("seed", range(30))
def test_no_group_is_parted_and_every_class_is_always_trained_on(seed):
    rng = np.random.default_rng(seed)
    classes = np.arange(7).repeat([3, 4, *rng.integers(1, 12, 5)])
    groups = rng.permutation(np.arange(len(classes)).repeat(rng.integers(1, 4, len(classes))))
    labels = classes[groups]
    split = split_images(labels, groups, rng.integers(2, 6), rng.uniform(0.05, 0.9), seed)
    assert sorted([*split.search, *split.test]) == list(range(len(groups)))
    assert not set(groups[split.search]) & set(groups[split.test])
    assert set(labels[split.test]) == set(np.flatnonzero(np.bincount(classes) >= 3))
    assert split.cv.get_n_splits() >= 2
    for train, validation in split.cv.split():
        assert not set(groups[split.search[train]]) & set(groups[split.search[validation]])
        assert set(labels[split.search[train]]) == set(labels)


def test_each_class_is_shared_out_evenly_and_by_seed():
    labels = np.array(["a"] * 50 + ["b"] * 10)
    split = split_images(labels, range(60), 4)
    assert Counter(labels[split.test]) == {"a": 10, "b": 2}
    for _, validation in split.cv.split():
        assert Counter(labels[split.search[validation]]) == {"a": 10, "b": 2}
    assert list(split_images(labels, range(60), 4).test) == list(split.test)
    assert list(split_images(labels, range(60), 4, random_state=1).test) != list(split.test)


def test_copies_do_not_count_as_more_pictures():
    with pytest.raises(BovwError, match="three different pictures"):
        split_images(list("aaaabbbb"), [0, 1, 2, 3, 4, 4, 5, 5])
