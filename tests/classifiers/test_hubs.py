import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from bovw import KNN
from bovw.classifiers.knn.held_out import choose_voters


def rows_and_labels(count=60):
    rng = np.random.default_rng(0)
    return rng.random((count, 12)) ** rng.uniform(0.5, 4, (count, 1)), np.arange(count) % 3


@pytest.mark.parametrize("metric", ["cosine", "l1", "l2", "hellinger", "chi2"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_distances_are_scaled_by_the_crowding_of_each_row(metric, form):
    rows, labels = rows_and_labels()
    queries = np.random.default_rng(1).random((9, 12))
    plain = KNN(3, metric).fit(rows, labels)
    radii = plain.kneighbors()[0].mean(axis=1)
    stretch = np.clip(np.sqrt(np.median(radii) / radii), 1 / 1.5, 1.5)
    distances, indices = plain.kneighbors(queries, 60)
    expected = np.sort(distances * stretch[indices])[:, :3]
    scaled = KNN(3, metric, local_scaling=True).fit(form(rows), labels)
    np.testing.assert_allclose(scaled.kneighbors(form(queries))[0], expected, rtol=1e-4)


def test_scaling_makes_hubs_less_popular():
    rows = np.random.default_rng(0).normal(size=(300, 60))
    models = (KNN(5, "l2", local_scaling=on).fit(rows, np.arange(300) % 2) for on in (False, True))
    before, after = (np.bincount(model.kneighbors()[1].ravel()).max() for model in models)
    assert after < 0.7 * before


def test_views_of_one_image_do_not_make_it_a_hub():
    rows, labels = rows_and_labels(30)
    views, groups = np.vstack([rows, rows[:1] + np.eye(12)[:4] / 1000]), [*range(30), 0, 0, 0, 0]
    model = KNN(metric="l2", local_scaling=True)
    assert model.fit(views, labels[groups]).stretch_[0] == 1.5
    assert model.fit(views, labels[groups], groups).stretch_[0] < 1.2


def test_repeat_shots_of_a_few_objects_are_no_crowd():
    rows, labels = rows_and_labels(30)
    groups = np.r_[:30, [0, 1] * 5]
    rows[1] = rows[0] + 0.01
    model = KNN(metric="l2", local_scaling=True)
    once = model.fit(rows, labels).stretch_
    repeated = model.fit(rows[groups], labels[groups], groups).stretch_
    np.testing.assert_allclose(repeated[0] / repeated[2], once[0] / once[2], rtol=1e-4)


def test_a_query_that_shares_no_word_still_gets_the_priors():
    rows, labels = rows_and_labels(40)
    model = KNN(3, "hellinger", local_scaling=True).fit(np.pad(rows, ((0, 0), (0, 1))), labels)
    np.testing.assert_allclose(model.predict_proba(np.eye(13)[-1:])[0], np.bincount(labels) / 40)


@pytest.mark.parametrize("spread", [0.3, 0.6, 1.0])
def test_auto_takes_the_voters_with_the_best_held_out_accuracy(spread):
    labels = (np.arange(200) % 4 == 0).astype(int)
    rows = np.random.default_rng(0).normal(labels[:, None], spread, (200, 3))
    neighbours = labels[cdist(rows, rows).argsort(axis=1)[:, 1:]]

    def balanced_accuracy(k):
        right = (neighbours[:, :k].mean(axis=1) + (neighbours[:, 0] - 0.5) / 100 > 0.5) == labels
        return right[labels == 0].mean() + right[labels == 1].mean()

    chosen = KNN("auto", "l2").fit(rows, labels).n_neighbors_
    assert balanced_accuracy(chosen) == pytest.approx(
        max(map(balanced_accuracy, [1, 3, 5, 10, 20])), abs=0.04
    )


@pytest.mark.parametrize(("won", "lost", "chosen"), [(0, 0, 20), (4, 6, 20), (1, 6, 10)])
def test_auto_narrows_the_vote_only_for_a_clear_gain(won, lost, chosen):
    truth = np.arange(100) % 2
    narrow, wide = truth.copy(), truth.copy()
    narrow[:won] ^= 1
    wide[-1 : -1 - lost : -1] ^= 1
    voters, _ = choose_voters(lambda k: np.eye(2)[wide if k == 20 else narrow], truth, truth)
    assert voters == chosen


def test_auto_takes_one_voter_when_each_class_has_one_row():
    model = KNN("auto", local_scaling=True).fit(np.eye(3), list("abc"))
    assert (model.n_neighbors_, model.predict(np.eye(3)).tolist()) == (1, list("abc"))
