import cv2
import numpy as np
import pytest

from bovw import SIFT, Augmented, DensePatches, DenseSIFT, audit, make_model, read_image
from bovw.features.bands import describe_bands
from bovw.features.symmetry import symmetries
from bovw.images.operation_parsing import OPERATIONS
from bovw.images.views import View


def scenes(count, seed):
    """Six bands that show one scene. The fifth also has faint stripes, fine or coarse."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    images = []
    for label in labels:
        scene = cv2.resize(rng.normal(2000, 400, (8, 8)), (48, 48), interpolation=cv2.INTER_CUBIC)
        bands = scene[..., None] * np.linspace(0.5, 1, 6) + rng.normal(0, 20, (48, 48, 6))
        bands[..., 4] += 100 * np.sin(np.arange(48) * (0.5 + label / 2) + 6 * rng.random())
        images.append(bands.astype(np.uint16))
    return images, labels


@pytest.mark.parametrize("preset", ["dense", "fast", "accurate"])
def test_classes_that_differ_in_one_of_six_bands(preset):
    model = make_model(preset).fit(*scenes(8, seed=0))
    assert model.score(*scenes(6, seed=1)) == 1


@pytest.mark.parametrize("extractor", [DenseSIFT(16, 16, [1], color=1), DensePatches(16, 16, [1])])
def test_a_symmetry_only_reorders_a_descriptor(extractor):
    image = np.random.default_rng(0).integers(256, size=(16, 16, 6), dtype=np.uint8)
    descriptors = extractor.describe(image).descriptors
    assert len(descriptors) == 7  # the median, and each band
    for view in symmetries(mirror=True, rotate=True):
        order = extractor.permutation(view, descriptors.shape[1])
        turned = extractor.describe(view.turn(image)).descriptors
        np.testing.assert_allclose(descriptors[:, order], turned, atol=2e-3)


def test_a_band_that_repeats_the_others_gives_no_patches():
    grey = read_image(scenes(1, seed=0)[0][0][..., 0])
    found = DenseSIFT().describe(np.dstack([grey] * 5)).descriptors
    assert np.array_equal(found[:, :128], DenseSIFT().describe(grey).descriptors)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("brightness", [0, 140])
@pytest.mark.parametrize(("gain", "offset"), [(-1, 255), (0.5, 20), (0, 200)])
def test_a_linear_band_has_one_level_in_dark_and_bright_scenes(count, brightness, gain, offset):
    grey = np.random.default_rng(0).integers(100, size=(48, 48)) + brightness
    image = np.dstack([grey] * (count - 1) + [gain * grey + offset]).round().astype(np.uint8)
    found = describe_bands(DenseSIFT().extract, image)
    levels = found.descriptors[: len(DenseSIFT().describe(image[..., 0])), -1]
    np.testing.assert_allclose(levels, (gain * 128 + offset) / 128 - 1, atol=0.01)


@pytest.mark.parametrize("preset", ["dense", "fast"])
@pytest.mark.parametrize("difference", ["level", "pattern"])
def test_one_band_is_learned_among_unrelated_textures(preset, difference):
    rng, labels, images = np.random.default_rng(0), np.arange(36) % 2, []
    for label in labels:
        textures = [rng.normal(2000, 400, (n, n)) for n in rng.integers(5, 24, size=5)]
        stripes = 100 * np.sin(np.arange(48) * (0.5 + label / 2) + 6 * rng.random())
        telling = rng.normal(2000, 20, (48, 48))
        telling += 150 * label if difference == "level" else stripes
        images.append(np.dstack([*(cv2.resize(t, (48, 48)) for t in textures), telling]))
    model = make_model(preset).fit(images[:30], labels[:30])
    assert model.score(images[30:], labels[30:]) == 1


def test_two_opposed_bands_keep_their_scene():
    grey = read_image(scenes(1, seed=0)[0][0][..., 0])
    found = describe_bands(DenseSIFT().extract, np.dstack([grey, 255 - grey])).descriptors
    assert np.array_equal(found[:, :128], DenseSIFT().describe(grey).descriptors)


def test_bands_without_keypoints():
    assert SIFT().describe(np.zeros((40, 40, 6), np.uint8)).descriptors.shape == (0, 128 + 3 + 6)


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_treats_all_bands_alike(name):
    image, chain = read_image(scenes(1, seed=0)[0][0]), (OPERATIONS[name],)
    each = [read_image(View(image[..., band], chain)) for band in range(6)]
    assert np.array_equal(read_image(View(image, chain)), np.dstack(each))


def test_views_go_through_the_range_of_their_originals():
    frames = [np.uint16([[5000, 5000 + 100 * n]]) for n in (1, 2, 3, 4)]
    model = Augmented(make_model("pixels"), "flip").fit(frames, list("aabb"))
    assert model.estimator_["encode"].intensity_.ranges == ((5000, 5400),)
    assert model.predict(frames[::3]).tolist() == ["a", "b"]


def test_an_audit_looks_only_at_the_picked_channels():
    images = list(np.random.default_rng(0).integers(256, size=(5, 40, 40, 6), dtype=np.uint8))
    images[3][..., 4] = images[1][..., 4]
    assert audit(images, channels=[4]).copies == [[1, 3]]


@pytest.mark.parametrize("count", [2, 4, 5, 13])
def test_the_common_layer_is_the_median_of_the_bands(count):
    pixels = np.random.default_rng(count).integers(256, size=(20, 20, count), dtype=np.uint8)
    layers = []
    describe_bands(lambda layer: layers.append(layer) or DenseSIFT().extract(layer), pixels)
    np.testing.assert_array_equal(layers[-1], np.ceil(np.median(pixels, axis=2)))
