import io

import pytest
from matplotlib.figure import Figure

from bovw import BovwError
from bovw.evaluation.robustness import Curve, Robustness
from bovw.plots.robustness import plot_robustness

CURVES = {
    "rotation": Curve(["10°", "45°"], [0.8, 0.4], [[0.8], [0.4]]),
    "scale": Curve(["×1.25", "×2"], [0.7, 0.6], [[0.7], [0.6]]),
}
RESULT = Robustness(["a"], 0.9, [0.9], [1, 3], CURVES, 10, 10)


def test_one_axes_gets_a_line_for_each_change():
    ax = Figure().subplots()
    assert plot_robustness(RESULT, ax) is ax.figure
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.9, 0.8, 0.4], [0.9, 0.7, 0.6]]
    assert list(ax.lines[0].get_xdata()) == [0, 1, 3]


def test_models_are_compared_in_panels_and_their_names_stay_text():
    names = ["_mine", r"$\nonsense$"]
    figure = plot_robustness(dict.fromkeys(names, RESULT))
    figure.savefig(io.BytesIO(), format="svg")
    last = figure.axes[-1]
    assert [ax.get_title() for ax in figure.axes] == ["Rotation", "Scale"]
    assert [list(line.get_ydata()) for line in last.lines] == [[0.9, 0.7, 0.6]] * 2
    assert [text.get_text() for text in last.get_xticklabels()] == ["clean", "×1.25", "×2"]
    assert [text.get_text() for text in last.get_legend().get_texts()] == names


def test_too_few_axes_are_refused():
    with pytest.raises(BovwError, match="2 changes"):
        plot_robustness({"a": RESULT}, Figure().subplots())
