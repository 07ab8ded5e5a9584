import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bovw
from bovw import BovwError, Pixels

STACK = np.random.default_rng(0).integers(256, size=(60, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(60) % 3


def test_an_image_of_the_right_size_is_only_flattened():
    pixels = Pixels()
    rows = pixels.fit_transform(STACK)
    assert rows.dtype == np.float32
    np.testing.assert_array_equal(rows.reshape(-1, *pixels.image_shape_), STACK)


def test_shrinking_averages_boxes_and_size_is_width_then_height():
    pixels = Pixels((8, 4)).fit(STACK)
    expected = STACK[0].reshape(4, 8, 8, 4, 3).mean(axis=(1, 3))
    assert pixels.image_shape_ == (4, 8, 3)
    np.testing.assert_allclose(pixels.transform(STACK[:1])[0], expected.ravel(), atol=0.51)
    assert pixels.get_feature_names_out()[(1 * 8 + 5) * 3 + 2] == "y1_x5_b"


def test_grey_and_colour_images_mix():
    grey = np.asarray(Image.fromarray(STACK[0]).convert("L"))
    rows = Pixels(color=False).fit_transform([STACK[0], grey])
    np.testing.assert_allclose(rows, [grey.ravel()] * 2, atol=1)
    np.testing.assert_array_equal(Pixels().fit_transform([grey])[0], grey.repeat(3))


@pytest.mark.parametrize("size", [0, 2.5, "32", (3,), (1, 2, 3), (4, None), 100_000])
def test_a_bad_size_is_named(size):
    with pytest.raises(BovwError, match="size"):
        Pixels(size).fit(STACK)


@pytest.mark.parametrize(("settings", "metric"), [({}, "l2"), ({"classify__metric": "l1"}, "l1")])
def test_the_preset_is_scikit_learns_nearest_neighbour(settings, metric):
    ours = bovw.make_model("pixels").set_params(classify__n_neighbors=1, **settings)
    flat = STACK.reshape(60, -1).astype(float)
    theirs = KNeighborsClassifier(1, metric=metric).fit(flat[:30], LABELS[:30])
    predicted = ours.fit(STACK[:30], LABELS[:30]).predict(STACK[30:])
    np.testing.assert_array_equal(predicted, theirs.predict(flat[30:]))


def test_whitening_is_saved_with_the_model(tmp_path):
    steps = Pixels((6, 5)), StandardScaler(), PCA(5, whiten=True), bovw.LinearClassifier()
    model = make_pipeline(*steps).fit(STACK, LABELS)
    bovw.save(model, tmp_path / "model")
    loaded = bovw.load(tmp_path / "model")
    assert loaded[0].image_shape_ == (5, 6, 3)
    np.testing.assert_allclose(loaded.predict_proba(STACK), model.predict_proba(STACK), rtol=1e-5)
