import numpy as np
import pytest
from scipy.special import softmax

from bovw import LinearClassifier
from bovw.classifiers.calibration import fit_temperature


@pytest.mark.parametrize("temperature", [1e-3, 1, 500])
def test_a_known_temperature_is_recovered(temperature):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20000, 6))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_temperature(logits * temperature, labels, len(labels))
    assert found == pytest.approx(temperature, rel=0.04)


def test_no_mistake_in_eighteen_is_not_certainty():
    scores = np.tile([1.0, 0.0], (18, 1))
    temperature = fit_temperature(scores, np.zeros(18, int), 18)
    assert softmax(scores[0] / temperature)[0] == pytest.approx(19.5 / 20)


def test_useless_scores_give_nearly_even_odds():
    scores = np.tile([1.0, 0.0], (200, 1))
    temperature = fit_temperature(scores, np.ones(200, int), 200)
    assert 0.5 < softmax(scores[0] / temperature)[0] < 0.51


def test_copies_join_groups_but_empty_rows_do_not():
    rows = np.array([[1, 2], [2, 1], [1, 2], [5, 5], [0, 0], [0, 0], [7, 7]], float)
    plan = LinearClassifier()._group_rows(rows, np.array([0, 0, 0, 0, 0, 0, 1]), list("abccabd"))
    assert sorted(list(group) for batch in plan.batches(np.arange(7)) for group in batch) == [
        [0, 2, 3, 4],
        [1, 5],
        [6],
    ]
    assert plan.scorable.tolist() == [True] * 4 + [False] * 3
