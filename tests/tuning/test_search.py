"""`GridSearchCV` is the oracle throughout."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from sklearn.svm import SVC

import bovw
from bovw import KNN, SIFT, BagOfWords, DenseSIFT, NaiveBayes, PipelineSearchCV, TfIdf
from bovw.images import original, picture

X, Y = make_classification(60, 6, n_informative=4, n_classes=3, random_state=0)
GRID = {"reduce__n_components": [2, 4], "classify__var_smoothing": [1e-9, 1.0]}


def table_model():
    steps = [("scale", StandardScaler()), ("reduce", PCA(3)), ("classify", GaussianNB())]
    return Pipeline(steps)


def image_model(extractor=None):
    encoder = BagOfWords(extractor or SIFT(max_side=64), n_words=10, max_descriptors=300)
    return Pipeline([("encode", encoder), ("weight", TfIdf()), ("classify", KNN(1))])


@pytest.fixture(scope="module")
def images(demo_train):
    paths, labels = demo_train
    return paths[:24:2], labels[:24:2]


def compare(model, grid, X=X, y=Y, fit=None, **options):
    options.setdefault("cv", 3)
    ours = PipelineSearchCV(model, grid, **options).fit(X, y, **fit or {})
    theirs = GridSearchCV(model, grid, **options | {"n_jobs": None}).fit(X, y, **fit or {})
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        column = ours.cv_results_[name]
        if name.startswith("param_"):
            assert (column.tolist(), column.dtype) == (expected.tolist(), expected.dtype)
        elif not name.endswith("_time"):
            np.testing.assert_array_equal(column, expected, err_msg=name)
    for name in ("best_index_", "best_score_", "best_params_", "n_splits_", "multimetric_"):
        assert getattr(ours, name, "unset") == getattr(theirs, name, "unset")
    assert hasattr(ours, "best_estimator_") == hasattr(theirs, "best_estimator_")
    if ours.refit:
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
        assert ours.score(X, y) == theirs.score(X, y)
    return ours, theirs


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def record(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, record)
    return calls


def inspecting_scorer(model, X, y):
    assert X.shape[1] == 6
    return model.score(X, y) - model.score(X[::-1], y) - model["reduce"].n_components_ / 100


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_jobs": 2},
        {"refit": False},
        {"refit": lambda results: 2},
        {"scoring": "neg_log_loss", "return_train_score": True},
        {
            "scoring": ["accuracy", "roc_auc_ovr"],
            "refit": "roc_auc_ovr",
            "return_train_score": True,
        },
        {"scoring": {"f": "f1_macro", "own": inspecting_scorer}, "refit": False},
        {"scoring": lambda model, X, y: {"a": model.score(X, y), "b": len(y)}, "refit": "a"},
        {"scoring": inspecting_scorer},
        {"cv": ShuffleSplit(1, test_size=0.3, random_state=0)},
        {"cv": PredefinedSplit(np.arange(60) % 3 - 1)},
        {"cv": [(list(range(40)), list(range(40, 60)))]},
        {"cv": GroupKFold(3), "fit": {"groups": np.arange(60) // 7}},
        {"fit": {"classify__sample_weight": list(range(1, 61))}},
        {"fit": {"scale__sample_weight": np.arange(60.0) ** 3}},
    ],
)
def test_options(options):
    compare(table_model(), GRID, **options)


def test_grids_that_swap_steps():
    grids = [
        {"scale": ["passthrough", None, MaxAbsScaler()], "reduce__whiten": [False, True]},
        {"reduce": [PCA()], "reduce__n_components": [2, 0.9], "classify": [RidgeClassifier()]},
        {"steps": [[("only", SVC())], [("scale", StandardScaler()), ("last", SVC())]]},
        {"classify__priors": [(0.8, 0.1, 0.1), None]},
        {},
    ]
    compare(table_model(), grids)


def test_frames_sparse_rows_and_no_labels():
    frame = pd.DataFrame(X, index=np.arange(60)[::-1], columns=list("abcdef"))
    model = table_model().set_output(transform="pandas")
    ours, _ = compare(model, GRID, frame, pd.Series(Y, frame.index))
    assert list(ours.feature_names_in_) == list("abcdef")
    model = Pipeline([("scale", MaxAbsScaler()), ("classify", SVC())])
    compare(model, {"classify__C": [0.1, 1]}, sparse.coo_matrix(X))
    model = table_model().set_params(classify=GaussianMixture(random_state=0))
    compare(model, {"classify__n_components": [1, 2]}, y=None)


def test_steps_that_overwrite_their_input_do_not_reach_other_candidates():
    def spoil(rows, by):
        rows[:, 0] *= by
        return rows

    model = table_model().set_params(reduce=FunctionTransformer(spoil), classify=SVC())
    grid = {"reduce__kw_args": [{"by": 0}, {"by": 3}, {"by": 1}], "classify__C": [1, 10]}
    compare(model, grid, return_train_score=True)


def test_frozen_steps_with_equal_parameters_are_told_apart():
    frozen = [FrozenEstimator(PCA(2).fit(part)) for part in (X, X[:4])]
    ours, _ = compare(table_model(), {"reduce": frozen})
    assert len(set(ours.cv_results_["mean_test_score"])) == 2


@pytest.mark.filterwarnings("ignore:One or more")
@pytest.mark.parametrize("error_score", [np.nan, -1])
@pytest.mark.parametrize("scoring", [None, ["accuracy", "f1_macro"]])
def test_failed_fits(error_score, scoring):
    grid = {"reduce__n_components": [99, 2], "classify__var_smoothing": [-1, 1]}
    options = {"scoring": scoring, "refit": "accuracy", "return_train_score": True}
    with pytest.warns(FitFailedWarning, match="9 fits failed out of (a total of )?12"):
        compare(table_model(), grid, error_score=error_score, **options)


@pytest.mark.parametrize("scoring", ["roc_auc", ["accuracy", "roc_auc"]])
def test_failed_scores(scoring):
    with pytest.warns(UserWarning, match="Scoring failed"):
        compare(table_model(), GRID, scoring=scoring, refit=False, error_score=-1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"reduce__n_components": [99]}}, "All the 5 fits failed.*99"),
        ({"param_grid": {"reduce__n_components": [2, 99]}, "error_score": "raise"}, "=99"),
        ({"param_grid": {"reduce__colour": [1]}}, "colour"),
        ({"error_score": "skip"}, "error_score"),
        ({"scoring": ["accuracy", "f1_macro"]}, "refit"),
        ({"scoring": lambda *_: "high"}, "must return a number"),
        ({"cv": []}, "No fits were performed"),
        ({"memory_budget": -1}, "memory_budget"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        PipelineSearchCV(table_model(), **{"param_grid": GRID} | options).fit(X, Y)


def test_nesting_cloning_and_pickling():
    ours, theirs = compare(table_model(), GRID)
    np.testing.assert_array_equal(*(cross_val_score(s, X, Y, cv=2) for s in (ours, theirs)))
    restored = pickle.loads(pickle.dumps(ours))
    np.testing.assert_array_equal(restored.predict_proba(X), theirs.predict_proba(X))
    assert clone(ours.set_params(memory_budget=5)).memory_budget == 5


def test_estimators_that_share_nothing(images):
    compare(SVC(), {"C": [0.1, 1]})
    compare(Pipeline([("svc", SVC(kernel="precomputed"))]), {"svc__C": [0.1, 1]}, X @ X.T)
    with config_context(enable_metadata_routing=True):
        compare(table_model(), GRID, cv=GroupKFold(2), fit={"groups": np.arange(60) // 7})
    augmented = bovw.Augmented(image_model(DenseSIFT(step=32)), ["flip"])
    compare(augmented, {"estimator__classify__n_neighbors": [1, 3]}, *images, cv=StratifiedKFold(2))


def test_images_give_the_same_search_and_the_same_model(images):
    dense = BagOfWords(DenseSIFT(step=16), n_words=8, pyramid_levels=2, max_descriptors=300)
    union = FeatureUnion([("one", dense), ("other", image_model()["encode"])])
    grids = [
        {"encode__extractor__root": [False, True], "classify": [NaiveBayes()]},
        {"encode__mirror": [True], "classify": [NaiveBayes()]},
        {"encode": [dense, union], "classify": [NaiveBayes()]},
    ]
    paths, labels = (values[::2] for values in images)
    ours, theirs = compare(
        image_model(),
        grids,
        pd.Series(paths),
        labels,
        cv=StratifiedKFold(2),
        scoring="neg_log_loss",
    )
    np.testing.assert_array_equal(ours.predict_proba(paths), theirs.predict_proba(paths))


def test_the_encoder_is_fitted_twice_a_fold_and_sift_runs_once(images, monkeypatch, tmp_path):
    learned = spy(monkeypatch, BagOfWords, "fit_transform")
    described = spy(monkeypatch, SIFT, "extract")
    encoded = spy(monkeypatch, BagOfWords, "transform")
    grid = {
        "encode__n_words": [8, 16],
        "classify__metric": ["cosine", "l1", "chi2"],
        "classify__n_neighbors": [1, 2, 3, 4, 5],
    }
    search = PipelineSearchCV(image_model(), grid, cv=StratifiedKFold(3)).fit(*images)
    assert [len(seen) for _, seen, _ in learned] == [8] * 2 * 3 + [12]
    assert len(encoded) == 2 * 3
    assert len(described) == 12
    bovw.save(search, tmp_path / "best.bovw")
    assert list(bovw.load(tmp_path / "best.bovw").predict(images[0])) == list(
        search.predict(images[0])
    )


def test_equal_steps_are_shared_between_grids(monkeypatch):
    fits = spy(monkeypatch, PCA, "fit_transform")
    grids = [{"reduce": [PCA(3)]}, {"classify": [SVC()]}, {"reduce__n_components": [3]}]
    PipelineSearchCV(table_model(), grids, cv=2, refit=False).fit(X, Y)
    assert len(fits) == 2


def test_no_step_learns_from_a_validation_fold(images, monkeypatch):
    learned = spy(monkeypatch, BagOfWords, "fit_transform")
    weighed = spy(monkeypatch, TfIdf, "fit")
    paths, labels = images
    cv = KFold(2, shuffle=True, random_state=0)
    PipelineSearchCV(image_model(), {}, cv, refit=False).fit(paths, labels)
    for (train, _), (_, seen, _), (_, rows, _) in zip(
        cv.split(paths), learned, weighed, strict=True
    ):
        expected = SIFT(max_side=64).transform([paths[i] for i in train])
        assert list(map(original, seen)) == [paths[i] for i in train]
        assert rows.sum(axis=1).tolist() == list(map(len, expected))


def test_the_budget_bounds_what_is_kept_and_changes_no_score(images, monkeypatch):
    def scores(extractor, **options):
        model = image_model(extractor).set_params(classify=NaiveBayes())
        search = PipelineSearchCV(
            model, {}, StratifiedKFold(2), "neg_log_loss", refit=False, **options
        )
        return search.fit(*images).best_score_

    decoded = spy(monkeypatch, picture, "open_image")
    unbounded = scores(DenseSIFT(step=16))
    assert len(decoded) == 12
    decoded.clear()
    assert scores(DenseSIFT(step=16), memory_budget=5.5 * 128 * 128 * 3) == unbounded
    assert list(Counter(call[0] for call in decoded).values()).count(1) == 5

    unbounded, described = scores(None), spy(monkeypatch, SIFT, "extract")
    assert scores(None, memory_budget=0) == unbounded
    assert len(described) >= 24


@pytest.mark.filterwarnings("ignore:One or more")
def test_a_bad_extractor_fails_only_its_candidates(images):
    search = PipelineSearchCV(
        image_model(), {"encode__extractor__max_features": [-1, 50]}, cv=StratifiedKFold(2)
    )
    with pytest.warns(FitFailedWarning, match="max_features"):
        assert search.fit(*images).best_index_ == 1


@pytest.mark.parametrize("extractor", [None, DenseSIFT(step=32)])
@pytest.mark.parametrize("position", [0, -1])
def test_an_unreadable_image_ends_the_search(images, tmp_path, extractor, position):
    paths = list(images[0])
    paths[position] = tmp_path / "broken.png"
    paths[position].write_text("no picture")
    with pytest.raises(bovw.UnreadableImageError, match=r"broken\.png"):
        PipelineSearchCV(image_model(extractor), {}, StratifiedKFold(2), refit=False).fit(
            paths, images[1]
        )
