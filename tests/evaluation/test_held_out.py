import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import bovw
from bovw import KNN, BovwError, LinearClassifier, evaluate_held_out
from bovw.evaluation.intervals import balanced_accuracy_interval
from bovw.evaluation.repeats.fitting import fit_with_copies_grouped


@pytest.mark.parametrize("agreement", [0, 0.8, 1])
def test_the_interval_covers_the_true_score_however_alike_a_group_s_answers_are(agreement):
    rng, groups = np.random.default_rng(0), np.arange(40).repeat(6)
    shared, own = rng.random((300, 40)).repeat(6, axis=1), rng.random((300, 240))
    correct = np.where(rng.random((300, 240)) < agreement, shared, own) < 0.8
    low, high = np.transpose([balanced_accuracy_interval(groups % 2, c, groups) for c in correct])
    assert np.mean((low <= 0.8) & (high >= 0.8)) > 0.92
    assert np.mean(high - low) < (0.27 if agreement else 0.16)


def test_a_group_that_spans_the_classes_counts_once():
    patients, truth = np.arange(30).repeat(4), np.tile(np.arange(4), 30)
    low, high = balanced_accuracy_interval(truth, patients % 2 == 0, patients)
    assert (high - low) / 2 == pytest.approx(1.96 * (0.25 / 30) ** 0.5, abs=0.005)


def test_random_labels_on_repeat_shots_score_as_chance():
    covered = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(60, 100)).repeat(4, axis=0) + rng.normal(0, 0.3, (240, 100))
        labels = rng.permutation(np.arange(60) % 2).repeat(4)
        result = evaluate_held_out(LinearClassifier(calibrate=True).fit(rows, labels))
        low, high = result.balanced_accuracy_interval
        covered += low < 0.5 < high
        assert result.n_groups <= 60
    assert covered >= 9


def test_a_class_with_one_object_is_named_and_left_out():
    rows, labels = [[9, 1], [8, 2], [1, 9], [2, 8], [-5, -5]], list("aabbc")
    result = evaluate_held_out(KNN(1, calibrate=True).fit(rows, labels))
    assert (result.images, result.balanced_accuracy) == ([0, 1, 2, 3], 1)
    assert "'c' has only a single object" in result.caveats[0]
    with pytest.raises(BovwError, match="cannot be estimated"):
        evaluate_held_out(KNN(1, calibrate=True).fit(rows, labels, groups=[0, 0, 1, 2, 3]))
    with pytest.raises(BovwError, match="calibrate=True"):
        evaluate_held_out(KNN(1).fit(rows, labels))


def test_an_augmented_model_scores_each_image_once(demo_train, tmp_path):
    inner = make_pipeline(bovw.Pixels(8), KNN(1, calibrate=True))
    bovw.save(bovw.Augmented(inner).fit(*demo_train), tmp_path / "model")
    result = evaluate_held_out(bovw.load(tmp_path / "model"), demo_train[0])
    assert (result.images, result.labels) == demo_train
    assert result.accuracy < 0.8  # an image's own views would give it away


def test_a_mirrored_copy_that_the_rows_hide_does_not_vouch_for_its_original():
    pictures = np.random.default_rng(0).integers(0, 256, (30, 16, 16), np.uint8)
    images, labels = [*pictures, *pictures[:10, :, ::-1]], np.arange(40) % 2
    model = bovw.make_model("pixels").fit(images, labels)
    result = evaluate_held_out(model)
    assert result.images == list(range(10, 30))
    assert "20 images have a mirrored" in result.caveats[0]
    result = evaluate_held_out(fit_with_copies_grouped(model, images, labels))
    assert result.groups.tolist() == [*range(30), *range(10)]
    assert not result.caveats
