"""Held-out answers are neither flattering nor gloomy, and rare classes are not dropped."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.svm import LinearSVC

from bovw import KNN, LinearClassifier, NaiveBayes, make_model

MODELS = [
    KNN("auto", balanced=True, local_scaling=True, calibrate=True),
    KNN("auto", balanced=True, n_components=20, local_scaling=True, calibrate=True),
    NaiveBayes(calibrate=True),
    LinearClassifier(calibrate=True),
]


def shots(labels, seed, signal=0.0, each=3, width=60):
    """Several noisy rows of each object, with their labels and groups."""
    random, groups = np.random.default_rng(seed), np.arange(len(labels)).repeat(each)
    topics = np.random.default_rng(0).normal(size=(labels.max() + 1, width)) * signal
    objects = topics[labels] + random.normal(size=(len(labels), width))
    rows = objects[groups] + 0.3 * random.normal(size=(len(groups), width)) + 8
    return rows, labels[groups], groups


def estimate(model, rows, labels, groups):
    held_out = clone(model).fit(rows, labels, groups=groups).held_out_
    return balanced_accuracy_score(held_out.truth, held_out.answers)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_labels_that_mean_nothing_score_a_half(model):
    scores = [estimate(model, *shots(np.arange(24) % 2, seed)) for seed in range(1, 31)]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_estimate_is_the_score_on_new_objects(model):
    rows, labels, groups = shots(np.arange(400) % 4, 1, signal=0.3, each=2)
    model = clone(model).fit(rows, labels, groups=groups)
    new, truth, _ = shots(np.arange(1000) % 4, 2, signal=0.3, each=1)
    held_out = model.held_out_
    assert held_out.scored.all()
    assert (held_out.answers == labels).mean() == pytest.approx(model.score(new, truth), abs=0.05)


@pytest.mark.parametrize("model", [*MODELS, make_model("pixels")[-1]], ids=repr)
def test_three_objects_among_a_hundred_and_fifty_are_still_named(model):
    rows, labels, groups = shots((np.arange(153) >= 3) * 1, 1, signal=0.7)
    new, truth, _ = shots(np.arange(200) % 2, 2, signal=0.7, each=1)
    answers = clone(model).fit(rows, labels, groups=groups).predict(new)
    assert recall_score(truth, answers, average=None).min() > 0.6


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("groups", [np.arange(60) % 3, np.repeat([0, 0, 0, 1, 2, 3], 10)])
def test_groups_of_several_classes_are_held_out_one_at_a_time(model, groups):
    rows, labels, _ = shots(np.arange(60) // 10 % 3, 1, signal=1, each=1)
    assert estimate(model, rows, labels, groups) > 0.9


def test_a_heavier_class_does_not_take_every_answer():
    rows, labels, groups = shots(np.arange(60) % 2, 1, signal=0.08, each=1, width=1000)
    new, truth, _ = shots(np.arange(400) % 2, 2, signal=0.08, each=1, width=1000)
    ours = LinearClassifier(class_weight={0: 1, 1: 5}).fit(rows - 8, labels, groups=groups)
    theirs = LinearSVC(class_weight={0: 1, 1: 5}).fit(rows - 8, labels)
    recalls = (recall_score(truth, m.predict(new - 8), average=None) for m in (ours, theirs))
    np.testing.assert_allclose(*recalls, atol=0.25)


def test_the_smaller_class_of_a_tiny_set_can_win():
    rows, labels = [[9, 1], [8, 2], [7, 1], [9, 3], [1, 9], [2, 8]], list("aaaabb")
    assert KNN().fit(rows, labels).predict([[1, 7], [7, 2]]).tolist() == ["b", "a"]


def test_a_sample_of_a_large_set_has_whole_groups_and_the_rare_class():
    labels = (np.arange(1500) >= 4) * 1
    rows, labels, groups = shots(labels, 1, signal=1, width=4)
    grouping = KNN()._group_rows(rows, labels, groups)
    sample = grouping.sample(100)
    assert np.bincount(labels[sample]).tolist() == [12, 90]
    assert set(np.bincount(groups[sample])) == {0, 3}


@pytest.mark.parametrize("kind", [NaiveBayes, LinearClassifier])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [4, 60])
def test_an_enormous_alpha_gives_even_odds(kind, dtype, width):
    rows, labels, _ = shots(np.arange(20) % 2, 1, width=width)
    model = kind(1e308, calibrate=True).fit(rows.astype(dtype), labels)
    np.testing.assert_allclose(model.predict_proba(rows.astype(dtype)), 0.5, atol=0.3)
