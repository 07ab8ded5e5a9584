import dataclasses
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from bovw import SIFT, VLAD, BagOfWords, BovwError, DenseSIFT, FisherVector, Vocabulary

IMAGES = list(np.random.default_rng(0).integers(256, size=(3, 40, 40), dtype=np.uint8))


@pytest.fixture(scope="module")
def fitted():
    return BagOfWords(DenseSIFT(step=6), 6, 8, whiten=0.5, position=0.5).fit(IMAGES)


def test_it_cannot_be_changed():
    centres, extractor, settings = np.eye(128, dtype=np.float32), DenseSIFT(), {"center": False}
    vocabulary = Vocabulary(centres, extractor, settings=settings)
    centres[0, 0], extractor.step, settings["center"] = 9, 9, True
    assert (vocabulary.centres[0, 0], vocabulary.extractor.step) == (1, 4)
    assert vocabulary.settings == {"center": False}
    with pytest.raises(ValueError, match="read-only"):
        vocabulary.centres[0, 0] = 9
    with pytest.raises(dataclasses.FrozenInstanceError):
        vocabulary.centres = centres


def test_it_survives_clone_and_needs_no_other_parameter(fitted):
    encoder = clone(BagOfWords(vocabulary=fitted.vocabulary_)).fit(IMAGES[:1])
    assert encoder.vocabulary_ is fitted.vocabulary_
    np.testing.assert_array_equal(encoder.transform(IMAGES), fitted.transform(IMAGES))


def test_a_pickled_copy_is_frozen_and_assigns_alike(fitted):
    copy = pickle.loads(pickle.dumps(fitted.vocabulary_))
    features = copy.extractor.describe(IMAGES[0])
    np.testing.assert_array_equal(copy.assign(features), fitted.vocabulary_.assign(features))
    assert not copy.centres.flags.writeable


def test_use_vocabulary_replaces_conflicting_settings(fitted):
    encoder = BagOfWords(SIFT(), 99, 3, center=True).use_vocabulary(fitted.vocabulary_)
    np.testing.assert_array_equal(encoder.fit_transform(IMAGES), fitted.transform(IMAGES))


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_words", 7), ("pca_dims", 9), ("whiten", 1), ("position", 2), ("mixture", True)],
)
def test_a_conflicting_parameter_is_refused(fitted, name, value):
    with pytest.raises(BovwError, match=f"{name}={value} conflicts"):
        FisherVector(vocabulary=fitted.vocabulary_, **{name: value}).fit(IMAGES)


def test_parameters_that_agree_are_accepted(fitted):
    extractor = DenseSIFT(step=6, scales=[1, 0.5])
    assert VLAD(extractor, 6, 8, vocabulary=fitted.vocabulary_).fit_transform(IMAGES).shape == (
        3,
        60,
    )


@pytest.mark.parametrize("extractor", [SIFT(), DenseSIFT(step=7), "precomputed"])
def test_another_extractor_is_refused(fitted, extractor):
    with pytest.raises(BovwError, match="was learned with the extractor DenseSIFT"):
        BagOfWords(extractor, vocabulary=fitted.vocabulary_).fit(IMAGES)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("centres", [1, 2]),
        ("centres", [[np.nan, 1]]),
        ("variances", np.zeros((2, 2))),
        ("priors", [1]),
        ("mean", [1, 2, 3]),
        ("components", np.ones((5, 3))),
        ("extractor", "sift"),
    ],
)
def test_parts_that_do_not_fit_are_refused(name, value):
    with pytest.raises(BovwError, match=f"(?i){name}"):
        Vocabulary(**{"centres": np.eye(2), name: value})
