from functools import cache

import cv2
import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import bovw
from bovw import BagOfWords, BovwError, DenseSIFT, TfIdf, make_model
from bovw.presets import CLASSIFIERS, PRESETS

PAIRS = [(p, c) for p in PRESETS for c in CLASSIFIERS if c != "nb" or PRESETS[p].counts]
FLOORS = {"classic": 0.85, "dense": 0.65, "fast": 0.85, "accurate": 0.85}  # chance is 1 in 6


@pytest.fixture(scope="module")
def encoded(demo_train, demo_test):
    """A preset's rows for the training and test images, computed once for all classifiers."""

    @cache
    def encode(preset, each):
        paths, labels = map(np.array, demo_train)
        chosen = np.arange(len(paths)) % 8 < each
        if each < 8:
            chosen &= np.isin(labels, ["leaf", "snail"])
        steps = make_model(preset)[:1]
        rows = steps.fit_transform(paths[chosen], labels[chosen])
        return rows, labels[chosen], steps.transform(demo_test[0] if each == 8 else paths[:3])

    return encode


@pytest.mark.parametrize(("preset", "classifier"), PAIRS)
@pytest.mark.parametrize("each", [1, 2])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_one_or_two_images_a_class_are_enough(encoded, preset, classifier, each, as_numbers):
    rows, labels, others = encoded(preset, each)
    labels = np.where(labels == "leaf", 7, -2) if as_numbers else labels
    model = make_model(preset, classifier)[1:].fit(rows.copy(), labels)
    queries = np.vstack([rows, others])
    predicted, probabilities = model.predict(queries.copy()), model.predict_proba(queries)
    assert predicted[: len(rows)].tolist() == labels.tolist()
    assert predicted.tolist() == model.classes_[probabilities.argmax(axis=1)].tolist()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize(("preset", "classifier"), [pair for pair in PAIRS if pair[0] in FLOORS])
def test_accuracy_on_the_demo_set(encoded, demo_test, preset, classifier):
    rows, labels, queries = encoded(preset, 8)
    model = make_model(preset, classifier)[1:].fit(rows.copy(), labels)
    assert model.score(queries.copy(), demo_test[1]) >= FLOORS[preset]


@pytest.mark.parametrize("preset", ["fast", "accurate", "pixels"])
def test_naive_bayes_is_refused_where_rows_are_not_counts(preset):
    with pytest.raises(BovwError, match=f"the {preset} preset are not counts"):
        make_model(preset, "nb")


@pytest.mark.parametrize("names", [("best", None), ("dense", "svm")])
def test_an_unknown_name_lists_the_choices(names):
    with pytest.raises(BovwError, match="must be one of"):
        make_model(*names)


def test_the_documented_parameter_names_hold():
    assert list(make_model("dense").named_steps) == ["encode", "weight", "classify"]
    assert {"classify__metric", "classify__n_neighbors"} <= set(make_model("dense").get_params())
    assert "classify__alpha" in make_model(classifier="nb").get_params()
    assert all(make_model(p, random_state=3)[0].random_state == 3 for p in PRESETS if p != "pixels")


def shapes(labels, seed):
    """Scattered dots, squares or crosses on noise."""
    rng, images = np.random.default_rng(seed), []
    for label in labels:
        image = rng.integers(60, 90, (96, 96), dtype=np.uint8)
        for x, y in rng.integers(8, 88, (10, 2)).tolist():
            kind = label if rng.random() < 0.7 else rng.integers(3)
            if kind == 0:
                cv2.circle(image, (x, y), 5, 220, -1)
            else:
                marker = cv2.MARKER_SQUARE if kind == 1 else cv2.MARKER_TILTED_CROSS
                cv2.drawMarker(image, (x, y), 220, marker, 12, 2)
        images.append(image)
    return images


@pytest.mark.parametrize(
    "model",
    [
        make_model("dense", "nb"),
        make_model("classic", "nb"),
        make_pipeline(BagOfWords(), TfIdf(), MultinomialNB()),
        make_pipeline(BagOfWords(DenseSIFT()), TfIdf(), MultinomialNB()),
    ],
    ids=["dense", "classic", "hand-wired", "hand-wired dense"],
)
def test_naive_bayes_stays_right_beside_a_tenfold_class(model):
    train, test = np.repeat([0, 1, 2], [50, 5, 5]), np.repeat([0, 1, 2], 8)
    predicted = model.fit(shapes(train, 0), train).predict(shapes(test, 1))
    assert balanced_accuracy_score(test, predicted) >= 0.85


@pytest.mark.parametrize("preset", ["classic", "dense", "fast", "accurate"])
def test_a_blank_image_has_no_features_and_gets_even_odds(preset, tiny_root):
    paths, labels = bovw.load_dataset(tiny_root / "train")
    model = bovw.make_model(preset).set_params(encode__n_words=8).fit(paths[4:], labels[4:])
    blanks = [np.zeros((40, 60)), np.full((500, 400, 3), 255, np.uint8), np.full((1, 1), 0.5)]
    np.testing.assert_allclose(model.predict_proba(blanks), 0.5, atol=1e-4)


def test_the_later_steps_leave_the_rows_of_a_caller_alone(tiny_root):
    paths, labels = bovw.load_dataset(tiny_root / "train")
    model = bovw.make_model("dense").set_params(encode__n_words=8)
    counts = model[0].fit_transform(paths)
    before = counts.copy()
    model[1:].fit(counts, labels).predict(counts)
    np.testing.assert_array_equal(counts, before)


@pytest.mark.parametrize(
    ("classifier", "preset"), [(None, "accurate"), ("linear", "accurate"), ("nb", "dense")]
)
def test_the_default_preset_follows_the_classifier(classifier, preset):
    assert repr(make_model(classifier=classifier)) == repr(make_model(preset, classifier))
