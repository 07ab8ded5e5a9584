import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

from bovw import LinearClassifier, evaluate_held_out, plots


def fitted(**targets):
    labels = np.arange(600) % 3 > 0
    rows = np.random.default_rng(0).normal(labels[:, None], size=(600, 3))
    return LinearClassifier(**targets).fit(rows, labels * 1)


@pytest.mark.parametrize("sought", [0, 1])
def test_the_chosen_point_lies_on_the_curve_of_misses(sought):
    model = fitted(target_recall={sought: 0.95})
    result, chosen = evaluate_held_out(model), model.operating_point_
    curve, point = plots.plot_misses(result, ax=Figure().subplots()).lines
    assert point.get_xydata()[0] == pytest.approx(
        [chosen.false_alarms[sought], 1 - chosen.recall[sought]]
    )
    assert abs(curve.get_xydata() - point.get_xydata()).sum(axis=1).min() < 0.05
    scores = result.probabilities[:, 1]
    wins = mannwhitneyu(scores[result.truth == 1], scores[result.truth == 0]).statistic
    assert result.auroc == pytest.approx(wins / 400 / 200, abs=1e-4)


def test_the_curve_of_errors_passes_the_chosen_point_and_ends_at_the_whole_error():
    model = fitted(max_error=0.1)
    result, chosen = evaluate_held_out(model), model.operating_point_
    curve, point = plots.plot_errors(result, ax=Figure().subplots()).lines
    assert point.get_xydata()[0] == pytest.approx([chosen.answered, chosen.error])
    assert curve.get_xydata()[-1] == pytest.approx([1, 1 - result.accuracy])
