"""The presets find what tells the classes apart, and ignore what does not."""

import cv2
import numpy as np
import pytest

from bovw import evaluate_held_out, make_model

LABELS = np.arange(24) % 2


def ground(rng, size=64):
    return cv2.GaussianBlur(rng.normal(120, 25, (size, size, 3)), (0, 0), 1)


def with_letter(rng, letter="F"):
    image = ground(rng).clip(0, 255).astype(np.uint8)
    corner = rng.integers([12, 42], [24, 54]).tolist()
    return cv2.putText(image, letter, corner, cv2.FONT_HERSHEY_SIMPLEX, 1.3, (10, 10, 10), 3)


def either_way_up(rng, label):
    return np.rot90(with_letter(rng, "FP"[label]), rng.integers(4))[:, :: rng.choice([-1, 1])]


DIFFERENCES = {
    "left and right": lambda rng, label: with_letter(rng)[:, :: 1 - 2 * label],
    "a turn": lambda rng, label: np.rot90(with_letter(rng), label),
    "colour": lambda rng, label: np.uint8(ground(rng) + np.array([12, -6, 0]) * label),
    "brightness": lambda rng, label: np.uint8(ground(rng) + 40 * label),
    "shape, either way up": either_way_up,
}


def draw(difference, seed):
    rng = np.random.default_rng(seed)
    return [difference(rng, label) for label in LABELS]


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_accurate_tells_apart_classes_that_differ_in_one_thing(difference):
    model = make_model().set_params(encode__n_words=8).fit(draw(DIFFERENCES[difference], 0), LABELS)
    assert model.score(draw(DIFFERENCES[difference], 1), LABELS) >= 0.95
    assert len(model[0].names_) <= 5


@pytest.mark.parametrize(
    ("difference", "levels"), [("left and right", 3), ("a turn", 3), ("shape, either way up", 1)]
)
def test_dense_pools_turns_only_where_they_mean_nothing(difference, levels):
    model = make_model("dense").set_params(encode__max_words=128)
    model.fit(draw(DIFFERENCES[difference], 0), LABELS)
    assert model[0].pyramid_levels_ == levels
    assert model.score(draw(DIFFERENCES[difference], 1), LABELS) >= 0.9


def test_a_speck_that_shrinking_would_erase_is_learned_at_full_size():
    def photo(rng, label):
        image = cv2.resize(rng.normal(150, 20, (200, 200)), (800, 800))
        x, y = rng.integers(20, 780, 2)
        image[y : y + 2, x : x + 10] -= 100 * label
        return image.clip(0, 255).astype(np.uint8)

    model = make_model().set_params(encode__n_words=4).fit(draw(photo, 0), LABELS)
    assert "specks" in model[0].names_
    assert evaluate_held_out(model).balanced_accuracy >= 0.9
    assert model.score(draw(photo, 1), LABELS) >= 0.9
