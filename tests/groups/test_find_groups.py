import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from bovw import BovwError, LinearClassifier, evaluate_held_out
from bovw._groups import RepeatWatch, find_groups, join_groups, learn_groups, neighbors
from bovw._groups.sketch import learn_factors, sketch, unit

WIDTH = 1500


def shots(sizes, noise=0.8, seed=0):
    """Noisy rows of some objects, so many of each, and the object of each row."""
    rng, objects = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    looks = rng.normal(size=(len(sizes), WIDTH))
    return looks[objects] + noise * rng.normal(size=(len(objects), WIDTH)), objects


@pytest.mark.parametrize("sizes", [[6] * 30, [1] * 90, [1, 2, 3] * 4, [1] * 80 + [2], [30] * 6])
def test_the_shots_of_each_object_form_a_group(sizes):
    rows, objects = shots(sizes)
    assert find_groups(rows).tolist() == objects.tolist()
    assert find_groups(sparse.csr_matrix(rows)).tolist() == objects.tolist()


def test_the_order_of_the_rows_changes_nothing():
    rows, _ = shots([1, 4, 7] * 10, noise=2.2)
    order = np.random.default_rng(0).permutation(len(rows))
    assert adjusted_rand_score(find_groups(rows)[order], find_groups(rows[order])) == 1


def test_a_uniform_class_is_not_one_object():
    rows, classes = shots([40] * 6)
    assert find_groups(rows, labels=classes).tolist() == list(range(240))


def test_a_small_class_that_shares_some_strong_columns_is_not_one_object():
    rows, classes = np.random.default_rng(0).normal(size=(30, WIDTH)), np.arange(6).repeat(5)
    rows += 20 * (np.arange(WIDTH) // 20 == classes[:, None])
    assert find_groups(rows, labels=classes).max() == 29


def test_many_weak_columns_do_not_hide_a_likeness_in_the_strong_ones():
    strong, objects = shots([3] * 20)
    weak = 0.25 * np.random.default_rng(0).standard_normal((60, 30_000), np.float32)
    assert find_groups(np.c_[np.tile(strong, 4), weak]).tolist() == objects.tolist()


def test_rows_that_vary_along_few_axes_stay_apart():
    rng = np.random.default_rng(0)
    rows = 2 * rng.normal(size=(200, 4)) @ rng.normal(size=(4, WIDTH)) + shots([1] * 200)[0]
    assert find_groups(rows).max() >= 195


def test_a_chain_of_look_alikes_does_not_become_one_group():
    steps = np.random.default_rng(0).normal(size=(203, WIDTH))
    groups = find_groups(steps[:-3] + steps[1:-2] + steps[2:-1] + steps[3:])
    assert 2 <= np.bincount(groups).max() <= 30


def test_among_narrow_rows_only_equal_ones_and_stated_groups_join():
    rows = [[1, 2], [1, 2.01], [1, 2], [0, 0], [0, 0], [7, 7]]
    assert find_groups(rows).tolist() == [0, 1, 0, 2, 3, 4]
    assert find_groups(rows, list("abcdec")).tolist() == [0, 1, 0, 2, 3, 0]
    with pytest.raises(BovwError, match="one group for each of the 6"):
        find_groups(rows, ["a"])


def test_groups_join_through_each_other():
    assert join_groups([0, 0, 1, 1, 2], None, list("abbcd")).tolist() == [0, 0, 0, 0, 1]


def test_a_sketch_keeps_the_cosines():
    rows = unit(shots([3] * 10)[0])
    short = unit(sketch(rows, factors := learn_factors(rows)))
    scaled = unit(rows * factors)
    assert np.abs(short @ short.T - scaled @ scaled.T).max() < 0.1


def test_the_search_in_cells_finds_the_same_groups(monkeypatch):
    monkeypatch.setattr(neighbors, "_EXACT_ROWS", 100)
    monkeypatch.setattr(neighbors, "_CELL_ROWS", 40)
    rows, objects = shots([3] * 200, noise=0.5)
    assert adjusted_rand_score(find_groups(rows), objects) > 0.99
    (watch := RepeatWatch(learn_groups(rows[:450:3])[1])).add(rows[1::3])
    assert np.mean(watch.seen_in_training() == (objects[1::3] < 150)) > 0.97


def test_new_shots_of_training_objects_are_known_again():
    rows, objects = shots([2] * 100 + [21])
    is_new = np.r_[np.arange(200) % 2 == 1, [False] * 20, True] | (objects < 40)
    watch = RepeatWatch(learn_groups(rows[~is_new], labels=objects[~is_new] % 2)[1])
    for batch in np.array_split(rows[is_new], 3):
        watch.add(batch)
    assert watch.seen_in_training().tolist() == (objects[is_new] >= 40).tolist()
    assert watch.groups(objects[is_new] % 2).tolist() == objects[is_new].tolist()


def test_random_labels_by_object_score_no_better_than_chance():
    rows, objects = shots([4] * 60)
    model = LinearClassifier(calibrate=True).fit(rows, objects % 2)
    low, high = evaluate_held_out(model).balanced_accuracy_interval
    assert low < 0.5 < high
