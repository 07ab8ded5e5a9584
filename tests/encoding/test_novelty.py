import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bovw import BagOfWords, DenseSIFT, EncoderUnion, FisherVector, Pixels, TfIdf, read_image
from bovw.encoding.fading import fade_counts, trust_in_totals
from bovw.features.appearance import appearance, split_thumbnails
from bovw.features.novelty import Novelty
from bovw.images.picture import Rendering


def words(**settings):
    return BagOfWords(DenseSIFT(step=8, scales=(1.0,)), 24, pca_dims=16, **settings)


def junk(path):
    pixels = read_image(path)
    noise = np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint8)
    blurred, huge = cv2.GaussianBlur(pixels, (0, 0), 6), np.tile(pixels, (12, 12, 1))
    return [noise, pixels // 24, 235 + pixels // 13, blurred, huge]


def test_appearance_estimates_the_whole_picture():
    pixels = np.random.default_rng(0).integers(40, 160, (200, 300), np.uint8)
    f = pixels.astype(float)
    grain, edges = abs(np.diff(f, 2)).mean(), abs(f[:, 4:] - f[:, :-4]).mean()
    exact = [600_000**0.5, f.mean() + 4, 260 - f.mean(), f.std() + 1, grain / edges]
    _, cues = split_thumbnails(appearance(Rendering(pixels, (1000, 600)))[None])
    assert_allclose(np.exp(cues[0, :5]), exact, rtol=0.08)


def test_the_fit_to_the_words_is_as_in_plain_numpy(demo_train):
    encoder = words().fit(demo_train[0][::6])
    vocabulary, image = encoder.vocabulary_, demo_train[0][1]
    points = vocabulary.project(vocabulary.extractor.describe(image))
    nearest = vocabulary.nearest(points)[0][:, 0]
    squares = ((points - vocabulary.centres[nearest]) ** 2 / vocabulary.variances[nearest]).mean(1)
    shares = np.bincount(nearest, minlength=24) / len(nearest)
    misfit, overlap, _ = encoder._encode(image)[1][-3:]
    assert misfit == pytest.approx(np.log(np.r_[squares, [1] * 4].mean() + 0.05), abs=1e-4)
    assert overlap == pytest.approx(np.sqrt(shares * vocabulary.priors).sum(), abs=1e-4)


@pytest.mark.parametrize("shots", [1, 6])
def test_new_objects_are_familiar_however_often_each_training_object_was_shot(shots):
    rng = np.random.default_rng(0)
    cues, rows = (rng.normal(size=(60, n)).repeat(shots, axis=0) for n in (5, 100))
    novelty = Novelty.learn(cues, rows, lambda _: np.full(5, 0.01))
    assert (novelty.score(rng.normal(size=(2000, 5))) <= 1).mean() > 0.97
    assert (novelty.score(rng.normal(3, size=(2000, 5))) > 1).mean() > 0.95


@pytest.mark.parametrize(
    "encoder",
    [words(), EncoderUnion([("a", words()), ("b", FisherVector(n_words=4))]), Pixels()],
    ids=["words", "union", "pixels"],
)
def test_junk_is_unfamiliar_and_new_images_are_not(encoder, demo_train, demo_test):
    encoder.fit_transform(demo_train[0])
    assert (encoder.transform(demo_test[0], return_novelty=True)[1] <= 1).mean() > 0.9
    assert encoder.transform(junk(demo_test[0][0]), return_novelty=True)[1].min() > 1
    assert encoder.fit(demo_train[0][:4]).novelty_ is None


def test_values_outside_the_learned_range_are_unfamiliar():
    frames = np.random.default_rng(0).integers(0, 400, (9, 40, 40)).astype(np.uint16) + 30_000
    (encoder := Pixels()).fit_transform(frames[1:])
    spiked = np.where(frames[0] > 30_370, 60_000, frames[0]).astype(np.uint16)
    with pytest.warns(UserWarning, match="outside the intensity range"):
        usual, hot = encoder.transform([frames[0], spiked], return_novelty=True)[1]
    assert usual < 1 < hot


def test_a_flat_frame_is_unfamiliar_unless_the_training_images_were_flat_too():
    noise = np.random.default_rng(0).integers(0, 2, (8, 20, 20, 3), np.uint8)
    flat = np.full((20, 20, 3), (200, 90, 20), np.uint8)
    for training, is_strange in [(flat + noise, True), (flat + noise[:, :1, :1], False)]:
        (encoder := Pixels()).fit_transform(list(training))
        assert (encoder.transform([flat], return_novelty=True)[1][0] > 1) == is_strange


def test_only_unfamiliar_rows_fade_and_they_keep_their_direction(demo_train, demo_test):
    encoder, images = words(fade_unfamiliar=True), [demo_test[0][0], junk(demo_test[0][0])[0]]
    weight = TfIdf(norm="l2", keep_faded=True).fit(encoder.fit_transform(demo_train[0]))
    faded = weight.transform(encoder.transform(images))
    whole = weight.transform(encoder.set_params(fade_unfamiliar=False).transform(images))
    assert_array_equal(faded[0], whole[0])
    length = np.linalg.norm(faded[1])
    assert 0.99 < length < 0.992
    assert_allclose(faded[1] / length, whole[1], atol=1e-5)


def test_the_counts_of_an_unfamiliar_image_are_still_its_counts(demo_train, demo_test):
    encoder, images = words(fade_unfamiliar=True), junk(demo_test[0][0])[:1]
    encoder.fit_transform(demo_train[0])
    faded = encoder.transform(images)
    whole = encoder.set_params(fade_unfamiliar=False).transform(images)
    assert 0.09 < abs(whole - faded).sum() < 0.1


@pytest.mark.parametrize("n_patches", [1, 300, 30_000])
@pytest.mark.parametrize("trust", [0.01, 0.5, 0.9, 1])
def test_trust_can_be_read_back_from_soft_counts(n_patches, trust):
    shares = np.random.default_rng(0).dirichlet(np.full(500, 0.05))
    counts = np.float32(n_patches * shares)
    fade_counts(counts, trust)
    assert trust_in_totals(counts.sum(dtype=float)) == pytest.approx(trust, abs=0.01)
