import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bovw import BovwError
from bovw.encoding.tfidf import TfIdf

COUNTS = np.random.default_rng(0).poisson(0.7, (600, 1000)).astype(np.float32)
COUNTS[:, 1] = 2
COUNTS[4], COUNTS[:, 3] = 0, 0


@parametrize_with_checks([TfIdf(), TfIdf("log", "plain", "l1"), TfIdf(idf="collection")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("tf", "damp"), [("raw", np.array), ("sqrt", np.sqrt), ("log", np.log1p)])
@pytest.mark.parametrize("idf", ["smooth", None])
@pytest.mark.parametrize("norm", ["l1", "l2", None])
def test_values_match_scikit_learn(tf, damp, idf, norm):
    expected = TfidfTransformer(norm=norm, use_idf=bool(idf)).fit_transform(damp(COUNTS))
    rows = TfIdf(tf, idf, norm).fit_transform(COUNTS)
    np.testing.assert_allclose(rows, expected.toarray(), rtol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("norm", ["scaled", "l1"])
def test_sparse_rows_stay_sparse_and_equal(form, norm):
    rows = TfIdf(norm=norm).fit_transform(form(COUNTS))
    np.testing.assert_allclose(rows.toarray(), TfIdf(norm=norm).fit_transform(COUNTS), rtol=1e-5)


def test_textbook_idf_is_zero_for_words_in_every_image_or_in_none():
    model = TfIdf("raw", "plain", None).fit([[1, 0, 2], [1, 0, 0], [3, 0, 0]])
    np.testing.assert_allclose(model.transform([[5, 5, 5]]), [[0, 0, 5 * np.log(3)]], rtol=1e-6)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_collection_idf_tells_apart_words_that_are_in_every_image(form):
    model = TfIdf(idf="collection").fit(form([[81, 4, 0], [9, 1, 0]]))  # totals 12, 3 and 0
    np.testing.assert_allclose(model.idf_, np.sqrt([7 / 14, 7 / 5, 7 / 2]))


def test_rows_take_the_mean_length_of_the_training_rows():
    model = TfIdf(idf=None).fit([[9, 16], [0, 225], [0, 0]])
    np.testing.assert_allclose(model.transform([[36, 64], [0, 0]]), [[6, 8], [0, 0]], rtol=1e-6)


def test_defaults_keep_naive_bayes_right_beside_a_tenfold_class():
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.full(200, 2.0), 3)
    y, test = np.repeat([0, 1, 2], [200, 20, 20]), np.arange(150) % 3
    model = make_pipeline(TfIdf(), MultinomialNB()).fit(random.poisson(300 * topics[y]), y)
    assert model.score(random.poisson(300 * topics[test]), test) > 0.95


def test_counts_are_overwritten_only_on_request():
    counts = COUNTS.copy()
    rows = TfIdf().fit_transform(counts)
    np.testing.assert_array_equal(counts, COUNTS)
    assert TfIdf(copy=False).fit_transform(counts) is counts
    np.testing.assert_array_equal(counts, rows)


def test_signed_rows_are_refused():
    with pytest.raises(BovwError, match="leave this step out"):
        TfIdf().fit([[1, -1]])
