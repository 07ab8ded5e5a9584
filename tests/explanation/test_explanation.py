from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Binarizer, Normalizer, StandardScaler
from sklearn.svm import SVC

import bovw
from bovw import KNN, BovwError, LinearClassifier, NaiveBayes, Pixels, TfIdf, explain
from bovw.explanation.likeness import likeness


def words(**settings):
    return bovw.BagOfWords(bovw.DenseSIFT(step=12), 24, max_descriptors=2000, **settings)


def preset(name, classifier=None):
    return bovw.make_model(name, classifier).set_params(encode__n_words=8)


def total(explanation):
    return explanation.evidence.shares.sum() + explanation.bias


def class_scores(model, image):
    if hasattr(model[-1], "predict_joint_log_proba"):
        joint = model[-1].predict_joint_log_proba(model[:-1].transform([image]))[0]
        return joint - joint.mean()
    scores = model.decision_function([image])[0]
    return scores if scores.ndim else np.array([-scores, scores])


@pytest.fixture(scope="module")
def few(demo_train):
    """Four images of each of three classes."""
    return [part[:24:2] for part in demo_train]


@pytest.fixture(scope="module")
def knn(few):
    return cache(lambda metric: make_pipeline(words(), TfIdf(), KNN(3, metric)).fit(*few))


MODELS = {
    "dense, naive Bayes": lambda: preset("dense", "nb"),
    "classic, linear": lambda: preset("classic", "linear"),
    "fast": lambda: preset("fast"),
    "accurate": lambda: preset("accurate"),
    "pixels": lambda: bovw.make_model("pixels", "linear"),
    "plain counts": lambda: make_pipeline(words(soft_neighbors=3), MultinomialNB()),
    "VLAD": lambda: make_pipeline(bovw.VLAD(n_words=4), Normalizer("l1"), LinearClassifier()),
    "whitened words": lambda: make_pipeline(
        words(), TfIdf("log"), StandardScaler(copy=False), PCA(6, whiten=True), LogisticRegression()
    ),
    "whitened pixels": lambda: make_pipeline(
        Pixels((6, 4), False), StandardScaler(with_std=False), PCA(5), LinearClassifier()
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_shares_and_bias_add_up_to_the_class_score(name, few, demo_test):
    model, image = MODELS[name]().fit(*few), demo_test[0][5]
    for label, score in zip(model.classes_, class_scores(model, image), strict=True):
        found = explain(model, image, label)
        expected = pytest.approx(score, rel=1e-3, abs=1e-3)
        assert (total(found), found.score) == (expected, expected)
        assert np.ptp(found.evidence.shares) > 0
        if "pixels" not in name:
            assert found.evidence.word_shares.sum() + found.bias == expected


@pytest.mark.parametrize("classifier", [LinearClassifier(), NaiveBayes(), SVC(kernel="linear")])
def test_two_classes_and_the_difference_between_them(classifier, few):
    image, model = few[0][9], make_pipeline(words(), classifier).fit(few[0][:8], [7] * 4 + [9] * 4)
    first, second = class_scores(model, image)
    assert total(explain(model, image, "7")) == pytest.approx(first, abs=1e-3)
    assert total(explain(model, image, 9, against=7)) == pytest.approx(second - first, abs=1e-3)
    assert explain(model, image).label == model.predict([image])[0]


@pytest.mark.parametrize("name", [("dense", "nb"), ("dense", "knn"), ("fast",)])
def test_evidence_lies_on_the_thing_and_against_the_other(name):
    rng = np.random.default_rng(0)

    def stripes(upright):
        waves = 128 + 90 * np.sin(np.arange(128) / rng.uniform(1.2, 1.6) + rng.uniform(0, 6))
        return np.uint8((waves if upright else waves[:, None]) + rng.uniform(-20, 20, (128, 128)))

    model = preset(*name).fit([stripes(n % 2) for n in range(12)], ["flat", "upright"] * 6)
    evidence = explain(model, np.hstack([stripes(1), stripes(0)]), "upright").evidence
    left = evidence.positions[:, 0] < 128
    assert evidence.shares[left].sum() > 0 > evidence.shares[~left].sum()


def test_sums_that_cancel_make_no_spots(few, demo_test):
    model = preset("fast").fit(*few)
    ours = [explain(model, image, "beetle").evidence.shares for image in demo_test[0]]
    raw = [model[0].evidence(image, model[-1].coef_[0]).shares for image in demo_test[0]]
    assert abs(np.concatenate(ours)).max() < abs(np.concatenate(raw)).max() / 1.5


def test_every_listed_word_has_a_patch_to_show(few):
    model = make_pipeline(words(soft_neighbors=12), NaiveBayes()).fit(*few)
    found = explain(model, bovw.read_image(few[0][0])[:48, :48])
    assert np.count_nonzero(found.evidence.word_shares) > len(set(found.evidence.words))
    assert {word.number for word in found.top_words(24)} == set(found.evidence.words)


def test_a_pixel_gets_its_own_share():
    images = np.full((2, 2, 3), 128, np.uint8)
    images[:, 1, 2] = 0, 255
    model = make_pipeline(Pixels((3, 2)), LinearClassifier()).fit(list(images), ["dark", "light"])
    evidence = explain(model, images[0], "dark").evidence
    assert evidence.positions[evidence.shares > 1e-3].tolist() == [[2.5, 1.5]]


@pytest.mark.parametrize("metric", ["cosine", "l1", "l2", "hellinger", "chi2"])
def test_likeness_is_what_the_distance_leaves(metric):
    a, b = np.random.default_rng(0).poisson(1.0, (2, 40)).astype(float)
    knn = KNN(1, metric).fit([b], ["only"])
    d = knn.kneighbors([a])[0].item()
    chi2 = ((a - b) ** 2 / np.maximum(a + b, 1)).sum()
    lost = {"cosine": d, "l2": d**2 / (a @ a + b @ b), "hellinger": d**2}
    lost |= {"l1": d / (a + b).sum(), "chi2": chi2 / (a + b).sum()}
    terms = likeness(knn, a, np.array([0])).coefficients * a
    assert terms.sum() == pytest.approx(1 - lost[metric], abs=1e-5)
    assert np.array_equal(terms > 1e-12, (a > 0) & (b > 0))


def test_knn_shows_its_neighbours_and_the_words_that_they_share(knn, few, demo_test):
    model, image = knn("cosine"), demo_test[0][5]
    rows, (query,) = model[:-1].transform(few[0]), model[:-1].transform([image])
    distances = cdist([query], rows, "cosine")[0]
    found = explain(model, image, "fish", training_images=few[0])
    assert [n.image for n in found.neighbors] == [few[0][n] for n in distances.argsort()[:5]]
    for neighbor in found.neighbors:
        assert neighbor.label == few[1][neighbor.position]
        terms = query * rows[neighbor.position] / (query @ query)  # the rows have one length
        shared = [word.number for word in neighbor.words]
        assert terms[shared] == pytest.approx(np.sort(terms)[::-1][:4], abs=1e-6)
        assert terms[shared] == pytest.approx([word.share for word in neighbor.words], abs=1e-6)
        assert sorted(neighbor.own_patches) == sorted(shared)
    fish = np.equal(few[1], "fish")
    margin = np.sort(distances[~fish])[:3].mean() - np.sort(distances[fish])[:3].mean()
    assert total(found) == pytest.approx(margin, abs=1e-5)


def test_other_training_images_are_refused(knn, few):
    with pytest.raises(BovwError, match="is not the one that the model was trained on"):
        explain(knn("cosine"), few[0][0], training_images=few[0][::-1])
    with pytest.raises(BovwError, match="trained on 12 images, not 11"):
        explain(knn("cosine"), few[0][0], training_images=few[0][1:])


def test_an_augmented_neighbour_is_traced_to_its_image(few):
    model = bovw.Augmented(make_pipeline(Pixels(8), KNN(1, "l2")), "flip").fit(*few)
    found = explain(model, bovw.read_image(few[0][7])[:, ::-1], training_images=few[0])
    assert found.neighbors[0][:5] == (7, 1, "fish", pytest.approx(0, abs=2), few[0][7])
    assert "Several views voted" in found.notes[0]


def test_an_augmented_model_is_explained_on_the_plain_image(few):
    model = bovw.Augmented(make_pipeline(words(), LinearClassifier())).fit(*few)
    found = explain(model, few[0][0], "fish")
    assert total(found) == pytest.approx(class_scores(model.estimator_, few[0][0])[1], abs=1e-4)
    assert found.probability == pytest.approx(model.predict_proba(few[0][:1])[0, 1])


@pytest.mark.parametrize("classifier", ["knn", "nb", "linear"])
def test_an_image_without_features_has_no_evidence(classifier, few):
    found = explain(preset("classic", classifier).fit(*few), np.zeros((64, 64), np.uint8))
    assert (len(found.evidence.shares), found.neighbors, found.top_words()) == (0, [], [])
    assert "No features" in found.notes[0]


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([Pixels(4), SVC()], "SVC are not sums"),
        ([Pixels(4), SVC(kernel="linear")], "SVC are not sums"),
        ([Pixels(4), Binarizer(threshold=200), LinearClassifier()], "through a Binarizer"),
        ([make_union(Pixels(4)), KNN()], "from FeatureUnion to KNN"),
    ],
)
def test_what_cannot_be_split_is_refused(steps, reason, few):
    with pytest.raises(BovwError, match=reason):
        explain(make_pipeline(*steps).fit(*few), few[0][0])


def test_a_wrong_class_is_refused(knn, few):
    with pytest.raises(BovwError, match=r"no class 'cod'\. Choose from 'beetle', 'fish'"):
        explain(knn("cosine"), few[0][0], "cod")
    with pytest.raises(BovwError, match="is the class being explained"):
        explain(knn("cosine"), few[0][0], "fish", against="fish")


def test_local_scaling_shows_the_neighbours_that_vote(few):
    model = make_pipeline(words(), TfIdf(), KNN(3, local_scaling=True)).fit(*few)
    images, stretch = few[0], model[-1].stretch_
    assert np.ptp(stretch) > 0
    rows = model[:-1].transform(images)
    scaled = cdist(rows[:1], rows, "cosine")[0] * stretch
    why = explain(model, images[0], training_images=images, n_neighbors=len(images))
    assert [neighbor.position for neighbor in why.neighbors] == np.argsort(scaled).tolist()
    assert [n.distance for n in why.neighbors] == pytest.approx(np.sort(scaled), abs=1e-5)
    assert total(why) == pytest.approx(why.score, abs=1e-5)


@pytest.mark.parametrize("classifier", ["knn", "nb"])
@pytest.mark.filterwarnings("error")
def test_a_model_that_passes_tables_between_its_steps_is_explained_alike(few, classifier):
    plain, tabled = (preset("dense", classifier) for _ in range(2))
    expected = explain(plain.fit(*few), few[0][0])
    found = explain(tabled.set_output(transform="pandas").fit(*few), few[0][0])
    assert (found.label, found.score) == (expected.label, pytest.approx(expected.score, rel=1e-3))
