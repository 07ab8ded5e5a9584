import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binom, norm

from bovw import KNN, BovwError, LinearClassifier, NaiveBayes, load, save
from bovw.classifiers import HeldOut
from bovw.classifiers.operating_point import _tolerance_limit, choose_operating_point


def held_out(count, seed=0, copies=1):
    """Two unit normals, two apart, with their true probabilities."""
    labels = np.arange(count) % 2
    x = np.random.default_rng(seed).normal(2 * labels - 1.0)
    groups = np.arange(count).repeat(copies)
    table = softmax(np.column_stack([-x, x]), axis=1).astype(np.float32)[groups]
    return HeldOut(groups, labels[groups], np.ones(len(groups), bool), table, table.argmax(axis=1))


def counts(count, seed):
    labels = np.arange(count) % 2
    rates = np.where(np.arange(12) % 2 == labels[:, None], 12.5, 10)
    return np.random.default_rng(seed).poisson(rates).astype(float), np.array(["bad", "ok"])[labels]


def test_the_threshold_is_the_order_statistic_of_the_binomial_bound():
    point, _ = choose_operating_point(held_out(400), [0, 1], {1: 0.9}, None)
    allowed = max(k for k in range(200) if binom.cdf(k, 200, 0.1) <= 0.05)
    assert point.recall[1] == pytest.approx(1 - allowed / 200)


@pytest.mark.parametrize("count", [40, 300])
def test_the_true_recall_meets_the_target_in_most_draws(count):
    points = [
        choose_operating_point(held_out(count, n), [0, 1], {1: 0.95}, None)[0] for n in range(100)
    ]
    recalls = norm.sf([-point.offsets[1] / 2 for point in points], loc=1)
    assert (recalls >= 0.95).mean() >= 0.9
    assert np.median(recalls) < 0.998


def test_repeat_shots_are_no_extra_evidence():
    once, often = (
        choose_operating_point(held_out(40, copies=n), [0, 1], {1: 0.95}, 0.05)[0] for n in (1, 6)
    )
    np.testing.assert_allclose(often.offsets, once.offsets)
    assert "20 such objects" in often.caveats[0]
    assert "at least 59" in often.caveats[0]


@pytest.mark.parametrize("kind", [KNN, NaiveBayes, LinearClassifier])
def test_a_saved_model_keeps_its_targets_on_new_rows(kind, tmp_path):
    (X, y), (new, truth) = counts(1000, 0), counts(2000, 1)
    save(kind(target_recall={"bad": 0.97}, max_error=0.05).fit(X, y), tmp_path / "model.bovw")
    model = load(tmp_path / "model.bovw")
    answers, point = model.predict(new), model.operating_point_
    sure = ~model.unsure(model.predict_proba(new))
    assert 0.97 <= (answers[truth == "bad"] == "bad").mean() < 0.999
    assert (answers[truth == "ok"] == "bad").mean() == pytest.approx(
        point.false_alarms[0], abs=0.07
    )
    assert (answers != truth)[sure].mean() <= 0.05
    assert sure.mean() == pytest.approx(point.answered, abs=0.06)
    assert point.answered > 0.2
    assert model.unsure(model.predict_proba(np.zeros((1, 12)))).all()


def test_a_second_fit_forgets_the_target():
    model = LinearClassifier(target_recall={"bad": 0.9}).fit(*counts(200, 0))
    model.set_params(target_recall=None).fit(*counts(200, 0))
    X = counts(200, 1)[0]
    np.testing.assert_array_equal(model.predict(X) == "ok", model.decision_function(X) > 0)


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize("target", [{"target_recall": {"bad": 0.98}}, {"max_error": 0.02}])
def test_too_few_examples_are_reported(count, target):
    with pytest.warns(UserWarning, match="too few examples"):
        NaiveBayes(**target).fit(*counts(count, 0))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"target_recall": 0.9}, "must map a label"),
        ({"target_recall": {"dent": 0.9}}, "classes are 'bad', 'ok'"),
        ({"target_recall": {"bad": 98}}, "above 0 and below 1"),
        ({"target_recall": {"bad": 0.95, "ok": 0.95}}, "at once"),
        ({"max_error": 0}, "above 0 and below 1"),
    ],
)
def test_an_impossible_target_is_refused(target, message):
    with pytest.raises(BovwError, match=message):
        LinearClassifier(**target).fit(*counts(200, 0))


def test_too_few_examples_with_a_long_tail_still_mostly_meet_the_target():
    samples = -np.random.default_rng(0).gumbel(size=(1500, 35))
    limits = np.array([_tolerance_limit(sample, 35, 0.95) for sample in samples])
    recalls = np.exp(-np.exp(limits))
    assert (recalls >= 0.95).mean() > 0.88  # the lowest value alone gives 1 - 0.95 ** 35 = 0.83
