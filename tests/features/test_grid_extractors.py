import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw import BovwError, read_image
from bovw.features import SIFT, DensePatches, DenseSIFT


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def corners(shape, patch, step):
    """(top, left) of each patch, on a grid that is centred in the image."""
    ys, xs = (np.arange(0, n - patch + 1, step) + (n - patch) % step // 2 for n in shape[:2])
    return [(y, x) for y in ys for x in xs]


def plain_sift(grey, patch, step, root=True, damping=2.0):
    cell = patch // 4
    framed = np.pad(grey.astype(float), cell + 1, "edge")
    gx, gy = framed[1:-1, 2:] - framed[1:-1, :-2], framed[2:, 1:-1] - framed[:-2, 1:-1]
    turn = np.arctan2(-gy, gx)[..., None] - np.arange(8) * np.pi / 4
    apart = np.abs((turn + np.pi) % (2 * np.pi) - np.pi)
    bins = np.hypot(gx, gy)[..., None] * np.sin(np.maximum(np.pi / 4 - apart, 0)) * np.sqrt(2)

    def weights(start, length):
        centres = start + cell * (np.arange(4)[:, None] + 1.5)
        tent = np.maximum(1 - np.abs(np.arange(length) + 0.5 - centres) / cell, 0) / cell
        return tent * np.exp(-((np.arange(4)[:, None] - 1.5) ** 2) / 8)

    rows = []
    for top, left in corners(grey.shape, patch, step):
        across = weights(left, bins.shape[1]) @ bins
        row = np.tensordot(weights(top, len(bins)), across, 1).ravel()
        contrast = np.linalg.norm(row)
        row = np.minimum(row, 0.2 * contrast) ** (0.5 if root else 1)
        rows.append(row / np.linalg.norm(row) * contrast / (contrast + damping))
    return np.array(rows)


def plain_patches(pixels, patch, step, damping=3.0, color=1.0, brightness=0.5):
    rgb = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
    planes, half = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb).astype(float), patch // 2
    rows = []
    for top, left in corners(pixels.shape, patch, step):
        grey, *chroma = planes[top : top + patch, left : left + patch].transpose(2, 0, 1)
        chroma = np.reshape(chroma, (2, half, 2, half, 2)).mean(axis=(2, 4)).reshape(2, -1) - 128
        gain, tints = 1 / (patch * np.sqrt(grey.var() + damping**2)), chroma.mean(axis=1)
        parts = [
            (grey - grey.mean()).ravel() * gain,
            (chroma - tints[:, None]).ravel() * 4 * color * gain,
            tints * color / 32,
            [brightness * (grey.mean() / 128 - 1)],
        ]
        rows.append(np.concatenate(parts))
    return np.array(rows)


@pytest.mark.parametrize(
    ("patch", "step"), [(16, 4), (16, 6), (12, 8), (12, 3), (20, 7), (4, 5), (8, 11), (28, 1)]
)
@pytest.mark.parametrize(("root", "damping"), [(True, 2.0), (False, 0.0), (False, 40.0)])
def test_dense_sift_matches_numpy(patch, step, root, damping):
    grey = noise(33, 42)
    found = DenseSIFT(patch, step, [1], root=root, damping=damping).describe(grey)
    expected = plain_sift(grey, patch, step, root, damping)
    np.testing.assert_allclose(found.descriptors, expected, atol=2e-4)
    centres = np.array(corners(grey.shape, patch, step))[:, ::-1] + patch / 2
    np.testing.assert_array_equal(found.positions, centres)
    assert set(found.sizes) == {patch}


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 6), st.integers(2, 30))
def test_any_shape_and_grid_matches_numpy(height, width, cell, step):
    patch = 4 * cell
    grey = noise(patch + height - 1, patch + width - 1)
    found = DenseSIFT(patch, step, [1]).describe(grey).descriptors
    np.testing.assert_allclose(found, plain_sift(grey, patch, step), atol=2e-4)
    patch, rgb = 2 * cell + 2, noise(*grey.shape, 3)
    found = DensePatches(patch, step, [1]).describe(rgb).descriptors
    np.testing.assert_allclose(found, plain_patches(rgb, patch, step), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 50), (50, 2), (5, 7)])
def test_a_thin_image_is_stretched_to_hold_a_patch(shape):
    grey = noise(*shape)
    size = np.maximum(shape[::-1], 16).tolist()
    stretched = cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC)
    found = DenseSIFT(scales=[1]).describe(grey)
    np.testing.assert_allclose(found.descriptors, plain_sift(stretched, 16, 4), atol=2e-4)
    assert ((found.positions > 0) & (found.positions < shape[::-1])).all()


@pytest.mark.parametrize("damping", [0, 2])
def test_one_pixel_gives_one_zero_descriptor_a_scale(damping):
    found = DenseSIFT(damping=damping).describe(np.uint8([[90]]))
    np.testing.assert_array_equal(found.descriptors, np.zeros((2, 128)))
    assert found.positions.tolist() == [[0.5, 0.5]] * 2


def test_each_scale_describes_a_shrunken_copy():
    grey = noise(48, 64)
    found = DenseSIFT(step=8, scales=[1, 0.5]).describe(grey)
    coarse = found[found.sizes == 32]
    small = cv2.resize(grey, (32, 24), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(coarse.descriptors, plain_sift(small, 16, 8), atol=2e-4)
    assert coarse.positions.tolist() == [[x, y] for y in (16, 32) for x in (16, 32, 48)]


def test_dense_sift_agrees_with_opencv():
    grey = cv2.resize(noise(8, 8), (96, 96), interpolation=cv2.INTER_CUBIC)
    ours = DenseSIFT(16, 8, [1], root=False, damping=0).describe(grey)
    points = [cv2.KeyPoint(x - 0.5, y - 0.5, 16 / 6, 0) for x, y in ours.positions.tolist()]
    theirs = cv2.SIFT.create(sigma=0.5).compute(grey, points)[1]
    cosines = np.vecdot(ours.descriptors, theirs) / np.linalg.norm(theirs, axis=1)
    assert np.median(cosines) > 0.98


@pytest.mark.parametrize("shape", [(23, 30), (23, 30, 3)])
@pytest.mark.parametrize(("patch", "step"), [(4, 1), (6, 4), (10, 13), (18, 2)])
def test_patches_match_numpy(shape, patch, step):
    weights = {"damping": 20.0, "color": 0.7, "brightness": 0.2}
    found = DensePatches(patch, step, [1], **weights).describe(noise(*shape)).descriptors
    expected = plain_patches(noise(*shape), patch, step, **weights)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_colour_is_the_mean_chroma_of_each_quarter():
    rgb = noise(30, 37, 3)
    found = DenseSIFT(12, 5, [1], color=0.3).describe(rgb).descriptors
    chroma = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[..., 1:] / 128 - 1
    patches = np.array([chroma[y : y + 12, x : x + 12] for y, x in corners(rgb.shape, 12, 5)])
    quarters = patches.reshape(-1, 2, 6, 2, 6, 2).mean(axis=(2, 4)).reshape(-1, 8)
    np.testing.assert_allclose(found[:, 128:], 0.3 * quarters, atol=1e-6)
    np.testing.assert_array_equal(found[:, :128], DenseSIFT(12, 5, [1]).describe(rgb).descriptors)


@pytest.mark.parametrize("kind", [DenseSIFT, DensePatches, SIFT])
@pytest.mark.parametrize("sizes", [{}, {"min_size": 150}, {"max_side": 90}])
def test_grey_saved_as_rgb_gives_the_same_descriptors(kind, sizes, demo_train):
    grey, extractor = read_image(demo_train[0][0])[..., 1], kind(color=1.0, **sizes)
    ours, theirs = extractor.transform([grey, np.dstack([grey] * 3)])
    assert len(ours)
    np.testing.assert_array_equal(ours.descriptors, theirs.descriptors)


@pytest.mark.parametrize("kind", [DenseSIFT, DensePatches])
def test_layout_and_integer_type_change_nothing(kind):
    rgb = noise(40, 300, 3)
    expected = kind(16, 3, color=1.0).describe(rgb).descriptors
    extractor = kind(np.uint8(16), np.int8(3), color=1.0)
    for form in (np.asfortranarray(rgb), rgb[::-1].copy()[::-1], rgb.repeat(2, 1)[:, ::2]):
        np.testing.assert_array_equal(extractor.describe(form).descriptors, expected)
        np.testing.assert_array_equal(extractor.extract(form).descriptors, expected)


@pytest.mark.parametrize("kind", [DenseSIFT, DensePatches])
@pytest.mark.parametrize(
    ("name", "value"), [("patch_size", 2), ("patch_size", 7), ("step", 0), ("step", -4)]
)
def test_a_bad_grid_never_reaches_a_kernel(kind, name, value):
    with pytest.raises(BovwError, match=name):
        kind(**{name: value}).extract(noise(30, 30))


@pytest.mark.parametrize(
    ("name", "value"),
    [("scales", 1), ("scales", []), ("scales", [0]), ("damping", -1), ("root", "no")],
)
def test_mistakes_are_named(name, value):
    with pytest.raises(BovwError, match=name):
        DenseSIFT(**{name: value}).transform([noise(30, 30)])


@pytest.mark.parametrize("kind", [DenseSIFT, DensePatches])
@pytest.mark.parametrize("name", ["step", "patch_size", "min_size"])
@pytest.mark.parametrize("value", [100_000, 10**30])
def test_absurd_sizes_are_refused(kind, name, value):
    with pytest.raises(BovwError, match=name):
        kind(**{name: value}).transform([np.eye(32)])


def test_the_working_size_may_be_an_area():
    extractor = DenseSIFT(16, 16, [1], min_size=128, max_side=None, max_pixels=2**16)
    assert len(extractor.describe(np.zeros((256, 4096), np.uint8))) == 4 * 64
    assert len(extractor.describe(np.zeros((32, 32), np.uint8))) == 8 * 8


@pytest.mark.parametrize("extractor", [DenseSIFT(damping=25), DensePatches(damping=25)])
def test_a_relative_damping_is_the_plain_one_scaled_by_the_mean_level(extractor):
    image = np.random.default_rng(0).integers(40, 81, (32, 32), dtype=np.uint8)
    settings = extractor.get_params() | {"scales": [1]}
    relative = type(extractor)(**settings | {"relative": True})
    plain = type(extractor)(**settings | {"damping": 25 * (image.mean() + 8) / 136})
    found, expected = (one.describe(image).descriptors for one in (relative, plain))
    np.testing.assert_allclose(found, expected, atol=1e-6)
