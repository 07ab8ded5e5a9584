import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from bovw import (
    Augmented,
    BagOfWords,
    BovwError,
    DenseSIFT,
    NaiveBayes,
    UnreadableImageError,
    Vocabulary,
    evaluate,
)
from bovw.evaluation import Evaluation, predict_each
from bovw.images import content_hash


def result(truth, answers, confidences=None, groups=None, **more):
    classes = list(range(max(*truth, *answers) + 1))
    table = None if confidences is None else np.tile(confidences, (len(classes), 1)).T
    groups = np.arange(len(truth)) if groups is None else groups
    arrays = np.array(truth), np.array(answers), table, np.full(len(truth), "ok"), groups
    return Evaluation(list(truth), classes, *arrays, **more)


def encoder():
    return BagOfWords(DenseSIFT(step=8, scales=(1.0,)), 16)


@pytest.fixture(scope="module")
def model(demo_train):
    return make_pipeline(encoder(), NaiveBayes()).fit(*demo_train)


@pytest.mark.filterwarnings("ignore:y_pred contains")
@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, answers = rng.choice([0, 1, 1, 1, 2, 4], 60), rng.choice([0, 1, 3, 4], 60)
    ours = result(truth, answers)
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(truth, answers))
    assert ours.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, answers))
    matrix = metrics.confusion_matrix(truth, answers)
    assert_array_equal(ours.confusion_matrix, matrix)
    precision, recall, f1, sizes = metrics.precision_recall_fscore_support(
        truth, answers, labels=[0, 1, 2, 4], average=None, zero_division=0
    )
    assert_allclose(ours.per_class, np.column_stack([[0, 1, 2, 4], sizes, recall, precision, f1]))
    assert ours.confusions[0].images == (matrix * ~np.eye(5, dtype=bool)).max()
    assert sum(mistake.images for mistake in ours.confusions) == (truth != answers).sum()
    assert json.loads(json.dumps(ours.to_dict()))["calibration_error"] is None


def test_calibration_error_by_hand():
    ours = result([0, 0, 0, 0], [0, 1, 0, 0], np.array([1.0, 0.9, 0.55, 0.55]))
    assert ours.calibration_error == pytest.approx((0.95 - 0.5) / 2 + (1 - 0.55) / 2)


@pytest.mark.parametrize("right", [0, 13, 20])
def test_the_interval_for_one_class_is_wilsons(right):
    truth = np.zeros(20, int)
    ours = result(truth, np.where(np.arange(20) < right, truth, 1 - truth))
    wilson = binomtest(right, 20).proportion_ci(method="wilson")
    assert_allclose(ours.balanced_accuracy_interval, wilson, atol=1e-6)


@pytest.mark.parametrize(
    ("sizes", "recalls"),
    [([100, 40, 8], [0.95, 0.9, 0.5]), ([200, 5], [0.98, 0.6]), ([1] * 40, [0.6] * 40)],
)
def test_the_interval_covers_the_true_score(sizes, recalls):
    rng, truth = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    hits = rng.random((400, len(truth))) < np.repeat(recalls, sizes)
    low, high = np.transpose([result(truth, truth + ~h).balanced_accuracy_interval for h in hits])
    assert 0.92 < np.mean((low <= np.mean(recalls)) & (np.mean(recalls) <= high)) < 1


def test_evaluate_agrees_with_the_model_and_describes_each_image_once(
    model, demo_test, monkeypatch
):
    paths, labels = demo_test
    predictions, confidences = model.predict(paths), model.predict_proba(paths).max(axis=1)
    calls, extract = [], DenseSIFT.extract
    monkeypatch.setattr(DenseSIFT, "extract", lambda *both: calls.append(1) or extract(*both))
    ours = evaluate(model, paths, labels)
    assert (ours.labels, ours.predictions, len(calls)) == (labels, list(predictions), len(paths))
    assert_allclose(ours.confidences, confidences)


def test_flaws_of_the_test_set_are_counted(model, demo_train, demo_test, tmp_path):
    (broken := tmp_path / "broken.png").write_bytes(b"")
    images = [broken, demo_train[0][0], demo_test[0][0], demo_test[0][-1]]
    labels = ["fish", "beetle", "moth", "snail"]
    with pytest.raises(UnreadableImageError, match="broken"):
        evaluate(model, images, labels)
    hashes = [content_hash(demo_train[0][0])]
    ours = evaluate(model, images, labels, training_hashes=hashes, skip_unreadable=True)
    assert (ours.images, ours.labels, ours.unseen_labels) == (images[1:], labels[1:], {"moth": 1})
    assert ours.seen_in_training.tolist() == [True, False, False]
    assert ours.accuracy_on_new_images == (model.predict(images[3:])[0] == "snail") / 2
    assert "broken.png" in ours.skipped[0]
    with pytest.raises(BovwError, match="4 images but 3 labels"):
        evaluate(model, images, labels[1:])


@pytest.mark.parametrize("last", [NaiveBayes(), RidgeClassifier()], ids=["proba", "no proba"])
@pytest.mark.parametrize("wrap", [make_pipeline, Augmented])
def test_any_model_reports_images_without_features(wrap, last, demo_train):
    paths, labels = (part[::4] for part in demo_train)
    model = wrap(make_pipeline(BagOfWords(n_words=8), last)).fit(paths, labels)
    images = [paths[0], np.zeros((50, 50)), paths[-1]]
    ours = evaluate(model, images, labels[:3])
    assert ours.predictions == model.predict(images).tolist()
    assert ours.featureless.tolist() == [False, True, False]
    assert (ours.confidences is None) == isinstance(last, RidgeClassifier)


def test_rows_are_held_a_bounded_batch_at_a_time(monkeypatch):
    words, sizes, transform = np.eye(2), [], BagOfWords.transform
    model = make_pipeline(BagOfWords(vocabulary=Vocabulary(words)), NaiveBayes())
    model.fit([words[:1], words[1:]], ["a", "b"])
    monkeypatch.setattr(
        BagOfWords, "transform", lambda s, X, **k: sizes.append(len(X)) or transform(s, X, **k)
    )
    answers = predict_each(model, [words[:1], words[1:]] * 750)
    assert (next(answers).label, len(sizes)) == ("a", 1)
    assert [answer.label for answer in answers] == (["a", "b"] * 750)[1:]
    assert max(sizes) <= 1024
