import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from bovw import KNN, load, save
from bovw.classifiers.knn import whitening
from bovw.explanation.likeness import likeness

RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 3
X = RANDOM.gamma(2, size=(60, 200)) * np.geomspace(3, 0.1, 200) + RANDOM.random((3, 200))[Y]
QUERIES = RANDOM.gamma(2, size=(7, 200))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("axis_rows", [60, 2000])
def test_distances_are_those_after_pca_and_within_class_whitening(form, axis_rows, monkeypatch):
    pca = PCA(10, svd_solver="full").fit(X)
    rows = pca.transform(X)
    deviations = rows - np.array([rows[c == Y].mean(axis=0) for c in range(3)])[Y]
    scatter = deviations.T @ deviations
    matrix = np.linalg.inv(sqrtm(scatter + 0.1 * scatter.trace() / 10 * np.eye(10)))
    expected = np.sort(cdist(pca.transform(QUERIES) @ matrix, rows @ matrix, "cosine"))[:, :5]
    monkeypatch.setattr(whitening, "_AXIS_ROWS", axis_rows)
    model = KNN(5, n_components=10).fit(form(np.vstack([X, 0 * X[:2]])), [*Y, 0, 1])
    np.testing.assert_allclose(model.kneighbors(form(QUERIES))[0], expected, atol=1e-3)
    assert model.kneighbors(np.zeros((1, 200)), 3)[0].tolist() == [[0, 0, np.inf]]


def test_a_saved_model_holds_no_wide_row(tmp_path):
    model = KNN(n_components=10, local_scaling=True).fit(X, Y)
    save(model, tmp_path / "model.bovw")
    assert (tmp_path / "model.bovw").stat().st_size < X.nbytes / 5
    np.testing.assert_array_equal(load(tmp_path / "model.bovw").kneighbors(X), model.kneighbors(X))


@pytest.mark.parametrize("metric", ["hellinger", "chi2"])
def test_the_metrics_of_counts_compare_the_rows_as_given(metric):
    plain, asked = (KNN(3, metric, n_components=n).fit(X, Y) for n in (None, 10))
    np.testing.assert_array_equal(asked.kneighbors(QUERIES), plain.kneighbors(QUERIES))


def test_the_explained_likeness_is_the_whitened_cosine():
    model = KNN(n_components=10).fit(X, Y)
    (distances,), (numbers,) = model.kneighbors(QUERIES[:1], 1)
    coefficients, bias = likeness(model, QUERIES[0], numbers)
    assert coefficients @ QUERIES[0] + bias == pytest.approx(1 - distances[0], abs=1e-4)


@pytest.mark.parametrize("rows", [np.zeros((4, 5)), np.ones((4, 5)), np.eye(4, 5)])
def test_rows_with_nothing_to_whiten_still_give_probabilities(rows):
    model = KNN("auto", n_components=384, local_scaling=True, calibrate=True).fit(
        rows, [0, 0, 1, 1]
    )
    np.testing.assert_allclose(model.predict_proba(np.eye(5)).sum(axis=1), 1)


def test_repeat_shots_add_no_axes_and_stated_groups_take_none_away():
    rng, labels = np.random.default_rng(0), np.arange(180) % 2
    shots = np.tile(rng.normal(size=(30, 300)), (6, 1)) + 0.2 * rng.normal(size=(180, 300))
    assert KNN(n_components=100).fit(shots, labels).rows_.shape[1] == 60
    apart, patients = rng.normal(size=(180, 300)), np.arange(180) // 30
    assert KNN(n_components=100).fit(apart, labels, patients).rows_.shape[1] == 100
