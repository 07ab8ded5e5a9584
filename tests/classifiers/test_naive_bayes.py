import numpy as np
import pytest
from scipy.special import softmax
from sklearn.naive_bayes import MultinomialNB

from bovw import BovwError
from bovw.classifiers import NaiveBayes

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=60)
X = RANDOM.poisson(RANDOM.uniform(1, 2, (3, 20))[Y]).astype(float)


@pytest.mark.parametrize("options", [{"alpha": 1}, {"alpha": 0.1, "fit_prior": False}])
def test_posteriors_are_those_of_multinomial_nb(options):
    np.testing.assert_allclose(
        NaiveBayes(**options).fit(X, Y).predict_log_proba(X),
        MultinomialNB(**options).fit(X, Y).predict_log_proba(X),
        atol=1e-9,
    )


def test_held_out_scores_are_those_of_refitting_without_each_fold():
    rows, labels, groups = X[np.argsort(Y)][:48], np.arange(48) // 16, np.arange(48) // 4
    model = NaiveBayes(calibrate=True).fit(rows, labels, groups=groups)
    folds, scores = NaiveBayes()._group_rows(rows, labels, groups).folds(), np.empty((48, 3))
    for fold in range(4):
        rest = MultinomialNB().fit(rows[folds != fold], labels[folds != fold])
        scores[folds == fold] = rest.predict_joint_log_proba(rows[folds == fold])
    expected = softmax(scores / model.temperature_, axis=1)
    np.testing.assert_allclose(model.held_out_.probabilities, expected, atol=1e-6)


def test_the_third_argument_is_the_weight_of_each_row():
    weights = np.arange(60) % 4
    np.testing.assert_allclose(
        NaiveBayes().fit(X, Y, weights).predict_proba(X),
        MultinomialNB().fit(X, Y, weights).predict_proba(X),
    )


def test_signed_rows_are_refused_with_the_alternative():
    with pytest.raises(BovwError, match="LinearClassifier"):
        NaiveBayes().fit(X - 1, Y)


def test_partial_fit_adds_up_but_cannot_calibrate():
    model = NaiveBayes().partial_fit(X[:30], Y[:30], [0, 1, 2]).partial_fit(X[30:], Y[30:])
    np.testing.assert_allclose(model.predict_proba(X), NaiveBayes().fit(X, Y).predict_proba(X))
    assert not hasattr(NaiveBayes(calibrate=True), "partial_fit")


def sparse_words(sizes, seed):
    """Rows that hold few of many words, as those of photos do."""
    rates = np.random.default_rng(0).gamma(20, 0.01, (len(sizes), 1500))
    rates *= np.random.default_rng(1).gamma(2, 0.5, 1500)
    labels = np.arange(len(sizes)).repeat(sizes)
    return 3.0 * np.random.default_rng(seed).poisson(rates[labels]), labels


def test_a_tenfold_class_does_not_swallow_the_others():
    train, test = sparse_words([70, 7, 7], 2), sparse_words([50, 50, 50], 3)
    assert MultinomialNB().fit(*train).score(*test) < 0.5
    model = NaiveBayes(calibrate=True).fit(*train)
    equal = MultinomialNB().fit(train[0][63:], train[1][63:])
    assert model.score(*test) > max(0.6, equal.score(*test) - 0.05)


@pytest.mark.parametrize("options", [{"fit_prior": False}, {"class_prior": [1 / 3] * 3}])
def test_a_chosen_prior_is_not_shifted(options):
    model = NaiveBayes(calibrate=True, **options).fit(*sparse_words([70, 7, 7], 2))
    np.testing.assert_allclose(np.exp(model.class_log_prior_), 1 / 3)
