import cv2
import numpy as np
import pytest

from bovw import ImageIndex


@pytest.fixture(scope="session")
def scenes():
    """Twelve unrelated pictures of 200×160 pixels, full of random shapes."""

    def scene(seed):
        rng, pixels = np.random.default_rng(seed), np.full((160, 200), 128, np.uint8)
        for _ in range(150):
            corners = rng.integers(0, (200, 160)) + rng.integers(-16, 16, (3, 2))
            cv2.fillPoly(pixels, [corners.astype(np.int32)], int(rng.integers(256)), cv2.LINE_AA)
        return pixels

    return [scene(seed) for seed in range(12)]


@pytest.fixture(scope="session")
def features(scenes):
    """Their features, which an index takes in place of the pictures."""
    return ImageIndex().fit(scenes[:1]).extractor_.transform(scenes)
