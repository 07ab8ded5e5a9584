import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from bovw import BagOfWords, BovwError
from bovw.features import Precomputed
from bovw.vocabulary import learn_centres, sample_descriptors


def numbered(counts):
    """Images whose descriptors are (image number, patch number)."""
    return [np.column_stack([np.full(n, i), np.arange(n)]) for i, n in enumerate(counts)]


def sample(images, size, seed=0, extractor=None):
    rng = np.random.default_rng(seed)
    return sample_descriptors(extractor or Precomputed(), images, size, rng).descriptors


def learn(points, n_words=4, **options):
    return BagOfWords("precomputed", n_words, **options).fit([points]).vocabulary_


def blobs(count=2000):
    rng = np.random.default_rng(0)
    return np.float32(
        rng.normal(size=(count, 6)) + 4 * rng.normal(size=(8, 6))[np.arange(count) % 8]
    )


def stretched():
    rng = np.random.default_rng(0)
    return rng.normal(size=(900, 6)) * [9, 7, 5, 3, 2, 1] @ np.linalg.qr(rng.random((6, 6)))[0] + 3


def test_no_image_outweighs_the_others():
    drawn = sample(numbered([5000, 100, 100, 100]), 200)
    assert np.bincount(drawn[:, 0].astype(int)).tolist() == [50] * 4
    assert len(np.unique(drawn, axis=0)) == 200
    assert drawn[:, 1].max() > 4000


def test_the_seed_fixes_the_sample():
    images = numbered([50] * 7)
    assert len(sample(images, 100)) == 100
    np.testing.assert_array_equal(sample(images, 100), sample(images, 100))
    assert not np.array_equal(sample(images, 100), sample(images, 100, seed=1))


def test_a_large_set_is_sampled_all_over_but_not_read_in_full():
    read = []

    class Counting(Precomputed):
        def describe(self, image):
            read.append(image)
            return super().describe(image)

    drawn = sample(numbered([20] * 2000), 1000, extractor=Counting())
    assert len(read) == 250
    assert np.bincount(drawn[:, 0].astype(int) // 500).min() > 150


def test_more_images_are_read_when_each_gives_little():
    assert len(sample(numbered([1] * 600), 1000)) == 600


@pytest.mark.parametrize(("whiten", "power"), [(0, 0), (0.5, 0.5), (True, 1)])
def test_projection_matches_scikit_learn(whiten, power):
    points = stretched()
    expected = PCA(4).fit_transform(points)
    expected /= expected.std(axis=0) ** power
    found = learn(points, pca_dims=4, whiten=whiten).project(points)
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-3)


def test_centring_only_subtracts_the_mean():
    points = stretched()
    found = learn(points, center=True).project(points)
    np.testing.assert_allclose(found, points - points.mean(axis=0), atol=1e-4)


def test_whitening_does_not_blow_up_a_constant_direction():
    points = np.column_stack([stretched(), np.ones(900)])
    assert learn(points, whiten=1).project(points)[:, -1].std() < 1e-3


def test_lloyd_ends_with_each_centre_at_the_mean_of_its_points():
    points = blobs()
    centres = learn_centres(points, 12, "lloyd", 0)
    words = cdist(points, centres).argmin(axis=1)
    means = [points[words == word].mean(axis=0) for word in range(12)]
    np.testing.assert_allclose(centres, means, atol=1e-4)


@pytest.mark.parametrize("kmeans", ["minibatch", "lloyd"])
@pytest.mark.parametrize("offset", [0, 30_000])
def test_words_cover_the_clusters_wherever_they_lie(kmeans, offset):
    points = blobs() + offset
    error = cdist(points, learn_centres(points, 32, kmeans, 0), "sqeuclidean").min(axis=1).mean()
    assert error < 5.2  # the true eight centres give 6


def test_repeated_points_waste_no_words():
    points = np.vstack([np.zeros((700, 6), np.float32), blobs(300)])
    assert len(np.unique(learn_centres(points, 20, "minibatch", 0), axis=0)) == 20


def test_variances_and_priors_describe_each_word():
    points = blobs()
    vocabulary = learn(points, 5)
    words = vocabulary.assign(points)
    spread = [np.square(points[words == k] - vocabulary.centres[k]).mean(0) for k in range(5)]
    np.testing.assert_allclose(vocabulary.variances, spread, atol=0.15)
    np.testing.assert_allclose(vocabulary.priors, np.bincount(words) / 2000, atol=2e-3)


def test_few_descriptors_give_fewer_words_unless_a_number_is_asked_for():
    assert learn(blobs(40), None).n_words == 10
    with pytest.raises(BovwError, match=r"n_words=50 needs at least 50 .* gave 40.* add images"):
        learn(blobs(40), 50)
    with pytest.raises(BovwError, match="raise max_descriptors"):
        learn(blobs(), 50, max_descriptors=40)
    with pytest.raises(BovwError, match="pca_dims=7 is more than the 6"):
        learn(blobs(40), pca_dims=7)
