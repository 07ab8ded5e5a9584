"""Callbacks, metadata routing, groups and scorers, as scikit-learn's users expect them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import bovw
from bovw import PipelineSearchCV
from bovw.tuning import stages, tune

X, Y = make_classification(60, 6, n_informative=4, n_classes=3, random_state=0)
GROUPS = np.arange(60) // 5
GRID = {"reduce__n_components": [2, 4], "classify__var_smoothing": [1e-9, 1.0]}


def model(classifier=None):
    last = classifier or GaussianNB()
    return Pipeline([("scale", StandardScaler()), ("reduce", PCA(3)), ("classify", last)])


@pytest.fixture
def pca_fits(monkeypatch):
    calls, fit = [], PCA.fit_transform
    monkeypatch.setattr(PCA, "fit_transform", lambda *args: calls.append(1) or fit(*args))
    return calls


class Recorder:
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append(("setup", estimator))

    def on_fit_task_begin(self, estimator, context, *, X=None):
        self.events.append((context.task_name, np.shape(X)))

    def on_fit_task_end(self, estimator, context):
        self.events.append((context.task_name, context.task_id))

    def teardown(self, estimator, context):
        self.events.append(("teardown", estimator))


def test_callbacks_see_what_they_see_in_a_grid_search(pca_fits):
    pytest.importorskip("sklearn.callback")
    seen = []
    for kind in (GridSearchCV, PipelineSearchCV):
        pca_fits.clear()
        search = kind(model(), GRID, cv=3).set_callbacks(recorder := Recorder()).fit(X, Y)
        assert recorder.events[:: len(recorder.events) - 1] == [
            ("setup", search),
            ("teardown", search),
        ]
        seen.append(recorder.events[1:-1])
    assert seen[0] == seen[1]
    assert len(pca_fits) == 2 * 3 + 1


def test_routed_weights_reach_the_steps_and_the_scorer_and_work_is_still_shared(pca_fits):
    params = {"groups": GROUPS, "sample_weight": np.arange(1.0, 61) ** 2}
    with config_context(enable_metadata_routing=True):
        routed = model(GaussianNB().set_fit_request(sample_weight=True))
        routed["scale"].set_fit_request(sample_weight=True)
        options = {"scoring": get_scorer("accuracy").set_score_request(sample_weight=True)}
        ours = PipelineSearchCV(routed, GRID, GroupKFold(3), **options).fit(X, Y, **params)
        assert len(pca_fits) == 2 * 3 + 1
        theirs = GridSearchCV(routed, GRID, cv=GroupKFold(3), **options).fit(X, Y, **params)
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))


class Grouped(ClassifierMixin, BaseEstimator):
    """Scores 1 if it was told each row's group, and is tested on other groups."""

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def fit(self, X, y, groups=None):
        self.told_, self.groups_ = np.array_equal(groups, X[:, 0]), set(X[:, 0])
        return self

    def score(self, X, y, sample_weight=None):
        return float(self.told_ and self.groups_.isdisjoint(X[:, 0]))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [GroupKFold(3), 3, None], ids=str)
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_groups_reach_the_steps_and_are_never_parted(depth, cv, routing):
    estimator = Grouped()
    for _ in range(depth):
        estimator = Pipeline([("first", "passthrough"), ("last", estimator)])
    with config_context(enable_metadata_routing=routing):
        search = PipelineSearchCV(estimator, {}, cv).fit(GROUPS[:, None], Y, groups=GROUPS)
    assert (search.best_score_, search.cv) == (1, cv)
    assert search.score(GROUPS[:, None] + 99, Y) == 1


def test_groups_pass_over_a_step_that_takes_none():
    grid = {"classify": [GaussianNB(), bovw.LinearClassifier(calibrate=True)]}
    search = PipelineSearchCV(model(), grid, 3, refit=lambda _: 1, error_score="raise")
    held_out = search.fit(X, Y, groups=GROUPS).best_estimator_[-1].held_out_
    assert_array_equal(held_out.groups, GROUPS)


def test_a_scorer_may_slice_and_pickle_the_model_and_the_winner_is_a_plain_pipeline():
    def scorer(fitted, X, y):
        copied = pickle.loads(pickle.dumps(fitted))
        assert_array_equal(fitted[1:].predict(fitted[0].transform(X)), fitted.predict(X))
        return copied.score(X, y)

    ours, theirs = (
        kind(model(), GRID, scoring=scoring, cv=3, error_score="raise").fit(X, Y)
        for kind, scoring in [(PipelineSearchCV, scorer), (GridSearchCV, None)]
    )
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))
    assert type(ours.best_estimator_) is type(ours.estimator) is Pipeline
    assert vars(ours.best_estimator_).keys() == vars(theirs.best_estimator_).keys()


@pytest.mark.parametrize("is_disk_full", [False, True])
def test_rows_past_the_budget_wait_on_disk(pca_fits, monkeypatch, is_disk_full):
    def temporary_file(real=stages.TemporaryFile):
        files.append(1)
        if is_disk_full:
            raise OSError("No space left on device")
        return real()

    files = []
    monkeypatch.setattr(stages, "TemporaryFile", temporary_file)
    ours = PipelineSearchCV(model(), GRID, 3, memory_budget=0).fit(X, Y)
    assert files
    assert len(pca_fits) == (4 if is_disk_full else 2) * 3 + 1
    theirs = GridSearchCV(model(), GRID, cv=3).fit(X, Y)
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))


@pytest.fixture(scope="module")
def repeat_shots(demo_train):
    """Two exposures of each picture, far apart in the list. The labels mean nothing."""
    pictures = [np.array(Image.open(path).convert("RGB")) for path in demo_train[0][::2]]
    labels = np.random.default_rng(0).permutation(len(pictures)) % 2
    shots = [(gain * pixels).astype(np.uint8) for gain in (1, 0.98) for pixels in pictures]
    return shots, np.tile(labels, 2)


def test_a_number_of_folds_is_not_fooled_by_repeat_shots(repeat_shots):
    nearest = Pipeline([("encode", bovw.Pixels()), ("classify", bovw.KNN(1, "l2"))])
    scores = [
        PipelineSearchCV(nearest, {}, cv).fit(*repeat_shots).best_score_
        for cv in (StratifiedKFold(2), 2)
    ]
    assert scores[0] == 1
    assert scores[1] < 0.7


def test_tune_holds_out_found_and_stated_groups(repeat_shots):
    shots, labels = repeat_shots
    stated = np.arange(len(shots))
    stated[1] = stated[0]
    result = tune(shots, labels, [bovw.make_model("pixels")], groups=stated, test_size=0.4)
    assert result.groups[0] == result.groups[1] == result.groups[24]
    assert result.test.n_groups <= len(result.test.images) / 2
    low, high = result.test.balanced_accuracy_interval
    assert low < 0.5 < high
