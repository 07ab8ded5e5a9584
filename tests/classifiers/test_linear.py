import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.svm import LinearSVC

from bovw import BovwError
from bovw.classifiers import LinearClassifier
from bovw.classifiers.folds import Grouping
from bovw.classifiers.linear import classifier, iterative
from bovw.classifiers.linear.problem import Problem
from bovw.classifiers.linear.ridge import solve_gram, solve_primal


def blobs(n_rows, width, classes=3, spread=0.3):
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % classes
    return random.normal(size=(n_rows, width)) + spread * random.normal(size=(classes, width))[y], y


@pytest.mark.parametrize("shape", [(40, 90), (90, 12), (530, 4200), (4200, 530)])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_fixed_alpha_gives_scikit_learns_ridge(shape, classes):
    X, y = blobs(*shape, classes)
    ours = LinearClassifier(3.0, loss="squared", class_weight={0: 4}).fit(X + 5, y)
    theirs = RidgeClassifier(3.0, class_weight={0: 4}).fit(X + 5, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-7)
    np.testing.assert_allclose(
        ours.decision_function(X), np.squeeze(X @ ours.coef_.T + ours.intercept_), atol=1e-9
    )


def svm(alpha):
    return LinearSVC(C=0.5 / alpha, intercept_scaling=100, dual=False, tol=1e-8)


@pytest.mark.parametrize("shape", [(90, 150), (400, 40)])
def test_the_hinge_loss_gives_a_support_vector_machine(shape):
    X, y = blobs(*shape)
    ours = LinearClassifier(30.0, class_weight=None).fit(X, y).decision_function(X)
    np.testing.assert_allclose(ours, svm(30.0).fit(X, y).decision_function(X), atol=0.03)


@pytest.mark.parametrize("form", ["gram", "primal"])
def test_held_out_scores_equal_refitting_without_each_group(form):
    X, y = blobs(45, 20)
    random = np.random.default_rng(1)
    groups, weights = random.integers(25, size=45), random.uniform(0.5, 2, 45)
    problem = Problem(LinearClassifier()._group_rows(X, y, groups), 3, weights)
    if form == "gram":
        solution = solve_gram(X @ X.T, problem, 2.0)
    else:
        solution = solve_primal(X, np.average(X, axis=0, weights=weights), problem, 2.0)
    expected = np.empty((45, 3))
    for group in set(groups):
        held = groups == group
        rest = Ridge(2.0).fit(X[~held], problem.targets[~held], weights[~held])
        expected[held] = rest.predict(X[held])
    np.testing.assert_allclose(solution.held_scores, expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(60, 200), (200, 30)])
def test_the_chosen_alpha_follows_the_scale_of_the_rows(shape):
    X, y = blobs(*shape)
    small, large = LinearClassifier().fit(X, y), LinearClassifier().fit(1000 * X + 7, y)
    assert large.alpha_ == pytest.approx(1e6 * small.alpha_)


@pytest.mark.parametrize("shape", [(60, 200), (200, 30)])
def test_weights_that_sum_to_one_change_no_answer(shape):
    X, y = blobs(*shape)
    plain, light = (LinearClassifier().fit(X, y, w) for w in (None, np.full(len(y), 1 / len(y))))
    np.testing.assert_allclose(light.decision_function(X), plain.decision_function(X), atol=1e-6)


def test_sample_weights_give_scikit_learns_ridge():
    (X, y), weights = blobs(40, 90), np.arange(40) % 4
    ours = LinearClassifier(3.0, loss="squared", class_weight=None).fit(X, y, weights)
    theirs = RidgeClassifier(3.0).fit(X, y, weights)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-7)


def test_noisier_rows_get_a_larger_alpha():
    clean, noisy = (LinearClassifier().fit(*blobs(150, 100, spread=s)) for s in (1.0, 0.1))
    assert noisy.alpha_ > clean.alpha_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared", "squared_hinge"])
def test_the_iterative_solver_reaches_the_exact_answer(monkeypatch, form, loss):
    X, y = blobs(1500, 200, spread=0.12)
    X = (X * np.geomspace(3, 0.3, 200) + 1).astype(np.float32)
    monkeypatch.setattr(classifier, "_EXACT_LIMIT", 100)
    monkeypatch.setattr(iterative, "_PILOT_ROWS", 300)
    model = LinearClassifier(loss=loss, class_weight=None, calibrate=True).fit(form(X), y)
    oracle = RidgeClassifier if loss == "squared" else svm
    exact = oracle(model.alpha_).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), exact, atol=0.15)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.15)


@pytest.mark.parametrize("alpha", [0, -1, "best", None, np.nan])
def test_a_bad_alpha_is_refused(alpha):
    with pytest.raises(BovwError, match="alpha must be"):
        LinearClassifier(alpha).fit(*blobs(9, 3))


def test_held_out_scores_of_many_small_classes_are_close_to_refitting():
    rng, labels = np.random.default_rng(0), np.arange(120) % 20
    rows = rng.normal(size=(120, 30)) @ rng.normal(size=(30, 150)) / 30**0.5
    rows += 0.3 * rng.normal(size=(120, 150)) + 0.2 * rng.normal(size=(20, 150))[labels]
    gram = (rows - rows.mean(axis=0)) @ (rows - rows.mean(axis=0)).T

    def solve(kept):
        each = np.arange(len(kept))
        grouping = Grouping.of(each, labels[kept], each >= 0, each)
        return solve_gram(gram[kept][:, kept], Problem(grouping, 20, np.ones(len(kept)), True), 20)

    claimed, gaps = solve(np.arange(120)).held_scores, []
    for row in range(20):
        refitted = solve(kept := np.delete(np.arange(120), row))
        true = gram[row, kept] @ refitted.coef + refitted.intercept
        gaps.append(claimed[row, labels[row]] - true[labels[row]])
    assert abs(np.mean(gaps)) < 0.04  # with the supports left in place, it is 0.11
