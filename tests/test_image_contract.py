"""What every estimator that takes images must do. Add a new one to ESTIMATORS."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from bovw import KNN, SIFT, VLAD, BagOfWords, BovwError, DenseSIFT, FisherVector, Pixels
from bovw.encoding import EncoderUnion
from bovw.features import DensePatches, Extractor

GRID = DenseSIFT(step=8, color=0.3)
SMALL = {"max_words": 6, "max_descriptors": 300}

# Each comes with a parameter, and another value for it, that changes the output.
ESTIMATORS = {
    "SIFT": (SIFT(), "root", False),
    "DenseSIFT": (GRID, "step", 12),
    "DensePatches": (DensePatches(step=8), "step", 12),
    "Pixels": (Pixels(8), "size", 6),
    "BagOfWords": (BagOfWords(SIFT(), **SMALL), "n_words", 4),
    "pyramid": (BagOfWords(GRID, None, 8, 2, soft_neighbors=2, **SMALL), "extractor__step", 12),
    "VLAD": (VLAD(GRID, kmeans="lloyd", whiten=1, rotate=True, **SMALL), "power", 1),
    "FisherVector": (FisherVector(GRID, pca_dims=8, position=1, **SMALL), "random_state", 1),
    "mixture": (
        FisherVector(GRID, pca_dims=4, mixture=True, kmeans="lloyd", **SMALL),
        "intra",
        True,
    ),
    "EncoderUnion": (
        EncoderUnion(
            [("a", VLAD(GRID, **SMALL)), ("b", VLAD(DensePatches(), kmeans="lloyd", **SMALL))]
        ),
        "a__n_words",
        2,
    ),
}
LABELS = ["bars", "dots"] * 4
ODD_SHAPES = [(40, 40), (1, 1), (1, 1, 3), (1, 700, 3), (700, 2)]


def as_rows(output):
    """An extractor's features as one row an image; rows as they are."""
    if isinstance(output, np.ndarray):
        return output
    return np.array([features.descriptors.sum(axis=0) for features in output])


def assert_same(one, other):
    np.testing.assert_array_equal(as_rows(one), as_rows(other))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("contract"), np.random.default_rng(0)
    y, x = np.mgrid[:48, :56]
    for number, label in enumerate(LABELS):
        across, down = x % 14 < 7, y % 24 < 18 if label == "bars" else y % 14 < 7
        pixels = (across & down)[..., None] * [200, 150, 90] + rng.integers(20, size=(48, 56, 3))
        Image.fromarray(np.uint8(pixels)).save(folder / f"{number}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module", params=ESTIMATORS)
def case(request):
    return ESTIMATORS[request.param]


@pytest.fixture
def estimator(case):
    return clone(case[0])


@pytest.fixture(scope="module")
def fitted(case, paths):
    return clone(case[0]).fit(paths, LABELS)


@pytest.fixture(scope="module")
def rows(fitted, paths):
    return as_rows(fitted.transform(paths))


def test_fitting_changes_no_parameter_and_a_clone_forgets_it(estimator, fitted):
    assert joblib.hash(clone(fitted)) == joblib.hash(estimator)
    assert repr(estimator.set_params(**estimator.get_params())) == repr(fitted)


def test_a_parameter_that_is_set_takes_effect(case, estimator, paths, rows):
    _, name, value = case
    assert estimator.set_params(**{name: value}).get_params()[name] == value
    assert not np.array_equal(as_rows(estimator.fit_transform(paths, LABELS)), rows)


def test_it_survives_pickle_and_joblib(fitted, paths, rows, tmp_path):
    joblib.dump(fitted, tmp_path / "model")
    assert_same(pickle.loads(pickle.dumps(fitted)).transform(paths), rows)
    assert_same(joblib.load(tmp_path / "model", mmap_mode="r").transform(paths), rows)


def test_it_works_in_a_search_and_in_cross_validation(case, estimator, paths):
    _, name, value = case
    steps = [("encode", estimator), ("rows", FunctionTransformer(as_rows)), ("classify", KNN(1))]
    search = GridSearchCV(Pipeline(steps), {f"encode__{name}": [value]}, cv=2, error_score="raise")
    assert search.fit(paths, LABELS).score(paths, LABELS) == 1
    assert cross_val_score(Pipeline(steps), np.array(paths, str), LABELS, cv=2).mean() == 1


def test_it_must_be_fitted_unless_it_learns_nothing(estimator, paths, rows):
    if isinstance(estimator, Extractor | Pixels):
        assert_same(estimator.transform(paths), rows)
        return
    with pytest.raises(NotFittedError):
        estimator.transform(paths)
    with pytest.raises(NotFittedError):
        estimator.get_feature_names_out()


def test_every_form_of_a_picture_gives_one_row(fitted, paths, rows):
    paths = paths[:3]
    arrays = [np.asarray(Image.open(path)) for path in paths]
    series = pd.Series(map(str, paths), index=[7, 0, 3])
    pillow = [Image.fromarray(array) for array in arrays]
    for form in (arrays, np.stack(arrays), pillow, series, pd.Series(arrays), iter(paths)):
        assert_same(fitted.transform(form), rows[:3])


def test_one_path_and_a_missing_file_are_refused(estimator, fitted, paths):
    for step in (fitted.transform, estimator.fit_transform):
        with pytest.raises(BovwError, match="the one path"):
            step(str(paths[0]))
        with pytest.raises(BovwError, match=r"gone\.png: there is no such file"):
            step([*paths, "gone.png"])


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_thread_count_changes_nothing(estimator, paths, rows, threads):
    with joblib.parallel_config("threading", n_jobs=threads):
        assert_same(estimator.fit_transform(pd.Series(paths, index=range(8, 0, -1)), LABELS), rows)


def test_threads_can_share_a_model(fitted, paths, rows):
    fresh = pickle.loads(pickle.dumps(fitted))
    with ThreadPoolExecutor(4) as pool:
        for output in pool.map(fresh.transform, [paths] * 4):
            assert_same(output, rows)


def test_blank_tiny_and_thin_images_work(estimator, paths, rows):
    rng = np.random.default_rng(0)
    odd = [np.zeros((40, 40)), *(rng.integers(256, size=s, dtype=np.uint8) for s in ODD_SHAPES)]
    found = as_rows(estimator.fit_transform([*paths, *odd], np.arange(14) % 2))
    assert found.shape == (14, rows.shape[1])
    assert np.isfinite(found).all()


def test_a_set_of_blank_images_gives_equal_rows_or_says_why_not(estimator):
    blanks = [np.full((40, 40), 128, np.uint8)] * 4
    if isinstance(getattr(estimator, "extractor", None), SIFT):
        with pytest.raises(BovwError, match=r"found no features .* use DenseSIFT"):
            estimator.fit(blanks)
        return
    found = as_rows(estimator.fit_transform(blanks, LABELS[:4]))
    assert np.isfinite(found).all()
    assert (found == found[0]).all()
