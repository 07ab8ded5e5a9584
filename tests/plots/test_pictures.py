import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bovw
from bovw import plots
from bovw.encoding import Evidence
from bovw.images import Picture
from bovw.plots.canvas import cut_patch
from bovw.plots.explanation import evidence_map
from bovw.plots.text import drawable, literal, shortened

pytestmark = pytest.mark.filterwarnings("error:.*(Glyph|collapsed)")
AWKWARD = {"beetle": "$\\nothing$", "fish": "_<b>\x1b猫", "flower": "long " * 50}


@pytest.fixture
def ax():
    return Figure((4, 4), dpi=40).subplots()


@pytest.fixture(scope="module")
def few(demo_train):
    return demo_train[0][:24:2], [AWKWARD[label] for label in demo_train[1][:24:2]]


@pytest.fixture(scope="module")
def model(few):
    encoder = bovw.BagOfWords(bovw.DenseSIFT(step=12), 16, max_descriptors=1000)
    return make_pipeline(encoder, bovw.KNN(3)).fit(*few)


@pytest.fixture(scope="module")
def explanation(model, few):
    return bovw.explain(model, few[0][0], training_images=few[0], n_neighbors=12)


def drawn_texts(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


def test_the_map_keeps_every_share_in_its_place(explanation):
    assert evidence_map(explanation, (50, 70)).sum() == pytest.approx(explanation.score, abs=1e-5)
    patches = Evidence(np.array([[350, 50], [0, 200]]), np.array([40, 40]), None, [2, -1], None)
    heat = evidence_map(replace(explanation, image_size=(400, 200), evidence=patches), (50, 100))
    assert (heat[:32, 65:].sum(), heat[25:, :25].sum()) == pytest.approx((2, -1))


def test_red_is_for_and_blue_against(explanation, ax):
    patches = Evidence(np.array([[32, 64], [96, 64]]), np.array([40, 40]), None, [1, -1], None)
    pixels = (
        plots.plot_evidence(replace(explanation, evidence=patches), ax=ax).images[0].get_array()
    )
    assert (pixels[64, 32].argmax(), pixels[64, 96].argmax(), np.ptp(pixels[0, 0])) == (0, 2, 0)


def test_a_patch_is_cut_from_its_place_in_a_shrunk_picture():
    pixels = np.zeros((20, 40), np.uint8)
    pixels[4:8, 30:34] = 255
    assert cut_patch(Picture(pixels, (400, 200)), (320, 60, 40)).min() == 255


def test_bars_are_in_proportion_to_the_words_shares(explanation, ax):
    widths = [bar.get_width() for bar in plots.plot_word_evidence(explanation, 5, ax=ax).patches]
    numbers = [int(label.get_text().split()[1]) for label in ax.get_yticklabels()]
    shares = explanation.evidence.word_shares
    assert numbers == [*np.argsort(-shares)[:4], shares.argmin()]
    assert widths == pytest.approx(shares[numbers] * widths[0] / shares[numbers[0]])


def test_neighbours_are_drawn_in_order(explanation, ax):
    plots.plot_neighbors(explanation, ax=ax)
    photos = [image.get_array() for image in ax.images if len(image.get_array()) == 128]
    assert np.array_equal(photos, [bovw.read_image(n.image) for n in explanation.neighbors])


def test_labels_stay_text(explanation, model, few):
    rows = model[0].transform(few[0])
    figures = [
        plots.plot_explanation(explanation, Figure()),
        plots.plot_confusion_matrix(bovw.evaluate(model, *few), ax=Figure().subplots()).figure,
        plots.plot_decision_regions(bovw.NaiveBayes(), rows, few[1], ax=Figure().subplots()).figure,
    ]
    for texts in map(drawn_texts, figures):
        assert "$\\nothing$" in texts
        assert any(text.startswith("_<b>\\x1b") for text in texts)
        assert max(map(len, texts)) < 60


def test_long_names_keep_both_ends_and_missing_glyphs_are_spelled():
    assert shortened("abcdefghij_1", 7) == "abc…j_1"
    assert shortened("一二三四五六", 7) == "一二…六"
    assert drawable("é\udcff\U0010fffd") == "é\\udcff\\U0010fffd"


def test_a_character_that_the_usual_font_lacks_comes_from_another(ax):
    name = drawable("\N{MATHEMATICAL SCRIPT CAPITAL A}")  # in Matplotlib's own STIX fonts
    ax.set_title(name, **literal(name))
    assert "\N{MATHEMATICAL SCRIPT CAPITAL A}" in drawn_texts(ax.figure)


def test_confusion_rows_are_true_classes_and_calibration_is_accuracy_over_confidence(ax):
    truth, answers, sure = np.array([[0, 0, 0, 1], [0, 1, 1, 1], [95, 95, 65, 65]])
    result = bovw.evaluation.Evaluation(
        [0] * 4, ["a", "b"], truth, answers, np.c_[sure, sure] / 100, np.full(4, "ok"), np.arange(4)
    )
    cells = plots.plot_confusion_matrix(result, ax=ax).images[0].get_array()
    assert np.allclose(cells, [[1 / 3, 2 / 3], [0, 1]])
    assert {t.get_position(): t.get_text() for t in ax.texts}[1, 0] == "2"
    points = plots.plot_calibration(result, ax=Figure().subplots()).collections[0].get_offsets()
    assert np.allclose(points, [[0.65, 0.5], [0.95, 0.5]])


def test_keypoints_and_histogram_are_the_encoders(model, few, ax):
    image, encoder = few[0][0], model[0]
    heights = np.zeros(16)
    for bar in plots.plot_histogram(model, image, ax=Figure().subplots()).patches:
        heights[round(bar.get_center()[0])] = bar.get_height()
    assert np.array_equal(heights, encoder.transform([image])[0])
    dots = plots.plot_keypoints(model, image, ax=ax).collections[0].get_offsets()
    assert np.array_equal(dots, encoder.extractor.describe(image).positions)
    plots.plot_keypoints(bovw.SIFT(), np.zeros((40, 40), np.uint8), ax=ax)
    assert "0 patches" in drawn_texts(ax.figure)


def test_regions_take_the_colour_of_the_nearest_point(ax):
    knn = bovw.KNN(1, "l1")
    plots.plot_decision_regions(knn, [[1, 1], [9, 1], [1, 5]], ["c", "a", "b"], ax=ax)
    regions, dots = ax.images[0].get_array(), [c.get_facecolor()[0, :3] for c in ax.collections]
    assert np.allclose([regions[0, -1], regions[-1, 0], regions[0, 0]], 0.7 + 0.3 * np.array(dots))
    assert (ax.get_title(), hasattr(knn, "classes_")) == ("k = 1, l1", False)


@pytest.mark.parametrize("between", [[], [StandardScaler(), PCA(2, whiten=True)]])
def test_a_template_is_bright_where_its_class_is(between, ax):
    images = [np.uint8(255 * np.eye(6)[n].reshape(2, 3)) for n in (0, 2, 4)]
    model = make_pipeline(bovw.Pixels((3, 2), False), *between, bovw.LinearClassifier())
    plots.plot_templates(model.fit(images, list(AWKWARD.values())), ax=ax)
    assert [image.get_array().argmax() for image in ax.images] == [0, 2, 4]
    assert "$\\nothing$" in drawn_texts(ax.figure)


def test_templates_need_pixels(model):
    with pytest.raises(bovw.BovwError, match="linear model of pixels"):
        plots.plot_templates(model)


def test_an_explanation_shows_the_band_and_the_range_that_the_model_reads():
    frames = list(np.random.default_rng(0).integers(3000, 4000, (4, 32, 32, 6), np.uint16))
    frames[0][..., 4] = 3000 + (frames[0][..., 4] - 3000) // 4
    model = bovw.make_model("fast").set_params(encode__channels=[4], encode__n_words=4)
    figure = plots.plot_explanation(bovw.explain(model.fit(frames, list("aabb")), frames[0]))
    shown = figure.axes[0].images[0].get_array()
    np.testing.assert_allclose(shown, (frames[0][..., 4] - 3000) * 0.255, atol=2)
