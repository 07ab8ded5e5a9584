import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from bovw.retrieval.quantiser import learn_quantiser
from bovw.retrieval.signatures import descriptors_of, encode_images, pack_patches


@pytest.fixture(scope="module")
def quantiser(features):
    rng = np.random.default_rng(0)
    descriptors = rng.permutation(np.concatenate([f.descriptors for f in features[:10]]))
    return learn_quantiser(descriptors, 400, rng)


def test_recall_against_the_exact_nearest_word(quantiser, features):
    points = quantiser.project(np.concatenate([f.descriptors for f in features[10:]]))
    exact = np.argsort(cdist(points, quantiser.centres), axis=1)
    assert (quantiser.n_words, len(quantiser.cells)) == (400, 10)
    assert np.mean(quantiser.assign(points, 1, 2)[:, 0] == exact[:, 0]) > 0.85
    assert np.mean(quantiser.assign(points, 1, 4)[:, 0] == exact[:, 0]) > 0.95
    assert np.mean(quantiser.assign(points, 3, 10) == exact[:, :3]) > 0.999


@pytest.mark.parametrize("n_dims", [8, 128, 140])
def test_any_descriptor_length_lands_on_the_sphere(n_dims):
    rng = np.random.default_rng(0)
    descriptors = rng.random((300, n_dims), np.float32)
    points = learn_quantiser(descriptors, 9, rng).project(descriptors)
    assert_allclose(np.linalg.norm(points, axis=1), 1, rtol=1e-5)


def test_identical_descriptors_leave_no_empty_cell():
    descriptors = np.ones((400, 128), np.float32)
    quantiser = learn_quantiser(descriptors, 36, np.random.default_rng(0))
    assert_array_equal(quantiser.assign(quantiser.project(descriptors), 1, 2), 0)


def test_a_signature_holds_the_signs_of_summed_residuals(quantiser, features):
    patches = pack_patches(features[0])
    assert_allclose(descriptors_of(patches), features[0].descriptors, atol=1 / 254)
    points = quantiser.project(descriptors_of(patches))
    words = quantiser.assign(points, 1, 2)[:, 0]
    signature = encode_images(quantiser, [pack_patches(features[1]), patches])[1].signature
    assert_array_equal((signature.words, signature.counts), np.unique(words, return_counts=True))
    sums = [(points[words == w] - quantiser.centres[w]).sum(axis=0) for w in signature.words]
    assert np.mean(np.unpackbits(signature.codes.view(np.uint8), 1) == (np.array(sums) > 0)) > 0.999
