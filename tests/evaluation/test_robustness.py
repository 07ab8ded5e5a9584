import json

import numpy as np
import pytest

import bovw
from bovw import BovwError, measure_robustness

LABELS = np.repeat([0, 1, 2], [30, 8, 2])
FLAT = [np.full((40, 40), 100 + label, np.uint8) for label in LABELS]


class Squeamish:
    """Reads the label from the commonest level, but says 0 once a quarter is something else."""

    classes_ = np.arange(3)

    def __init__(self):
        self.batches = []

    def predict(self, views):
        counts = [np.bincount(bovw.read_image(view).ravel()) for view in views]
        self.batches.append([count.argmax() - 100 for count in counts])
        return [count.argmax() - 100 if count.max() > 1200 else 0 for count in counts]


def test_scores_are_per_class_and_land_under_the_right_change():
    result = measure_robustness(Squeamish(), FLAT, LABELS, ["rotation", "occlusion"])
    assert (result.clean, result.curves["rotation"].accuracy) == (1, [1, 1, 1, 1])
    assert result.curves["occlusion"].per_class == [[1, 1, 1]] * 2 + [[1, 0, 0]] * 2
    scores = ["100.0%"] * 3 + ["33.3%"] * 2
    assert result.rows()[2] == ["occlusion", *scores, "10%, 20%, 35%, 50%"]
    assert json.loads(json.dumps(result.to_dict()))["classes"] == [0, 1, 2]
    assert "all 40" in result.caption()


def test_chosen_severities():
    result = measure_robustness(Squeamish(), FLAT, LABELS, "occlusion", severities=[3, 1])
    assert result.rows() == [
        ["Change", "Clean", "Severity 1", "Severity 3", "Amounts"],
        ["occlusion", "100.0%", "100.0%", "33.3%", "10%, 35%"],
    ]


@pytest.mark.parametrize(("most", "counts"), [(12, [5, 5, 2]), (1, [1, 1, 1]), (None, [30, 8, 2])])
def test_a_sample_is_balanced_stated_and_streamed(most, counts):
    model = Squeamish()
    result = measure_robustness(model, FLAT, LABELS, "rotation", max_images=most)
    assert np.bincount(np.concatenate(model.batches)).tolist() == [5 * n for n in counts]
    assert max(map(len, model.batches)) <= 5 * 16
    assert (result.n_images, result.n_available) == (sum(counts), 40)
    assert ("sample" in result.caption()) == (most is not None)


def test_a_seed_fixes_the_result_and_each_change_stands_alone(demo_train):
    model = bovw.make_model("pixels").set_params(classify__n_neighbors=1).fit(*demo_train)

    def curves(changes, seed):
        settings = {"max_images": 12, "random_state": seed}
        return measure_robustness(model, *demo_train, changes, **settings).curves

    whole = curves(None, 0)
    assert len(whole) == 7
    assert whole["rotation"] == curves("rotation", 0)["rotation"]
    assert whole["rotation"] != curves("rotation", 1)["rotation"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"changes": ["fog"]}, "'clutter', not 'fog'"),
        ({"changes": []}, "changes"),
        ({"severities": [0]}, "severities"),
        ({"max_images": 0}, "max_images"),
        ({"y": LABELS[1:]}, "40 images"),
        ({"y": LABELS.astype(str)}, "none of these labels"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(BovwError, match=message):
        measure_robustness(Squeamish(), FLAT, **{"y": LABELS} | arguments)
