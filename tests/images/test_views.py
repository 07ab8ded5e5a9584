import pickle
import weakref

import cv2
import numpy as np
import pytest
from PIL import Image

from bovw import read_image
from bovw.images import Recipe, load_picture
from bovw.images.operation_parsing import as_operations
from bovw.images.operations import ZoomIn
from bovw.images.picture import Rendering
from bovw.images.views import TenCrop, fixed_views, training_views, voting_chains

NOISE = np.random.default_rng(0).integers(256, size=(12, 16), dtype=np.uint8)
DIHEDRAL = [np.rot90(pixels, k) for pixels in (NOISE, NOISE.T) for k in range(4)]


class Counted(Recipe):
    def __init__(self):
        self.made = []

    def render(self, request):
        pixels = NOISE.copy()
        self.made.append(weakref.ref(pixels))
        return Rendering(pixels, (16, 12))


def plan(images, operations, n_views=3, seed=0):
    return training_views(images, as_operations(operations), n_views, seed)


def contents(images):
    return [read_image(image).tobytes() for image in images]


def test_symmetries_are_never_repeated():
    assert contents(plan([NOISE], "flip")) == contents([NOISE, NOISE[:, ::-1]])
    assert sorted(contents(plan([NOISE], "flip,vflip,turn", 20))) == sorted(contents(DIHEDRAL))


def test_a_zoom_is_the_middle_enlarged_and_votes_as_it_trains():
    pixels = np.random.default_rng(0).integers(0, 256, (26, 39), np.uint8)
    zoomed = cv2.resize(pixels[3:23, 4:34], (39, 26), interpolation=cv2.INTER_CUBIC)
    trained = plan([pixels], "flip,zoom")
    voting = fixed_views([pixels], voting_chains("auto", as_operations("flip,zoom")))
    np.testing.assert_array_equal(read_image(voting[2]), zoomed)
    assert len(set(contents(trained))) == 4
    assert set(contents(trained)) == set(contents(voting))


@pytest.mark.parametrize(
    ("operations", "count"),
    [("flip,vflip,zoom,turn", 16), ([ZoomIn(1.3), ZoomIn(1.35)], 4), ([ZoomIn(1.02)], 2)],
)
def test_zooms_are_neither_repeated_nor_dropped(operations, count):
    assert len(voting_chains("auto", as_operations(operations))) == count


def test_few_views_still_use_every_symmetry_across_images():
    assert set(contents(plan([NOISE] * 40, "flip,turn", 1))) == set(contents(DIHEDRAL))


def test_views_depend_on_seed_and_position_but_not_on_names_or_order_of_work(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "any.png")
    expected = contents(plan([NOISE] * 2, "flip,rotate,jitter"))
    views = plan([tmp_path / "any.png"] * 2, "flip,rotate,jitter")
    assert len(set(expected)) == 7
    assert contents(views[::-1]) == expected[::-1]
    assert contents(pickle.loads(pickle.dumps(views))) == expected
    assert len(set(contents(plan([NOISE] * 2, "flip,rotate,jitter", seed=1)) + expected)) == 13


def test_an_image_is_decoded_once_and_then_let_go(monkeypatch):
    monkeypatch.setattr("bovw.images.views._RECENT_BYTES", 16 * NOISE.nbytes)
    images = [Counted() for _ in range(100)]
    views = plan(images, "flip,jitter")
    assert not any(image.made for image in images)
    contents(views)
    assert {len(image.made) for image in images} == {1}
    assert sum(image.made[0]() is not None for image in images) <= 16


def test_a_reader_that_changes_its_pixels_spoils_no_other_view():
    original, mirror = plan([NOISE.copy()], "flip")
    read_image(original)[:] = 0
    np.testing.assert_array_equal(read_image(mirror), NOISE[:, ::-1])


def test_a_large_image_is_read_only_as_large_as_the_crop_needs():
    seen = []
    spy = [lambda pixels: seen.append(pixels.shape) or pixels, "crop"]
    picture = load_picture(plan([np.zeros((1000, 2000), np.uint8)], spy)[1], 100)
    assert seen == [(65, 130)]
    assert (picture.pixels.shape, picture.size) == ((50, 100), (2000, 1000))


def test_ten_crops_are_the_corners_the_centre_and_their_mirrors():
    corners = [(2, 4), (0, 0), (0, 8), (4, 0), (4, 8)]
    windows = [NOISE[top : top + 8, left : left + 8] for top, left in corners]
    expected = contents([*windows, *map(np.fliplr, windows)])
    crops = contents(fixed_views([NOISE], TenCrop([12, 24], size=8).chains()))
    assert sorted(crops[:10]) == sorted(expected)
    assert len(set(crops)) == 20


@pytest.mark.parametrize(
    ("name", "operations", "count"),
    [
        ("auto", "crop", 1),
        ("auto", "flip,crop", 2),
        ("auto", "turn", 4),
        (None, "flip", 1),
        ("flips", "crop", 4),
        ("turns", "crop", 8),
        ("ten-crop", "flip", 20),
    ],
)
def test_named_test_views(name, operations, count):
    larger = np.tile(NOISE, (3, 3))
    views = contents(fixed_views([larger], voting_chains(name, as_operations(operations))))
    assert len(set(views)) == len(views) == count
