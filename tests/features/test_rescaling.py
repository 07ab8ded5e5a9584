import cv2
import numpy as np
import pytest

from bovw.features.rescaling import rescale


@pytest.mark.parametrize("channels", [(), (3,)])
def test_shrinking_is_opencvs_average_by_area(channels):
    rng = np.random.default_rng(0)
    for _ in range(200):
        height, width = rng.integers(1, 60, 2)
        pixels = rng.integers(0, 256, (height, width, *channels), np.uint8)
        size = int(rng.integers(1, width + 1)), int(rng.integers(1, height + 1))
        exact = cv2.resize(pixels.astype(float), size, interpolation=cv2.INTER_AREA)
        assert np.abs(rescale(pixels, size) - exact).max() < 0.51


@pytest.mark.parametrize("level", [0, 1, 128, 255])
@pytest.mark.parametrize("size", [(1, 1), (25, 15), (33, 29), (80, 20)])
def test_a_flat_picture_stays_flat(level, size):
    assert np.array_equal(rescale(np.full((30, 50), level, np.uint8), size).T, np.full(size, level))
