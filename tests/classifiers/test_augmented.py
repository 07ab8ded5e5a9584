from typing import ClassVar

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import Pipeline, make_pipeline

import bovw
from bovw import KNN, Augmented, BovwError, LinearClassifier, Pixels
from bovw.images.operations import ColorJitter, Flip, QuarterTurn, RandomCrop, Rotate
from bovw.images.views import TenCrop

IMAGES, NEW = np.random.default_rng(0).integers(256, size=(2, 24, 8, 8), dtype=np.uint8)
LABELS = np.array(list("abc") * 8)
FLAT = [np.full((8, 8), 1 + n, np.uint8) for n in range(24)]  # a view shows whose it is


class Spy(KNN):
    calls: ClassVar = []

    def fit(self, X, y, groups=None):
        self.owners_, self.groups_ = X[:, 0] - 1, groups
        return super().fit(X, y, groups)

    def predict_log_proba(self, X):
        self.calls.append((set(self.owners_), set(X[:, 0] - 1)))
        return super().predict_log_proba(X)


def on_pixels(classifier, **settings):
    return Pipeline([("encode", Pixels(8, color=False, **settings)), ("classify", classifier)])


@pytest.mark.parametrize("classifier", [LinearClassifier(calibrate=True), LogisticRegression()])
@pytest.mark.parametrize(("vote", "merge"), [("mean", np.mean), ("max", np.max)])
def test_it_equals_mirroring_by_hand(classifier, vote, merge):
    both = np.stack([IMAGES, IMAGES[..., ::-1]], axis=1).reshape(-1, 8, 8)
    keywords = {"classify__groups": np.arange(48) // 2} if hasattr(classifier, "calibrate") else {}
    plain = on_pixels(classifier).fit(both, LABELS.repeat(2), **keywords)
    expected = merge([plain.predict_proba(NEW), plain.predict_proba(NEW[..., ::-1])], axis=0)
    expected /= expected.sum(axis=1, keepdims=True)

    model = Augmented(on_pixels(classifier), "flip", vote=vote).fit(IMAGES, LABELS)
    np.testing.assert_allclose(model.predict_proba(NEW), expected, atol=1e-5)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(NEW)), expected, atol=1e-5)
    np.testing.assert_array_equal(model.predict(NEW), model.classes_[expected.argmax(axis=1)])


@pytest.mark.parametrize("vote", ["mean", "max"])
def test_a_tied_vote_goes_to_the_unchanged_image(vote):
    model = Augmented(on_pixels(KNN(1)), [], test_views="flip", vote=vote).fit(IMAGES, LABELS)
    plain = model.estimator_.predict(NEW)
    assert (model.estimator_.predict(NEW[..., ::-1]) < plain).any()
    np.testing.assert_array_equal(model.predict(NEW), plain)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(NEW).argmax(axis=1)], plain)


@pytest.mark.parametrize("labels", [LABELS, LABELS == "a"])
@pytest.mark.parametrize("vote", ["mean", "max"])
def test_scores_vote_where_there_are_no_probabilities(labels, vote):
    model = Augmented(on_pixels(RidgeClassifier()), test_views="flips", vote=vote)
    inner = model.fit(IMAGES, labels).estimator_
    flips = [np.flip(NEW, axes) for axes in [(), 1, 2, (1, 2)]]
    scores = np.array([inner.decision_function(images) for images in flips])
    scores = np.stack([-scores, scores], axis=2) if scores.ndim == 2 else scores
    expected = model.classes_[getattr(scores, vote)(axis=0).argmax(axis=1)]
    assert not hasattr(model, "predict_proba")
    np.testing.assert_array_equal(model.predict(NEW), expected)


def test_labels_vote_where_there_is_nothing_else():
    codes = OutputCodeClassifier(RidgeClassifier(), code_size=5, random_state=0)
    model = Augmented(on_pixels(codes), "flip").fit(IMAGES, LABELS)
    np.testing.assert_array_equal(model.predict(IMAGES), LABELS)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("groups", [None, np.array(list("uvwxyz")).repeat(4)])
def test_groups_reach_the_last_step(routing, groups):
    nested = make_pipeline(Pixels(8), make_pipeline("passthrough", Spy()))
    with config_context(enable_metadata_routing=routing):
        spy = Augmented(nested, "flip,crop").fit(FLAT, LABELS, groups).estimator_[-1][-1]
    owners = np.arange(24).repeat(4)
    np.testing.assert_array_equal(spy.owners_, owners)
    np.testing.assert_array_equal(spy.groups_, owners if groups is None else groups[owners])


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_never_trains_on_a_view_of_a_validation_image(routing):
    grid = {"operations": ["flip", ["crop"]], "estimator__classify__n_neighbors": [1, 3]}
    search = GridSearchCV(Augmented(on_pixels(Spy())), grid, cv=GroupKFold(2), error_score="raise")
    Spy.calls.clear()
    with config_context(enable_metadata_routing=routing):
        search.fit(FLAT, LABELS, groups=np.arange(24) // 6)
    assert len(Spy.calls) == 8
    assert all(len(seen) == len(new) == 12 and not seen & new for seen, new in Spy.calls)


@pytest.mark.parametrize(("groups", "rows"), [(None, 2), (np.arange(24) // 3, 6)])
def test_a_last_step_with_folds_of_its_own_splits_no_image(groups, rows):
    model = Augmented(on_pixels(RidgeClassifierCV([1e4, 1e5], cv=3)), "flip").fit(
        IMAGES, LABELS, groups
    )
    folds = model.estimator_[-1].cv
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(48))
    assert all(set(train // rows).isdisjoint(test // rows) for train, test in folds)


def test_a_seed_fixes_the_model_at_any_thread_count():
    def rows(n_jobs, seed):
        model = Augmented(on_pixels(KNN(), n_jobs=n_jobs), "rotate,crop,jitter", random_state=seed)
        return model.fit(IMAGES, LABELS).estimator_[-1].rows_

    np.testing.assert_array_equal(rows(1, 0), rows(4, 0))
    assert not np.array_equal(rows(1, 0), rows(1, 1))


def test_batches_keep_their_order(monkeypatch):
    model = Augmented(on_pixels(LinearClassifier())).fit(IMAGES, LABELS)
    expected = model.predict_proba(NEW)
    monkeypatch.setattr("bovw.classifiers.augmented._VIEWS_PER_CALL", 10)
    np.testing.assert_allclose(model.predict_proba(NEW), expected, rtol=1e-4)


def test_it_is_saved_with_its_operations(tmp_path):
    operations = ["flip", Flip(True), QuarterTurn(), Rotate(), RandomCrop((8, 9), 6), ColorJitter()]
    model = Augmented(on_pixels(LinearClassifier()), operations, test_views=TenCrop([8], 6))
    bovw.save(model.fit(IMAGES, LABELS), tmp_path / "model")
    loaded = bovw.load(tmp_path / "model")
    for copy in (loaded, clone(loaded).fit(IMAGES, LABELS)):
        np.testing.assert_allclose(copy.predict_proba(NEW), model.predict_proba(NEW), rtol=1e-5)


def test_a_function_is_refused_by_name_in_saving(tmp_path):
    model = Augmented(on_pixels(KNN()), [np.flipud]).fit(IMAGES, LABELS)
    with pytest.raises(BovwError, match="flipud"):
        bovw.save(model, tmp_path / "model")


def test_turns_teach_visual_words_a_direction_that_they_never_saw(demo_train):
    paths, labels = demo_train[0][::4], np.arange(12)
    turned = [np.rot90(bovw.read_image(path)) for path in paths]
    encoder = bovw.FisherVector(bovw.DenseSIFT(step=8), 8, position=1.0)
    plain = make_pipeline(encoder, KNN(1))
    assert Augmented(plain, "turn", test_views="none").fit(paths, labels).score(turned, labels) == 1
    assert plain.fit(paths, labels).score(turned, labels) < 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vote": "median"}, "vote"),
        ({"n_views": -1}, "n_views"),
        ({"test_views": "all"}, "test_views"),
        ({"test_views": TenCrop(1.2)}, "shorter_sides"),
        ({"estimator": KNN()}, "whole model"),
        ({"estimator": "fast"}, "whole model"),
        ({"estimator": GridSearchCV(KNN(), {})}, "inside the GridSearchCV"),
    ],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(BovwError, match=message):
        Augmented(on_pixels(KNN())).set_params(**settings).fit(IMAGES, LABELS)


def test_bad_input_is_named(tmp_path):
    model = Augmented(on_pixels(KNN()))
    with pytest.raises(NotFittedError):
        model.predict(IMAGES)
    with pytest.raises(BovwError, match="24 images, not 23"):
        model.fit(IMAGES, LABELS[1:])
    (tmp_path / "broken.png").write_text("no picture")
    with pytest.raises(bovw.UnreadableImageError, match=r"broken\.png"):
        model.fit([IMAGES[0], tmp_path / "broken.png"], ["a", "b"])


def test_the_vote_obeys_the_target_recall():
    classifier = LinearClassifier(target_recall={"b": 0.6})
    model = Augmented(on_pixels(classifier), "flip").fit(IMAGES, LABELS)
    offsets = model.estimator_[-1].operating_point_.offsets
    expected = model.classes_[(model.predict_log_proba(NEW) + offsets).argmax(axis=1)]
    assert model.predict(NEW).tolist() == expected.tolist()
    assert (expected == "b").sum() > (model.predict_proba(NEW).argmax(axis=1) == 1).sum()


def test_held_out_answers_are_those_of_the_unchanged_images():
    model = Augmented(on_pixels(KNN(calibrate=True)), "flip").fit(IMAGES, LABELS)
    of_views = model.estimator_[-1].held_out_
    assert model.classes_[model.held_out_.labels].tolist() == LABELS.tolist()
    np.testing.assert_array_equal(model.held_out_.probabilities, of_views.probabilities[::2])
