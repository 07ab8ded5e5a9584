import numpy as np
import pandas as pd
import pytest

import bovw
from bovw import BovwError
from bovw.datasets.labels import check_labels, match_labels

COMPOSED, DECOMPOSED = "caf\xe9", "cafe\u0301"


@pytest.mark.parametrize(
    "labels",
    [
        ["cat", float("nan")],
        ["cat", None],
        ["cat", " "],
        np.array([1, np.nan]),
        pd.Series(["cat", None], dtype="string"),
        pd.Series(["cat", None], dtype="category"),
    ],
)
def test_a_missing_label_is_named(labels):
    for check in check_labels, lambda labels: match_labels(labels, ["cat"]):
        with pytest.raises(BovwError, match="position 1 is missing"):
            check(labels)


@pytest.mark.parametrize(
    "labels",
    [["cat", "Cat"], ["cat", "cat "], ["cat", "cat."], ["1", "1.0"], [1, "1.0"], [1, 1.0, "other"]],
)
def test_two_spellings_of_one_class(labels):
    with pytest.raises(BovwError, match="look like one class"):
        check_labels(labels)


@pytest.mark.parametrize(
    "labels", [["a", "A"], ["7", "007"], [1, 1.0, 2], [DECOMPOSED, "tea"], [True, False], None]
)
def test_sound_labels_are_untouched(labels):
    assert check_labels(labels) is labels


def test_a_missing_label_that_has_become_text():
    with pytest.raises(BovwError, match="'nan' is how programs write a missing value"):
        check_labels(np.array(["cat", np.nan]))


def test_accents_make_no_second_class():
    assert check_labels([DECOMPOSED, "tea", COMPOSED]) == [DECOMPOSED, "tea", DECOMPOSED]


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ([DECOMPOSED, "tea"], [COMPOSED], [COMPOSED, "tea"]),
        ([COMPOSED], [DECOMPOSED], [DECOMPOSED]),
        (["1.0", "02", "true"], [1, 2], [1, 2, 1]),
        (np.array([1.0, 2.0]), np.array(["1", "2"]), ["1", "2"]),
        (["1", "true", "False"], [False, True], [True, True, False]),
        (["1", "2.0"], [1.0, 2.0], [1.0, 2.0]),
        (["7", "007"], ["007"], ["7", "007"]),
    ],
)
def test_labels_are_spelled_as_the_classes_are(labels, classes, expected):
    assert repr(match_labels(labels, classes)) == repr(expected)


@pytest.fixture(params=["plain", "augmented", "union"])
def model(request):
    model = bovw.make_model("pixels")
    if request.param == "union":
        members = [(f"by{n}", bovw.BagOfWords(bovw.DenseSIFT(step=n), 4)) for n in (12, 16)]
        return bovw.make_model("dense").set_params(encode=bovw.EncoderUnion(members))
    return bovw.Augmented(model) if request.param == "augmented" else model


def test_a_model_scores_alike_however_accents_are_stored(model, demo_train):
    images, labels = demo_train[0][:16], [COMPOSED] * 8 + ["tea"] * 8
    other = [DECOMPOSED] * 8 + ["tea"] * 8
    model.fit(images, labels[:4] + other[4:])
    right = model.predict(images) == np.array(labels)
    assert (model.classes_.tolist(), right[:8].any()) == ([COMPOSED, "tea"], True)
    assert (
        model.score(images, other) == bovw.evaluate(model, images, other).accuracy == right.mean()
    )


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_model_refuses_a_missing_label(model, demo_train, gap):
    with pytest.raises(BovwError, match="position 3 is missing"):
        model.fit(demo_train[0][:6], ["a", "a", "a", gap, "b", "b"])
