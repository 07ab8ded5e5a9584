import cv2
import numpy as np
import pytest

from bovw import SIFT, read_image
from bovw.images import ImageCache


@pytest.fixture(scope="module")
def grey(demo_train):
    return cv2.cvtColor(read_image(demo_train[0][0]), cv2.COLOR_RGB2GRAY)[:100]


@pytest.mark.parametrize("root", [False, True])
def test_features_are_opencvs_strongest_first(grey, root):
    points, raw = cv2.SIFT.create().detectAndCompute(grey, None)
    order = sorted(range(len(points)), key=lambda i: (-points[i].response, points[i].angle))
    points, raw = [points[i] for i in order], raw[order]
    unit = raw / np.linalg.norm(raw, axis=1, keepdims=True)
    expected = np.sqrt(raw / raw.sum(axis=1, keepdims=True)) if root else unit
    found = SIFT(root=root).describe(grey)
    np.testing.assert_allclose(found.descriptors, expected, atol=1e-6)
    np.testing.assert_allclose(found.positions - 0.5, [p.pt for p in points], atol=1e-4)
    np.testing.assert_allclose(found.sizes, [6 * p.size for p in points], rtol=1e-6)
    np.testing.assert_allclose(found.angles, [p.angle for p in points])


def test_the_cap_keeps_the_strongest(grey):
    every = SIFT(None).describe(grey)
    np.testing.assert_array_equal(SIFT(7).describe(grey).descriptors, every.descriptors[:7])


def test_the_cap_holds_when_responses_tie():
    dots = np.tile(np.pad(np.full((6, 6), 255, np.uint8), 13), (4, 4))
    assert len(cv2.SIFT.create(3).detect(dots)) > 3
    assert len(SIFT(3).describe(dots)) == 3


def test_a_large_image_is_shrunk_and_measured_in_its_own_pixels(grey):
    small = SIFT().describe(grey)
    large = SIFT(max_side=128).describe(grey.repeat(4, 0).repeat(4, 1))
    np.testing.assert_array_equal(large.descriptors, small.descriptors)
    np.testing.assert_allclose(large.positions, 4 * small.positions)
    np.testing.assert_allclose(large.sizes, 4 * small.sizes)
    assert large.image_size == (512, 400)


def test_a_small_image_is_enlarged_and_measured_in_its_own_pixels(grey):
    small = grey[20:84, 30:94]
    expected = SIFT().describe(cv2.resize(small, (128, 128), interpolation=cv2.INTER_CUBIC))
    found = SIFT(min_size=128).describe(small)
    np.testing.assert_array_equal(found.descriptors, expected.descriptors)
    np.testing.assert_allclose(found.positions, expected.positions / 2)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2, 3), (40, 40, 3)])
def test_no_keypoints_give_an_empty_array_of_the_right_width(shape):
    found = SIFT(color=1.0, min_size=64).describe(np.zeros(shape, np.uint8))
    assert found.descriptors.shape == (0, 136)


def test_features_are_cached_within_the_budget(grey):
    images = ImageCache(2 * SIFT().describe(grey).nbytes).wrap([grey] * 3)
    assert [SIFT().describe(i) is SIFT().describe(i) for i in images] == [True, True, False]
    assert len(SIFT(5).describe(images[0])) == 5
