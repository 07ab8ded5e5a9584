import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from bovw import BovwError
from bovw.plots import plot_validation_curve

ROWS = [
    ({"c__k": 30, "c__metric": "l1", "w__idf": None}, 0.9, 0.7),
    ({"c__k": 1, "c__metric": "l1", "w__idf": None}, 0.2, 0.4),
    ({"c__k": 30, "c__metric": "l1", "w__idf": "plain"}, 0.5, 0.5),
    ({"c__k": 1, "c__metric": "l1", "w__idf": "plain"}, 0.6, 0.6),
    ({"c__k": 1, "c__metric": r"_$\odd$", "w__idf": None}, 0.1, 0.1),
    ({"c__k": 30, "c__metric": r"_$\odd$", "w__idf": None}, np.nan, 0.1),
    ({"c__alpha": 1}, 1, 1),
]
POINTS, *FOLDS = zip(*ROWS, strict=True)
RESULTS = {"params": POINTS, "mean_test_score": np.mean(FOLDS, axis=0)}
RESULTS |= {f"split{fold}_test_score": scores for fold, scores in enumerate(FOLDS)}


@pytest.fixture
def ax():
    return Figure().subplots()


def test_each_line_passes_through_its_best_candidate(ax):
    assert plot_validation_curve(RESULTS, "k", by="metric", ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[1, 0.3], [30, 0.8]])
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[1, 0.1]])
    band, dots = ax.collections[:2]
    assert set(band.get_paths()[0].vertices[:, 1].round(6)) == {0.2, 0.4, 0.7, 0.9}
    assert dots.get_offsets().tolist() == [[1, 0.2], [1, 0.4], [30, 0.9], [30, 0.7]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["l1", r"_$\odd$"]
    ax.figure.draw_without_rendering()  # would raise if the name were read as mathematics


def test_values_that_are_no_numbers(ax):
    plot_validation_curve(RESULTS, "w__idf", ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["None", "plain"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [0.8, 0.5])


def test_a_search_with_several_metrics(ax):
    options = {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss", "cv": 2}
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 30]}, **options)
    with pytest.raises(BovwError, match="Call fit"):
        plot_validation_curve(search, "n_neighbors", ax=ax)
    results = search.fit(*load_iris(return_X_y=True)).cv_results_
    plot_validation_curve(search, "n_neighbors", ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), results["mean_test_neg_log_loss"])
    assert ax.get_xscale() == "log"
    with pytest.raises(BovwError, match="accuracy, neg_log_loss"):
        plot_validation_curve(results, "n_neighbors", ax=ax)
    with pytest.raises(BovwError, match="parameters: n_neighbors"):
        plot_validation_curve(search, "k", ax=ax)
