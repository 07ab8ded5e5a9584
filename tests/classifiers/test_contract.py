"""What all three classifiers promise."""

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bovw import BovwError, load, save
from bovw.classifiers import KNN, LinearClassifier, NaiveBayes
from bovw.encoding.tfidf import TfIdf

CALIBRATED = [
    KNN(calibrate=True),
    KNN(1, "l1", calibrate=True),
    NaiveBayes(calibrate=True),
    LinearClassifier(calibrate=True),
]


@pytest.fixture(params=CALIBRATED, ids=repr)
def model(request):
    return clone(request.param)


def word_counts(sizes, seed, signal=0.25, words=300):
    """Bursty counts, as photos give: each image has its own variation on its class's words."""
    topics = np.random.default_rng(0).normal(size=(len(sizes), words)) * signal
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    strength = random.uniform(0.2, 1.8, size=(len(y), 1))
    rates = np.exp(topics[y] * strength + random.normal(size=(len(y), words)) * 0.7)
    return random.poisson(3 * rates).astype(np.float32), y


def weighted(sizes, seed, **options):
    counts, y = word_counts(sizes, seed, **options)
    return TfIdf(idf=None).fit_transform(counts), y


def calibration_error(model, X, y):
    confidence, right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(y)


@parametrize_with_checks(
    [KNN(), KNN(3, "chi2"), KNN(n_components=5), NaiveBayes(), LinearClassifier(), *CALIBRATED]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_confidence_is_honest_and_finds_mistakes(model):
    model.fit(*weighted([150] * 5, 1))
    X, y = weighted([400] * 5, 2)
    assert calibration_error(model, X, y) < 0.05
    assert roc_auc_score(model.predict(X) == y, model.predict_proba(X).max(axis=1)) > 0.75


@pytest.mark.parametrize("copies", ["exact", "views"])
def test_copies_do_not_inflate_confidence(model, copies):
    X, y = weighted([60] * 5, 1, signal=0.15)
    X, y, groups = np.tile(X, (3, 1)), np.tile(y, 3), None
    if copies == "views":
        X = X * np.random.default_rng(0).uniform(0.98, 1.02, X.shape)
        groups = np.tile(np.arange(300), 3).astype(str)
    model.fit(X, y, groups=groups)
    new, truth = weighted([300] * 5, 2, signal=0.15)
    assert -0.15 < model.predict_proba(new).max(axis=1).mean() - model.score(new, truth) < 0.06


def test_calibration_changes_no_label(model):
    train, (X, _) = weighted([30] * 5, 1, signal=0.1), weighted([60] * 5, 2, signal=0.1)
    plain = clone(model).set_params(calibrate=False).fit(*train)
    proba = model.fit(*train).predict_proba(X)
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    np.testing.assert_array_equal(model.predict(X), proba.argmax(axis=1))


def test_twenty_separable_images_give_confidence_short_of_certainty(model):
    model.fit(*weighted([10, 10], 1, signal=0.6))
    confidence = model.predict_proba(weighted([50, 50], 2, signal=0.6)[0]).max(axis=1)
    assert 0.85 < confidence.mean() < 0.99


@pytest.mark.parametrize("sizes", [[1, 1, 1], [1, 8, 8], [3]])
def test_classes_of_one_image(model, sizes):
    X, y = weighted(sizes, 1, signal=2)
    names = np.array(["sea", "town", "wood"])[y]
    if isinstance(model, KNN):
        model.set_params(weights="distance")
    assert model.fit(X, names).predict(X).tolist() == names.tolist()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_without_calibration_an_empty_row_gets_the_priors(model):
    model.set_params(calibrate=False).fit(*weighted([10, 30, 10], 1))
    np.testing.assert_allclose(model.predict_proba(np.zeros((1, 300))), [[0.2, 0.6, 0.2]])


@pytest.mark.parametrize("blanks", [0, 3])
def test_an_empty_row_gets_even_odds_at_fifty_to_one(model, blanks):
    X, y = weighted([4, 200], 1)
    X[10 : 10 + blanks] = 0
    model.fit(X, y)
    np.testing.assert_allclose(model.predict_proba(np.zeros((1, 300))), 0.5, atol=0.07)
    assert model.predict(np.zeros((1, 300))) == 1


def test_a_shortened_row_keeps_its_label_and_loses_its_confidence(model):
    X, y = weighted([20, 20], 1, signal=1)
    full = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X * 0.9925), full / 4 + 0.75 / 2, atol=1e-3)


def test_coarsely_rounded_rows_are_not_taken_for_shortened_ones(model):
    X, y = weighted([20, 20], 1, signal=1)
    lengths = np.random.default_rng(0).uniform(0.9992, 1.0008, (len(X), 1))
    full = clone(model).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(X * lengths, y).predict_proba(X * 0.9992), full, atol=0.01)


@pytest.mark.parametrize("model", [NaiveBayes(), LinearClassifier()], ids=repr)
def test_a_tenfold_class_does_not_swallow_the_others(model):
    model = clone(model).fit(*weighted([200, 20, 20], 1, signal=0.4))
    X, y = weighted([100] * 3, 2, signal=0.4)
    assert recall_score(y, model.predict(X), average=None).min() > 0.75


def test_sparse_rows_give_the_same_answers(model):
    X, y = word_counts([20] * 3, 1)
    X[3], X[5] = 0, X[4]
    expected = clone(model).fit(X, y).predict_proba(X)
    model.fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_matrix(X)), expected, atol=1e-3)


def test_the_thread_count_changes_nothing(model):
    X, y = word_counts([200] * 3, 1, signal=0.05, words=4500)
    answers = []
    for threads in (1, 3):
        with joblib.parallel_config(backend="threading", n_jobs=threads):
            answers.append(clone(model).fit(X, y).predict_log_proba(X[:300] + 1))
    np.testing.assert_array_equal(*answers)


def test_a_saved_model_keeps_its_answers(model, tmp_path):
    X, y = word_counts([10] * 3, 1)
    save(model.fit(sparse.csr_array(X), y), tmp_path / "model.bovw")
    restored = load(tmp_path / "model.bovw")
    np.testing.assert_array_equal(restored.predict_proba(X), model.predict_proba(X))
    np.testing.assert_equal(vars(restored.held_out_), vars(model.held_out_))


def test_groups_are_routed_to_the_classifier(model):
    (X, y), groups = word_counts([12, 12], 1), np.arange(24) // 3
    with config_context(enable_metadata_routing=True):
        options = {"cv": GroupKFold(4), "params": {"groups": groups}, "return_estimator": True}
        fitted = cross_validate(make_pipeline(TfIdf(), model), X, y, **options)["estimator"]
    assert np.bincount(fitted[0][-1].held_out_.groups).tolist() == [3] * 6


def test_groups_of_the_wrong_length_are_refused(model):
    with pytest.raises(BovwError, match="each of the 6 rows"):
        model.fit(*word_counts([3, 3], 1), groups=[1, 2])
