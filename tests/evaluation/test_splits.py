import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from bovw import BovwError
from bovw.evaluation import group_copies, split_images


def test_copies_are_grouped_however_they_were_saved(demo_train, tmp_path):
    paths = demo_train[0]
    shutil.copy(paths[0], tmp_path / "same.png")
    Image.open(paths[1]).save(tmp_path / "lossy.jpg", quality=60)
    Image.open(paths[2]).resize((300, 300)).save(tmp_path / "large.png")
    groups = group_copies([*paths, *(tmp_path / n for n in ("same.png", "lossy.jpg", "large.png"))])
    assert groups.tolist() == [*range(len(paths)), 0, 1, 2]


def test_a_series_from_a_fixed_camera_is_not_one_picture():
    shots = np.full((30, 64, 64), 128, np.uint8)
    shots[np.arange(30), np.arange(30), 5] = 0
    assert group_copies([*shots, shots[3]]).tolist() == [*range(30), 3]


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
