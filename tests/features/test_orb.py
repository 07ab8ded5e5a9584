import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_sample_image

import bovw
from bovw import ORB, SIFT, BagOfWords, BovwError, ImageIndex

GREY = cv2.cvtColor(load_sample_image("china.jpg")[60:320, 60:380], cv2.COLOR_RGB2GRAY)
KEYPOINTS, PACKED = cv2.ORB.create(1000, edgeThreshold=15, fastThreshold=5).detectAndCompute(
    GREY, None
)


def test_descriptors_are_the_bits_of_opencv_strongest_first():
    found, best = ORB().describe(GREY), np.argmax([k.response for k in KEYPOINTS])
    packed = np.packbits(found.descriptors.astype(np.uint8), axis=1)
    assert sorted(map(bytes, packed)) == sorted(map(bytes, PACKED))
    assert_array_equal(packed[0], PACKED[best])
    assert_allclose(found.positions[0], np.add(KEYPOINTS[best].pt, 0.5))


@pytest.mark.parametrize("kmeans", ["minibatch", "lloyd"])
def test_a_patch_takes_the_binary_word_that_is_nearest_by_hamming_distance(kmeans):
    vocabulary = BagOfWords(ORB(), 20, kmeans=kmeans).fit([GREY]).vocabulary_
    assert set(np.unique(vocabulary.centres)) == {0, 1}
    centres = np.packbits(vocabulary.centres.astype(np.uint8), axis=1)
    distances = np.array([[cv2.norm(d, c, cv2.NORM_HAMMING) for c in centres] for d in PACKED])
    words = vocabulary.nearest(vocabulary.project(np.unpackbits(PACKED, axis=1)))[0]
    assert_array_equal(np.take_along_axis(distances, words, 1)[:, 0], distances.min(axis=1))


def test_a_binary_word_is_the_majority_of_its_descriptors():
    rng = np.random.default_rng(0)
    truth = rng.random(256) < 0.5
    noisy = truth ^ (rng.random((99, 256)) < 0.2)
    assert_array_equal(BagOfWords("precomputed", 1).fit([noisy]).vocabulary_.centres, [truth])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_packed_bits_are_refused_with_advice_that_works(dtype):
    packed = PACKED.astype(dtype)
    with pytest.raises(BovwError, match="unpackbits"):
        BagOfWords("precomputed", 5).fit([packed])
    for advised in (np.unpackbits(packed.astype(np.uint8), axis=1), packed / 255):
        assert BagOfWords("precomputed", 5).fit_transform([advised]).sum() == len(packed)


@pytest.mark.parametrize("estimator", [BagOfWords, ImageIndex])
def test_an_own_extractor_of_packed_bits_is_refused(estimator):
    class Packed(bovw.Extractor):
        def extract(self, pixels):
            ones = np.ones(len(PACKED))
            return bovw.LocalFeatures(PACKED, np.c_[ones, ones], ones, ones, pixels.shape[::-1])

    with pytest.raises(BovwError, match="packed into 32 bytes"):
        estimator(Packed()).fit([GREY])


@pytest.mark.parametrize("length", [128, 64])
def test_sift_as_bytes_is_clustered_as_numbers(length):
    unit = SIFT(100, root=False).describe(GREY).descriptors[:, :length]
    sift = np.minimum(512 * unit, 255).astype(np.uint8)
    centres = BagOfWords("precomputed", 1).fit([sift]).vocabulary_.centres
    assert_allclose(centres[0], sift.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (31, 700), (200, 200)])
def test_a_flat_or_thin_image_has_no_corners(shape):
    assert ORB().describe(np.full(shape, 90, np.uint8)).descriptors.shape == (0, 256)


def test_a_saved_index_of_orb_verifies_a_turned_view(tmp_path):
    bovw.save(ImageIndex(ORB()).fit([GREY[::-1], GREY]), tmp_path / "index")
    best = bovw.load(tmp_path / "index").search([np.rot90(GREY)])[0][0]
    assert (best.id, best.verified) == (1, True)
    assert_allclose(best.outline, [[320, 0], [320, 260], [0, 260], [0, 0]], atol=3)
