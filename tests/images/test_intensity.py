"""Measurement images: deep, with stray pixels, with gaps, and with other channels than RGB."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from bovw import BagOfWords, BovwError, DenseSIFT, Pixels, load, read_image, save
from bovw.images import learn_intensity
from bovw.images.intensity import FORMAT_1
from bovw.images.picture import Mapped

RNG = np.random.default_rng(0)
SCENE = RNG.integers(0, 256, (64, 64), dtype=np.uint8)
# From dark to bright: an image-by-image rule would make them all alike.
FRAMES = [(SCENE * share).astype(np.uint8) for share in (0.1, 0.2, 0.4, 0.6, 0.8, 1, 1)]
CAMERAS = {
    "12-bit": lambda p: p * np.uint16(16) + 3,
    "pedestal": lambda p: p * np.uint16(2) + 30000,
    "signed": lambda p: p * np.int16(10) - 1000,
    "kelvin": lambda p: 290 + p / np.float32(50),
    "tiny units": lambda p: p * 1e-9,
    "for a network": lambda p: (p / 255 - 0.45) / 0.22,
}


def distance(a, b):
    return np.abs(np.asarray(a, float) - b).max()


def seen(training, images, **options):
    intensity = learn_intensity(training, **options)
    return [read_image(Mapped(image, intensity)) for image in images]


def with_hot_pixel(frame, value=65535):
    frame = frame.copy()
    frame[5, 5] = value
    return frame


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_brightness_stays_comparable(camera):
    frames = [camera(frame) for frame in FRAMES]
    assert distance(seen(frames, frames), FRAMES) <= 1


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_a_frame_seen_alone_keeps_its_contrast(camera):
    assert distance(read_image(camera(SCENE)), SCENE) <= 1


@pytest.mark.parametrize(
    "copy",
    [lambda p: p, lambda p: p * np.uint16(257), lambda p: p * np.uint16(256), lambda p: p / 255],
)
def test_copies_of_dark_8_bit_pictures_are_not_stretched(copy):
    dark = [copy(frame) for frame in FRAMES[:3]]
    assert distance(seen(dark, dark), FRAMES[:3]) == 0


def test_resampled_floats_stay_between_0_and_1():
    frames = [cv2.resize(frame / 255, (90, 90)) for frame in FRAMES]
    assert distance(seen(frames, frames), np.rint(np.array(frames) * 255)) == 0


def test_stray_pixels_and_a_stray_frame_change_nothing():
    frames = [CAMERAS["12-bit"](frame) for frame in FRAMES]
    hot = [*map(with_hot_pixel, frames), np.full_like(frames[0], 65535)]
    assert learn_intensity(hot[:-1]) == learn_intensity(frames)
    assert learn_intensity(hot[:-1] * 6 + hot[-1:]) == learn_intensity(frames)
    assert (read_image(hot[5]) != read_image(frames[5])).sum() == 1


def test_there_is_no_step_at_a_power_of_two():
    low, high = (read_image(np.rint(SCENE / 255 * top).astype(np.uint16)) for top in (1000, 1030))
    assert distance(low, high) <= 1


def test_each_channel_has_its_own_range():
    cameras = list(CAMERAS.values())[:5]
    frames = [np.dstack([camera(frame) for camera in cameras]) for frame in FRAMES]
    assert distance(seen(frames, frames), np.array(FRAMES)[..., None]) <= 1


def test_frames_outside_the_range_are_reported():
    frames = [CAMERAS["12-bit"](frame) for frame in FRAMES]
    pixels = Pixels().fit(frames)
    others = [with_hot_pixel(frames[0]), frames[-1] * 2, SCENE / 255, SCENE]
    with pytest.warns(UserWarning, match=r"3 of 4 images fall outside .* \(3 to 4083\)"):
        pixels.transform(others)


def test_the_range_is_saved(tmp_path):
    frames = [CAMERAS["pedestal"](frame) for frame in FRAMES]
    encoder = BagOfWords(DenseSIFT(step=16), 4)
    rows = encoder.fit_transform(frames)
    save(encoder, tmp_path / "a.bovw")
    assert load(tmp_path / "a.bovw").intensity_.ranges == ((30000, 30510),)
    assert np.array_equal(load(tmp_path / "a.bovw").transform(frames), rows)
    assert np.array_equal(encoder.fit_transform(FRAMES), rows)


def test_format_1_models_see_12_bit_frames_as_they_were_trained():
    for frame in FRAMES[2:]:
        deep = CAMERAS["12-bit"](frame)
        assert np.array_equal(read_image(Mapped(deep, FORMAT_1)), deep >> 4)
    assert distance(read_image(Mapped(CAMERAS["pedestal"](SCENE), FORMAT_1)), SCENE) == 0


def test_format_1_models_still_drop_a_fourth_band(tmp_path):
    samples = np.dstack([SCENE, SCENE.T, ~SCENE, SCENE[::-1]])
    tifffile.imwrite(tmp_path / "a.tif", samples, extrasamples=["unspecified"])
    assert np.array_equal(read_image(Mapped(tmp_path / "a.tif", FORMAT_1)), samples[..., :3])


def test_gaps_make_no_edges():
    slope = np.add.outer(np.arange(64.0), np.arange(64.0)) + 60
    holed = slope.copy()
    holed[20:40, 20:40] = holed[:8] = holed[50, 50] = np.nan
    pixels = read_image(holed).astype(int)
    assert np.array_equal(pixels[~np.isnan(holed)], slope[~np.isnan(holed)])
    assert (
        max(np.abs(np.diff(pixels, axis=axis)).max() for axis in (0, 1)) <= 5
    )  # a constant gives 20 or more
    masked = np.ma.masked_equal(np.nan_to_num(holed, nan=-9999), -9999)
    assert np.array_equal(read_image(masked), pixels)


@pytest.mark.parametrize("kind", [2, 5, 6])
def test_a_stated_maxval_is_believed(tmp_path, kind):
    values = np.array([0, 100, 200], ">u2")
    body = b"0 100 200" if kind == 2 else values.tobytes()
    (tmp_path / "a.pgm").write_bytes(
        b"P%d # dim\n%d 1 1000\n" % (kind, 1 if kind == 6 else 3) + body
    )
    assert read_image(tmp_path / "a.pgm").ravel().tolist() == [0, 26, 51]


def test_a_faint_deep_alpha_is_faint(tmp_path):
    cv2.imwrite(tmp_path / "a.png", np.uint16([[[0, 0, 0, 257], [0, 0, 0, 0]]]))
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == [254, 255]


def test_an_alpha_of_zero_everywhere_hides_nothing():
    rgba = np.dstack([SCENE, SCENE.T, ~SCENE, 0 * SCENE])
    for image in (rgba, Image.fromarray(rgba)):
        assert np.array_equal(read_image(image), rgba[..., :3])


def test_data_that_is_marked_as_alpha_is_never_hidden_in_silence():
    image = Image.fromarray(np.dstack([SCENE, SCENE.T, ~SCENE, SCENE[::-1]]))
    with pytest.warns(UserWarning, match="looks like data.*--channels 0,1,2,3"):
        read_image(image)
    assert np.array_equal(seen([image], [image], channels=[0, 1, 2, 3])[0], image)


def test_the_data_set_decides_what_a_fourth_band_is():
    lit, dark = (np.dstack([SCENE] * 3 + [last]) for last in (SCENE.T, 0 * SCENE))
    assert np.array_equal(seen([lit, dark], [dark])[0], dark)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 6, 13, 32])
def test_channels_are_kept_and_picked(count):
    image = RNG.integers(0, 256, (40, 48, count), dtype=np.uint8)
    assert np.array_equal(read_image(image), image.squeeze())
    assert np.array_equal(seen([image], [image], channels=[count - 1])[0], image[..., -1])
    means = image.reshape(10, 4, 12, 4, count).mean(axis=(1, 3))
    assert distance(Pixels((12, 10)).fit_transform([image]).reshape(10, 12, -1), means) <= 0.51


@pytest.mark.parametrize(("trained", "given"), [(6, 5), (6, 3), (6, 1), (3, 6), (3, 4), (1, 3)])
def test_a_wrong_number_of_channels(trained, given):
    first, second = (RNG.integers(4096, size=(40, 40, count)) for count in (trained, given))
    with pytest.raises(BovwError, match=f"it has {given} channels?, but .* have {trained} chan"):
        Pixels().fit([first]).transform([second])


@pytest.mark.parametrize("channels", [[], [-1], "red", [1.5], [6]])
def test_channels_that_do_not_exist(channels):
    with pytest.raises(BovwError, match="channel"):
        Pixels(channels=channels).fit_transform([np.zeros((40, 40, 6))])
