import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.neighbors import KNeighborsClassifier

from bovw import BovwError
from bovw.classifiers import KNN


def roots(rows):
    return np.sqrt(rows / rows.sum(axis=1, keepdims=True))


ORACLES = {
    "cosine": lambda a, b: cdist(a, b, "cosine"),
    "l1": lambda a, b: cdist(a, b, "cityblock"),
    "l2": cdist,
    "hellinger": lambda a, b: cdist(roots(a), roots(b)) / np.sqrt(2),
    "chi2": lambda a, b: -additive_chi2_kernel(a, b),
}


def counts(shape, seed):
    random = np.random.default_rng(seed)
    rows = random.random(shape) * (random.random(shape) < 0.5)
    rows[:, 0] += 0.1
    return rows


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "n_queries", "width"), [(523, 131, 17), (13, 70, 1100)])
def test_neighbours_match_brute_force(metric, form, n_rows, n_queries, width):
    rows, queries = counts((n_rows, width), 0), counts((n_queries, width), 1)
    model = KNN(7, metric).fit(form(rows), np.arange(n_rows) % 3)
    distances, indices = model.kneighbors(form(queries))
    exact = ORACLES[metric](queries, rows)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :7], rtol=1e-4)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, indices, 1), rtol=1e-4)


@pytest.mark.parametrize("metric", ORACLES)
def test_a_query_gets_the_same_bits_alone_as_in_a_batch(metric):
    model = KNN(5, metric).fit(counts((40, 700), 0), np.arange(40) % 3)
    queries = counts((30, 700), 1)
    np.testing.assert_array_equal(
        model.kneighbors(queries)[0][17:18], model.kneighbors(queries[17:18])[0]
    )


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_votes_match_scikit_learn(weights):
    rows, y = counts((90, 12), 0), np.arange(90) % 4
    queries = np.vstack([counts((50, 12), 1), rows[:3]])
    theirs = KNeighborsClassifier(6, weights=weights, metric="l1").fit(rows, y)
    ours = KNN(6, "l1", weights).fit(rows, y)
    np.testing.assert_allclose(
        ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-5
    )


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_tie_goes_to_the_nearer_neighbour(calibrate):
    model = KNN(4, "l2", "uniform", calibrate=calibrate).fit([[1], [2], [3], [4]], list("abab"))
    assert model.predict([[0.9], [2.1], [2.9], [4.1]]).tolist() == list("abab")


def test_l2_is_exact_far_from_the_origin():
    rows = (counts((30, 50), 0) + 1000).astype(np.float32)
    distances, _ = KNN(2, "l2").fit(rows, np.arange(30) % 2).kneighbors(rows)
    np.testing.assert_allclose(distances, np.sort(cdist(rows, rows))[:, :2], rtol=1e-5)


@pytest.mark.parametrize("metric", ORACLES)
def test_an_empty_row_is_near_only_to_empty_rows(metric):
    model = KNN(3, metric).fit([[0, 0], [9, 1], [9, 2]], ["blank", "sea", "sea"])
    np.testing.assert_array_equal(model.predict_proba([[0.1, 0.1], [0, 0]]), [[0, 1], [1, 0]])
    assert model.kneighbors([[0, 0]])[0].tolist() == [[0, np.inf, np.inf]]


@pytest.mark.parametrize("metric", ["cosine", "hellinger"])
def test_a_query_that_shares_no_word_gets_the_priors(metric):
    model = KNN(1, metric).fit([[1, 0, 0], [0, 1, 0], [0, 2, 0]], list("abb"))
    np.testing.assert_allclose(model.predict_proba([[0, 0, 4]]), [[1 / 3, 2 / 3]])


def test_training_rows_are_not_their_own_neighbours():
    model = KNN(1, "l1").fit([[1], [1], [1], [5]], list("aabb"))
    assert model.kneighbors(return_distance=False).tolist() == [[1], [0], [0], [0]]


def test_float32_rows_are_kept_without_a_copy():
    rows = counts((9, 4), 0).astype(np.float32)
    assert np.shares_memory(KNN().fit(rows, np.arange(9) % 2).rows_, rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "l3"}, "metric must be one of"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"metric": "chi2"}, "Negative values"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(BovwError, match=message):
        KNN(**options).fit([[1, -1], [1, 2]], [0, 1])
