import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import SVC

import bovw
from bovw import Augmented, BagOfWords, DenseSIFT, LinearClassifier, NaiveBayes

NOISE = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
BLACK = np.zeros((128, 128), np.uint8)


def words(n_words=16):
    return BagOfWords(DenseSIFT(step=8, scales=(1.0,)), n_words)


@pytest.fixture(scope="module")
def train(tiny_root):
    return bovw.load_dataset(tiny_root / "train")


@pytest.fixture(scope="module")
def new(tiny_root):
    return bovw.load_dataset(tiny_root / "test")[0]


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(words(), NaiveBayes(target_recall={"leaf": 0.7})),
        make_pipeline(words(), SVC()),
        make_pipeline(words(), LinearClassifier()).set_output(transform="pandas"),
        make_pipeline(
            FeatureUnion([("a", words()), ("b", words(8))], transformer_weights={"b": 3}),
            NaiveBayes(),
        ),
        Augmented(make_pipeline(words(), NaiveBayes()), "flip"),
    ],
    ids=["target", "svm", "pandas", "union", "augmented"],
)
@pytest.mark.filterwarnings("ignore:There are too few")
def test_answers_are_the_model_s_own_and_junk_is_never_ok(model, train, new):
    images = [*new, NOISE, BLACK]
    answers = bovw.predict(model.fit(*train), images)
    assert [one.label for one in answers] == model.predict(images).tolist()
    assert [one.status for one in answers] == ["ok"] * len(new) + ["unfamiliar", "blank"]
    if hasattr(model, "predict_proba"):
        assert_allclose([one.probabilities for one in answers], model.predict_proba(images))


@pytest.mark.parametrize("preset", [("accurate",), ("fast",), ("dense",), ("dense", "nb")], ids=str)
def test_junk_keeps_its_label_but_not_its_confidence_even_once_saved(preset, train, new, tmp_path):
    model = bovw.make_model(*preset).set_params(encode__n_words=12).fit(*train)
    bovw.save(model, tmp_path / "model")
    images = [new[0], NOISE, bovw.read_image(new[0]) // 25]
    faded = bovw.load(tmp_path / "model").predict_proba(images)
    whole = model.set_params(encode__fade_unfamiliar=False).predict_proba(images)
    assert_allclose(faded[0], whole[0])
    assert faded[1:].max() < 0.6
    assert (faded.argmax(axis=1) == whole.argmax(axis=1)).all()


@pytest.mark.parametrize("preset", ["fast", "dense"])
def test_another_library_s_classifier_keeps_its_labels_for_unfamiliar_images(preset, train, new):
    model = bovw.make_model(preset).set_params(encode__n_words=12, classify=SVC()).fit(*train)
    dimmed = [bovw.read_image(path) // 6 for path in new]
    answers = bovw.predict(model, dimmed)
    whole = model.set_params(encode__fade_unfamiliar=False).predict(dimmed).tolist()
    assert {one.status for one in answers} == {"unfamiliar"}
    assert len(set(whole)) > 1
    assert [one.label for one in answers] == whole


def test_an_image_with_other_channels_is_skipped_like_an_unreadable_one(train, new):
    model = make_pipeline(words(), NaiveBayes()).fit(*train)
    images = [np.dstack([NOISE, NOISE]), new[0]]
    wrong, right = bovw.predict(model, images, skip_unreadable=True)
    assert "it has 6 channels, but" in wrong.error
    assert right.label == model.predict(new[:1])[0]
    with pytest.raises(bovw.BovwError, match="it has 6 channels, but"):
        bovw.predict(model, images)


def test_answers_below_the_chosen_confidence_are_unsure():
    rng, labels = np.random.default_rng(0), np.arange(1200) % 2
    rows = rng.normal(labels[:, None], size=(1200, 2))
    model = LinearClassifier(max_error=0.1).fit(rows[:600], labels[:600])
    result = bovw.evaluate(model, list(rows[600:]), labels[600:])
    assert 100 < result.status_counts["unsure"] < 500
    assert result.accuracy < 0.9 <= result.accuracy_on_ok


def test_evaluate_warns_when_much_is_unfamiliar(train, new):
    model = make_pipeline(words(), NaiveBayes()).fit(*train)
    result = bovw.evaluate(model, [new[0], NOISE, BLACK], ["leaf"] * 3)
    assert result.status_counts == {"ok": 1, "unsure": 0, "unfamiliar": 1, "blank": 1}
    assert any("finds 1 of these 3 images unfamiliar" in text for text in result.caveats)
