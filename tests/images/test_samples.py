import numpy as np
import pytest

from bovw import UnreadableImageError, read_image

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.mark.parametrize(
    "samples",
    [
        RAMP[..., None],
        RAMP.astype(np.int64),
        RAMP.astype(np.float32),
        RAMP / 255,
        (RAMP / 255).astype(np.float16),
        RAMP / 127.5 - 1,
        RAMP * 16.0,
        (RAMP * 16.0).astype(">u2"),
        (RAMP - 128.0).astype(np.int8),
        np.rint(RAMP / 255 * 1023).astype(np.uint16),
        np.asfortranarray(RAMP),
        RAMP.tolist(),
    ],
)
def test_every_number_type_gives_the_same_picture(samples):
    np.testing.assert_array_equal(read_image(samples), RAMP, strict=True)


def test_booleans():
    assert read_image(np.array([[True, False]])).tolist() == [[255, 0]]


def test_overshoot_is_clipped():
    assert read_image(np.array([[-0.04, 0.2, 1.06]])).tolist() == [[0, 51, 255]]
    assert read_image(np.array([[-9.5, 51, 268.2]])).tolist() == [[0, 51, 255]]


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_held_only_in_alpha_is_seen(ink):
    assert np.array_equal(read_image(np.dstack([np.full_like(RAMP, ink), RAMP])), 255 - RAMP)


def test_hidden_pixels_do_not_darken_deep_data():
    samples = np.array([[[4000, 65535], [65535, 0], [800, 65535]]], np.uint16)
    assert read_image(samples).tolist() == [[255, 255, 51]]


def test_one_translucent_pixel():
    assert read_image(np.array([[[0, 255, 55, 51]]], np.uint8)).tolist() == [[[204, 255, 215]]]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.full((2, 2), np.nan), "every pixel is NaN"),
        (np.zeros((0, 5)), "no pixels"),
        (np.zeros((3, 8, 8)), "channels come first"),
        (np.zeros((40, 40, 33)), "at most 32 channels"),
        (np.zeros(8), "height, width"),
        (np.zeros((8, 8), complex), "complex"),
    ],
)
def test_arrays_that_are_no_picture(samples, message):
    with pytest.raises(UnreadableImageError, match=f"An array of shape .*{message}"):
        read_image(samples)
