import numpy as np
import pytest
from sklearn.base import clone

from bovw import VLAD, BagOfWords, BovwError, DenseSIFT, FisherVector
from bovw.encoding import EncoderUnion
from bovw.features import DensePatches

# The classes differ in tint alone, which SIFT cannot see.
LABELS = np.arange(24) % 2
TINTS = np.array([[30, 0, 0], [0, 0, 79]])[LABELS, None, None]
IMAGES = np.uint8(np.random.default_rng(0).integers(100, size=(24, 24, 24, 1)) + TINTS)


def union(**options):
    shape = FisherVector(DenseSIFT(), pca_dims=8, max_words=4)
    return EncoderUnion([("shape", shape), ("tint", VLAD(DensePatches(), max_words=1))], **options)


@pytest.fixture(scope="module")
def fitted():
    return union().fit(IMAGES, LABELS)


def test_rows_are_the_weighted_rows_of_the_encoders(fitted):
    pairs = zip(fitted.weights_, fitted.encoders_, strict=True)
    expected = np.hstack([weight * encoder.transform(IMAGES) for weight, encoder in pairs])
    np.testing.assert_array_equal(fitted.transform(IMAGES), expected)
    np.testing.assert_array_equal(union().fit_transform(IMAGES, LABELS), expected)
    names = fitted.get_feature_names_out()
    assert (len(names), names[64]) == (expected.shape[1], "tint__word0_residual0")


def test_the_block_that_sees_the_labels_weighs_more(fitted):
    assert fitted.weights_[1] > 1.2 * fitted.weights_[0]
    assert np.square(fitted.weights_).sum() == pytest.approx(1)


@pytest.mark.parametrize("form", [lambda y: y.astype(str), lambda y: np.eye(2)[y]])
def test_labels_may_come_in_any_form(fitted, form):
    np.testing.assert_allclose(union().fit(IMAGES, form(LABELS)).weights_, fitted.weights_, 1e-4)


def test_a_dropped_encoder_leaves_no_trace():
    encoder = union(n_encoders=1).fit(IMAGES, LABELS)
    assert (encoder.names_, encoder.weights_.tolist()) == (["tint"], [1])
    rows = encoder.transform(IMAGES)
    np.testing.assert_array_equal(rows, encoder.encoders_[0].transform(IMAGES))
    reused = union(vocabulary=encoder.vocabulary_).fit(IMAGES)
    np.testing.assert_array_equal(reused.transform(IMAGES), rows)


@pytest.mark.parametrize(("weigh", "y"), [(False, LABELS), (True, None), (True, 0 * LABELS)])
def test_weights_are_equal_with_nothing_to_learn_from(weigh, y):
    np.testing.assert_allclose(union(weigh=weigh).fit(IMAGES, y).weights_, 0.5**0.5, rtol=1e-6)


@pytest.mark.parametrize("max_words", [8, 5000])
def test_words_are_dropped_until_the_rows_fit(max_words):
    encoder = union(max_bytes=20_000).set_params(shape__max_words=max_words, tint__max_words=8)
    assert 10_000 < encoder.fit_transform(IMAGES, LABELS).nbytes <= 20_000


def test_nested_parameters_reach_the_encoders():
    encoder = clone(union().set_params(shape__extractor__step=8, tint=BagOfWords(DensePatches())))
    encoder.set_params(n_words=3).fit(IMAGES)
    assert encoder.get_params()["shape__extractor__step"] == 8
    assert encoder.vocabulary_.members[0].extractor.step == 8
    assert encoder.transform(IMAGES[:1]).shape == (1, 3 * 16 + 3)


def test_vocabularies_are_reused(fitted):
    given = union(vocabulary=fitted.vocabulary_, random_state=5)
    adopted = union(n_words=9).set_params(shape__pca_dims=3).use_vocabulary(fitted.vocabulary_)
    for encoder in (given, adopted):
        rows = clone(encoder).fit_transform(IMAGES, LABELS)
        np.testing.assert_array_equal(rows, fitted.transform(IMAGES))


def test_evidence_sums_to_the_score(fitted):
    row = fitted.transform(IMAGES[:1])[0]
    coefficients = np.random.default_rng(0).normal(size=len(row))
    evidence = fitted.evidence(IMAGES[0], coefficients)
    assert evidence.shares.sum() == pytest.approx(coefficients @ row, abs=1e-3)
    assert evidence.words[-1] == len(evidence.word_shares) - 1 == 4


def test_mistakes_are_named(fitted):
    with pytest.raises(BovwError, match="a vocabulary for each"):
        union(vocabulary=fitted.vocabulary_.members[0]).fit(IMAGES)
    for names in (["a", "a"], ["weigh"], ["a__b"]):
        with pytest.raises(BovwError, match="a name of its own"):
            EncoderUnion([(name, VLAD()) for name in names]).fit(IMAGES)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        union().fit(["never read.png"] * 3, [0, 1])
