import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bovw._runtime import simd
from bovw.vocabulary import products
from bovw.vocabulary.affine import Affine, local_origin


@pytest.mark.parametrize("n_rows", [0, 1, 3, 16, 37])
@pytest.mark.parametrize(("n_in", "n_out"), [(1, 1), (5, 15), (33, 64), (7, 65), (128, 200)])
def test_products_and_best_columns_match_numpy(n_rows, n_in, n_out):
    rng = np.random.default_rng(0)
    x, weights, bias = (rng.normal(size=s) for s in [(n_rows, n_in), (n_in, n_out), n_out])
    affine, exact = Affine(weights, bias), x @ weights + bias
    np.testing.assert_allclose(affine(np.asfortranarray(x)), exact, atol=1e-4)
    columns, scores = affine.top(x, 3)
    np.testing.assert_array_equal(columns, np.argsort(-exact)[:, :3])
    np.testing.assert_allclose(scores, -np.sort(-exact)[:, :3], atol=1e-4)


def test_a_row_gets_the_same_bits_alone_as_in_a_batch():
    rng = np.random.default_rng(0)
    affine, x = Affine(rng.normal(size=(40, 70)), np.zeros(70)), rng.normal(size=(21, 40))
    np.testing.assert_array_equal(affine(x), np.vstack([affine(row[None]) for row in x]))


def test_ties_go_to_the_first_column():
    assert Affine(np.ones((2, 150)), np.zeros(150)).top(np.ones((1, 2)), 3)[0].tolist() == [
        [0, 1, 2]
    ]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1e35])
def test_columns_stay_in_range_whatever_the_values(value):
    columns, _ = Affine(np.ones((2, 5)), np.zeros(5)).top(np.full((3, 2), value), 4)
    assert ((columns >= 0) & (columns < 5)).all()


@pytest.mark.parametrize("offset", [0, 50, 10_000])
def test_nearness_ranks_as_distance_does(offset):
    rng = np.random.default_rng(0)
    x, centres = (np.float32(rng.normal(size=(n, 8)) + offset) for n in (300, 20))
    distances, nearness = cdist(x, centres), Affine.nearness(centres, local_origin(centres))
    chosen = np.take_along_axis(distances, nearness.top(x)[0], 1)
    np.testing.assert_allclose(chosen[:, 0], distances.min(axis=1), rtol=2e-3)


def test_scores_of_separate_maps_can_be_compared():
    x, centres = np.float32([[1, 2]]), np.float32([[3, 1], [0, 2]])
    assert [Affine.nearness(centre[None])(x).item() for centre in centres] == [0, 2]


def test_rows_of_another_length_are_refused():
    with pytest.raises(ValueError, match="rows of 2 values"):
        Affine(np.ones((2, 5)), np.zeros(5))(np.ones((4, 3)))


@pytest.mark.parametrize(("n_in", "n_out"), [(1, 1), (7, 65), (57, 8), (128, 64)])
@pytest.mark.parametrize("size", [0, 1e-6, 1, 1e6])
def test_a_rounded_map_is_close_and_never_overflows(n_in, n_out, size):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(n_in, n_out))
    x = size * np.vstack([rng.normal(size=(9, n_in)), weights.T, -weights.T])  # the largest sums
    lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weights, axis=0))
    rounded = Affine(weights, np.zeros(n_out), rounded=True)(x)
    assert (abs(rounded - x @ weights) <= 0.02 * lengths).all()
    assert abs(rounded - x @ weights).sum() <= 0.004 * lengths.sum()


@pytest.mark.parametrize("n_in", [3, 57, 128])
def test_a_rounded_map_gives_the_same_on_a_processor_without_byte_products(n_in, monkeypatch):
    rng = np.random.default_rng(0)
    x, weights, bias = (rng.normal(size=s) for s in [(21, n_in), (n_in, 40), 40])
    here = Affine(weights, bias, rounded=True)(x)
    monkeypatch.setattr(simd, "HAS_BYTE_PRODUCTS", False)
    np.testing.assert_allclose(Affine(weights, bias, rounded=True)(x), here, atol=1e-5)


def test_a_pickle_from_a_processor_with_other_vectors_gives_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    x, weights, bias = (rng.normal(size=s) for s in [(21, 9), (9, 40), 40])
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(products, "PANEL", 2 * products.PANEL)
        sent = pickle.dumps(Affine(weights, bias))
    np.testing.assert_allclose(pickle.loads(sent)(x), x @ weights + bias, atol=1e-4)


@pytest.mark.parametrize("column", [[1, 1, 0, 0], [-1, -1, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0] * 400])
def test_rounded_sums_stay_in_range_when_one_of_the_two_takes_everything(column):
    rows = np.array([column, np.negative(column)])
    rounded = Affine(np.array([column], float).T, np.zeros(1), rounded=True)(rows)
    np.testing.assert_allclose(rounded[:, 0], rows @ column, rtol=0.15)


@pytest.mark.parametrize("n_out", [2, 16, 70, 4096, 4100])
def test_a_rounded_map_picks_its_own_highest_outputs(n_out):
    rng = np.random.default_rng(0)
    affine = Affine(rng.normal(size=(30, n_out)), rng.normal(size=n_out) - 12, rounded=True)
    x = rng.normal(size=(37, 30))
    (columns, scores), outputs = affine.top(x, 3), affine(x)
    np.testing.assert_allclose(scores, -np.sort(-outputs)[:, :3], rtol=1e-3)
    np.testing.assert_allclose(scores, np.take_along_axis(outputs, columns, 1), rtol=1e-3)
    assert (np.diff(np.sort(columns)) > 0).all()


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_softmax_of_values_that_are_no_numbers_is_refused(rounded, value):
    rows = np.ones((3, 20))
    rows[1, 4] = value
    with pytest.raises(FloatingPointError):
        Affine(np.ones((20, 5)), np.zeros(5), rounded).softmax(rows, 2, 1.0)
