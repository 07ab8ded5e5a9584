import colorsys

import cv2
import numpy as np
import pytest

from bovw import BovwError
from bovw.images.distortions import DISTORTIONS, Clutter, Occlude, SideLight, Tilt, Warp, Zoom
from bovw.images.operation_parsing import OPERATIONS, as_operations
from bovw.images.operations import ColorJitter, RandomCrop, Rotate

NOISE = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
SEVERE = {name: kind.operation(kind.amounts[-1]) for name, kind in DISTORTIONS.items()}
EVERY = OPERATIONS | SEVERE


def apply(operation, pixels, seed=0):
    return as_operations(operation)[0](pixels, np.random.default_rng(seed))


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(
    "pixels", [NOISE, NOISE[..., 0], NOISE[:1, :1], NOISE[:1], NOISE[:, :2, 0]]
)
def test_each_is_seeded_and_leaves_its_input_alone(name, pixels):
    given = pixels.copy()
    for seed in range(4):
        result = apply(EVERY[name], given, seed)
        assert (result.dtype, sorted(result.shape)) == (np.uint8, sorted(pixels.shape))
        np.testing.assert_array_equal(result, apply(EVERY[name], given, seed))
    np.testing.assert_array_equal(given, pixels)


@pytest.mark.parametrize(
    ("operation", "oracle"),
    [("flip", np.fliplr), ("vflip", np.flipud), ("turn", lambda p: np.rot90(p, -1))],
)
def test_symmetries_are_exact(operation, oracle):
    np.testing.assert_array_equal(apply(operation, NOISE), oracle(NOISE))


def test_rotation_goes_both_ways_about_the_centre():
    square = NOISE[:, :40].copy()
    seen = {apply(Rotate((90, 90)), square, seed).tobytes() for seed in range(8)}
    assert seen == {np.rot90(square, k).tobytes() for k in (1, -1)}


@pytest.mark.parametrize("operation", [Rotate((45, 45)), Tilt(60), Zoom(3), Warp(0.08)])
def test_no_black_is_let_in(operation):
    for seed in range(4):
        assert (apply(operation, np.full((30, 50), 200, np.uint8), seed) == 200).all()


def test_the_resnet_recipe_covers_its_scales_and_places():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (128, 1))
    crops = [apply(RandomCrop((256, 480), 224), ramp, seed) for seed in range(60)]
    sides = [224 * 128 / (np.ptp(crop) + 1) for crop in crops]
    assert {crop.shape for crop in crops} == {(224, 224)}
    assert 250 < min(sides) < 280
    assert 450 < max(sides) < 490
    assert min(crop.min() for crop in crops) < 15
    assert max(crop.max() for crop in crops) > 240


@pytest.mark.parametrize("colour", [(160, 62, 60), (160, 60, 62), (40, 90, 120)])
def test_jitter_spans_its_ranges_in_hue_lightness_and_saturation(colour):
    def hls(rgb):
        return np.array(colorsys.rgb_to_hls(*np.ravel(rgb) / 255))

    jitter, pixel = ColorJitter(hue=30, saturation=0.4, lightness=0.2), np.uint8([[colour]])
    after = np.array([hls(apply(jitter, pixel, seed)) for seed in range(150)])
    hues = ((after[:, 0] - hls(colour)[0] + 0.5) % 1 - 0.5) * 360
    changes = np.column_stack([hues, after[:, 1:] / hls(colour)[1:] - 1])
    np.testing.assert_allclose(changes.max(axis=0), [30, 0.2, 0.4], rtol=0.12)
    np.testing.assert_allclose(changes.min(axis=0), [-30, -0.2, -0.4], rtol=0.12)


@pytest.mark.parametrize("operation", [Occlude(0.35), Clutter(0.35)])
def test_the_stated_share_is_covered(operation):
    assert (apply(operation, NOISE) != NOISE).any(axis=2).mean() == pytest.approx(0.35, abs=0.025)


def test_zoom_and_tilt_have_their_stated_amounts():
    box = np.pad(np.full((20, 20), 255, np.uint8), 50)

    def areas(operation):
        middles = (apply(operation, box, seed)[35:85, 35:85] for seed in range(8))
        return [middle.sum() / box.sum() for middle in middles]

    assert (min(areas(Zoom(2))), max(areas(Zoom(2)))) == pytest.approx((1 / 4, 4), rel=0.05)
    assert areas(Tilt(60)) == pytest.approx([0.5] * 8, rel=0.05)


def test_side_light_runs_from_no_change_to_its_factor():
    lit = (apply(SideLight(4), np.full((20, 30), 40, np.uint8), seed) for seed in range(8))
    assert {(pixels.min(), pixels.max()) for pixels in lit} == {(10, 40), (40, 160)}


@pytest.mark.parametrize("name", DISTORTIONS)
def test_a_higher_severity_changes_more(name):
    smooth, kind = cv2.resize(NOISE[:2, :2] // 4 + 20, (64, 64)), DISTORTIONS[name]
    changes = [
        sum(cv2.norm(apply(kind.operation(amount), smooth, seed), smooth) for seed in range(4))
        for amount in kind.amounts
    ]
    assert (np.diff([0, *changes]) > 0).all()


def test_a_function_gets_a_copy_and_a_generator_if_it_asks():
    def in_place(pixels, rng):
        pixels[:] = rng.integers(256)
        return pixels

    given = NOISE.copy()
    assert (apply(in_place, given, 5) == np.random.default_rng(5).integers(256)).all()
    np.testing.assert_array_equal(given, NOISE)
    np.testing.assert_array_equal(apply(np.rot90, NOISE), np.rot90(NOISE))
    np.testing.assert_array_equal(apply(cv2.bitwise_not, NOISE), 255 - NOISE)
    np.testing.assert_array_equal(apply(lambda pixels: pixels / 255, NOISE), NOISE)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("mirror", "'flip'.*not 'mirror'"),
        (Rotate, r"write Rotate\(\)"),
        (Rotate(30), "pair"),
        (RandomCrop((256, 480)), "Without a size"),
        (RandomCrop((200, 480), 224), "size=224"),
        (RandomCrop((1.5, 1.2)), "shorter_side"),
        (ColorJitter(saturation=2), "saturation"),
        (lambda pixels: None, "returned no image"),
    ],
)
def test_mistakes_are_named(operation, message):
    with pytest.raises(BovwError, match=message):
        apply(operation, NOISE)
