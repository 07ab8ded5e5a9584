import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bovw import SIFT, DensePatches, DenseSIFT
from bovw.features.symmetry import symmetries

NOISE = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)
IMAGE = cv2.resize(NOISE, (96, 72), interpolation=cv2.INTER_CUBIC)
VIEWS = symmetries(mirror=True, rotate=True)


def test_the_views_are_the_turns_and_their_mirror_images():
    turns = [np.rot90(IMAGE, count) for count in range(4)]
    assert {v.turn(IMAGE).tobytes() for v in symmetries(False, True)} == {
        t.tobytes() for t in turns
    }
    assert len({view.turn(IMAGE).tobytes() for view in VIEWS}) == 8


def differences(extractor, view):
    """For each patch, how far its reordered descriptor is from that of the turned image."""
    ours, theirs = extractor.transform([IMAGE, view.turn(IMAGE)])
    gaps = cdist(ours.descriptors[:, extractor.reorder(view)], theirs.descriptors)
    together = cdist(ours.places([view]).T, theirs.places().T) < 0.02
    return np.where(together, gaps, np.inf).min(axis=1)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("extractor", [DenseSIFT(color=1, scales=[1]), DensePatches(scales=[1])])
def test_reordering_equals_describing_the_turned_image(extractor, view):
    assert differences(extractor, view).max() < 2e-3


@pytest.mark.parametrize("view", VIEWS)
def test_so_it_nearly_does_for_keypoints(view):
    assert np.median(differences(SIFT(), view)) < 0.15  # unrelated ones are about 0.7 apart
