import io
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from bovw import UnreadableImageError, read_image
from bovw.images import check_files, content_hash, load_picture

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8)
SMOOTH = cv2.resize(NOISE[:3, :4], (64, 48), interpolation=cv2.INTER_LINEAR)
KINDS = ["jpg", "png", "tif", "webp", "avif", "heic", "bmp", "gif", "ppm", "jp2", "tga"]


def write(path, pixels, **options):
    image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    if path.suffix == ".heic":
        pillow_heif.from_pillow(image).save(path, quality=90, **options)
    else:
        image.save(path, **options)
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def assert_reads_as(path, expected):
    """By path, as a Pillow image that is only opened, and as one that is loaded."""
    np.testing.assert_array_equal(read_image(path), expected, strict=True)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read_image(image), expected, strict=True)
        image.load()
        np.testing.assert_array_equal(read_image(image), expected, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_gives_the_picture_in_every_form(tmp_path, kind):
    path = write(tmp_path / f"a.{kind}", SMOOTH)
    pixels = read_image(path)
    assert distance(pixels, SMOOTH) < 6
    assert pixels.flags.writeable
    if kind != "heic":
        assert_reads_as(path, np.asarray(Image.open(path).convert("RGB")))
    assert np.array_equal(load_picture(path, 25).pixels, load_picture(pixels, 25).pixels)
    if kind != "tga":
        for name in ("no suffix", "WRONG.PNG", "猫.cr3" if kind != "tif" else "猫.jpg"):
            path = path.rename(tmp_path / name)
            assert np.array_equal(read_image(path), pixels)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(tmp_path):
    path = write(tmp_path / os.fsdecode(b"caf\xe9.png"), NOISE)
    assert np.array_equal(read_image(path), NOISE)
    assert np.array_equal(read_image(os.fsencode(path)), NOISE)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {"progressive": True}), ("RGB", {"subsampling": 1}), ("CMYK", {}), ("L", {})],
)
def test_kinds_of_jpeg(tmp_path, mode, options):
    path = write(tmp_path / "a.jpg", Image.fromarray(NOISE).convert(mode), **options)
    assert_reads_as(path, np.asarray(Image.open(path).convert("L" if mode == "L" else "RGB")))


def test_harmless_oddities_in_a_jpeg(tmp_path):
    path = write(tmp_path / "a.jpg", NOISE)
    data, expected = path.read_bytes(), read_image(path)
    broken_exif = data[:2] + b"\xff\xe1\x00\x0cExif\0\0junk" + data[2:]
    for odd in (data + b"a video", data[:-2] + b"some more padding\xff\xd9", broken_exif):
        path.write_bytes(odd)
        assert np.array_equal(read_image(path), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "lzw.tif", "webp", "avif", "heic"])
def test_orientation(tmp_path, kind, orientation):
    oracle = Image.fromarray(SMOOTH)
    oracle.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(oracle))
    options = {"compression": "tiff_lzw"} if kind == "lzw.tif" else {}
    path = write(tmp_path / f"a.{kind}", SMOOTH, exif=exif(orientation), **options)
    assert distance(read_image(path), upright) < 6
    assert load_picture(path, 16).size == upright.shape[1::-1]
    if kind != "heic":
        assert_reads_as(path, read_image(path))


@pytest.mark.parametrize("kind", ["png", "tif", "pnm"])
@pytest.mark.parametrize("picture", [NOISE, NOISE[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize(
    ("dimmed", "gain"), [(1, 4), (1, 16), (1, 64), (1, 257), (20, 256), (20, 257)]
)
def test_deep_files(tmp_path, kind, picture, dimmed, gain):
    picture = picture // dimmed
    deep = picture.astype(np.uint16) * gain
    path = tmp_path / f"a.{kind}"
    cv2.imwrite(str(path), deep[..., ::-1] if deep.ndim == 3 else deep)
    assert np.array_equal(read_image(path), picture)
    with Image.open(path) as image:
        assert np.array_equal(read_image(image), picture)
    assert np.array_equal(read_image(deep), picture)


def test_an_edit_to_a_deep_pillow_image_is_kept(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), NOISE.astype(np.uint16) * 16)
    image = Image.open(tmp_path / "a.png")
    image.paste((9, 9, 9), (0, 0, 64, 48))
    assert (read_image(image) == 9).all()


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("dtype", ["u2", ">u2", "i2", "u4", "f2", "f4", "f8"])
def test_tiff_sample_types_and_layouts(tmp_path, dtype, planes):
    samples = (NOISE / 255 if "f" in dtype else NOISE * 16.0).astype(dtype)
    stored = np.moveaxis(samples, 2, 0) if planes == "separate" else samples
    options = {"photometric": "rgb", "planarconfig": planes, "extratags": [(274, "H", 1, 6)]}
    tifffile.imwrite(tmp_path / "a.tif", stored, compression="zlib", **options)
    assert np.array_equal(read_image(tmp_path / "a.tif"), np.rot90(NOISE, -1))


def test_tiff_where_white_is_zero(tmp_path):
    grey = NOISE[..., 0]
    tifffile.imwrite(tmp_path / "a.tif", grey.astype(np.uint16) * 257, photometric="miniswhite")
    assert_reads_as(tmp_path / "a.tif", 255 - grey)


def test_bmp_with_unusual_masks(tmp_path):
    red, green, blue = np.moveaxis(NOISE[::-1].astype("<u4"), 2, 0)
    header = struct.pack("<2s8xIIiiHHI20x", b"BM", 66, 40, 64, 48, 1, 32, 3)
    masks = struct.pack("<3I", 0xFF000000, 0xFF0, 0xFF0000)
    (tmp_path / "a.bmp").write_bytes(
        header + masks + (red << 24 | green << 4 | blue << 16).tobytes()
    )
    assert np.array_equal(read_image(tmp_path / "a.bmp"), NOISE)


@pytest.mark.filterwarnings("ignore:.*looks like data")
@pytest.mark.parametrize("kind", ["png", "tif", "webp"])
def test_transparency_lies_on_white(tmp_path, kind):
    rgba = Image.fromarray(np.dstack([NOISE, NOISE[::-1, :, 0]]))
    expected = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
    assert_reads_as(write(tmp_path / f"a.{kind}", rgba, lossless=True), np.asarray(expected))


@pytest.mark.parametrize(("kind", "mode"), [("png", "P"), ("gif", "P"), ("png", "L")])
def test_a_transparent_colour(tmp_path, kind, mode):
    image = Image.fromarray(np.array([[0, 100]], np.uint8)).convert(mode)
    pixels = read_image(write(tmp_path / f"a.{kind}", image, transparency=0))
    assert np.atleast_3d(pixels)[0, :, 0].tolist() == [255, 100]


@pytest.mark.parametrize("kind", ["gif", "png", "webp", "mpo"])
def test_animations_and_phone_jpegs_give_the_main_frame(tmp_path, kind):
    others = [Image.fromarray(~SMOOTH)]
    path = write(tmp_path / f"a.{kind}", SMOOTH, save_all=True, append_images=others)
    assert distance(read_image(path), SMOOTH) < 6
    with Image.open(path) as image:
        image.seek(1)
        assert distance(read_image(image), ~SMOOTH) < 6


def write_pages(path, *pages):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, options in pages:
            tiff.write(pixels, metadata=None, **options)
    return path


def test_tiff_previews_are_passed_over_and_stacks_refused(tmp_path):
    path, full, small = tmp_path / "a.tif", (NOISE, {}), (NOISE[::2, ::2], {})
    marked = (NOISE[:40, :60], {"subfiletype": 1})
    for pages in ([full, small], [marked, full], [full, marked]):
        assert np.array_equal(read_image(write_pages(path, *pages)), NOISE)
    for pages in ([full, full], [full, small, small]):
        with pytest.raises(UnreadableImageError, match=r"a\.tif: this TIFF is a stack"):
            read_image(write_pages(path, *pages))


def test_raw_is_never_read_as_its_thumbnail(tmp_path):
    thumbnail = (NOISE, {"subfiletype": 1, "subifds": 1})
    paths = [
        write_pages(tmp_path / "a.NEF", (NOISE, {})),
        write_pages(tmp_path / "nef.tif", thumbnail, (NOISE[..., 0], {})),
        write_pages(tmp_path / "dng.jpg", (NOISE, {"extratags": [(50706, "B", 4, (1, 4, 0, 0))]})),
    ]
    for path in paths:
        with pytest.raises(UnreadableImageError, match="camera RAW"):
            read_image(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, "cmyk.jpg", "lzw.tif"])
def test_truncated_files_are_errors(tmp_path, monkeypatch, kind, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    image = Image.fromarray(NOISE).convert("CMYK" if "cmyk" in kind else "RGB")
    options = {"compression": "tiff_lzw"} if "lzw" in kind else {}
    path = write(tmp_path / f"cut.{kind}", image, **options)
    data = path.read_bytes()
    for share in (0, 0.002, 0.1, 0.5, 0.9):
        path.write_bytes(data[: int(len(data) * share)])
        with pytest.raises(UnreadableImageError, match=f"cut.{kind}: "):
            read_image(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES is lenient


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_cut_jpeg_with_an_end_marker_is_not_filled_with_grey(tmp_path, mode):
    path = write(tmp_path / "a.jpg", Image.fromarray(NOISE).convert(mode))
    path.write_bytes(path.read_bytes()[:1500] + b"\xff\xd9")
    with pytest.raises(UnreadableImageError, match="ends before the image does"):
        read_image(path)


def test_what_is_no_image(tmp_path):
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    (tmp_path / "scan").write_bytes(bytes(128) + b"DICM")
    cases = {"page.jpg": "not an image", "scan": "DICOM", "gone.png": "no such file"}
    for name, message in cases.items():
        with pytest.raises(UnreadableImageError, match=f"{name}: .*{message}"):
            read_image(tmp_path / name)
    with pytest.raises(UnreadableImageError, match="None: this is no image"):
        read_image(None)


def test_pillow_images_that_are_shared_or_closed(tmp_path):
    path = write(tmp_path / "a.png", NOISE)
    webp = write(tmp_path / "a.webp", NOISE, lossless=True)
    with Image.open(path) as closed:
        pass
    with pytest.raises(UnreadableImageError, match="its file was closed"):
        read_image(closed)
    images = [Image.open(io.BytesIO(path.read_bytes())), Image.open(webp)]
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(p, NOISE) for p in pool.map(read_image, images * 10))


@pytest.mark.parametrize(
    ("shape", "shrunk"), [((1, 1), (1, 1)), ((1, 900), (1, 32)), ((900, 2), (32, 1))]
)
def test_tiny_and_thin_images(tmp_path, shape, shrunk):
    picture = load_picture(write(tmp_path / "a.jpg", np.full(shape, 128, np.uint8)), 32)
    assert picture.size == shape[::-1]
    assert np.array_equal(picture.pixels, np.full(shrunk, 128))


def test_shrinking_averages_areas():
    means = NOISE.reshape(12, 4, 16, 4, 3).mean(axis=(1, 3))
    assert np.abs(load_picture(NOISE, 16).pixels - means).max() <= 0.5


@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 5), ("RGB", 6), ("RGB", 7), ("CMYK", 8)])
def test_a_large_jpeg_is_close_to_its_array(tmp_path, mode, orientation):
    large = Image.fromarray(cv2.resize(NOISE, (2403, 1805))).convert(mode)
    path = write(tmp_path / "a.jpg", large, exif=exif(orientation), quality=90)
    loaded = Image.open(path)
    loaded.load()
    from_file, from_array = load_picture(path, 256), load_picture(read_image(path), 256)
    assert from_file.size == from_array.size == (1805, 2403)
    assert distance(from_file.pixels, from_array.pixels) < 3
    assert np.array_equal(load_picture(loaded, 256).pixels, from_array.pixels)


@pytest.mark.parametrize(("kind", "mode"), [("png", "P"), ("png", "1"), ("bmp", "RGB")])
def test_a_large_lossless_file_equals_its_array(tmp_path, kind, mode):
    large = Image.fromarray(NOISE).convert(mode).resize((2403, 1805), Image.Resampling.NEAREST)
    path = write(tmp_path / f"a.{kind}", large)
    pixels = np.asarray(large.convert("L" if mode == "1" else "RGB"))
    assert np.array_equal(read_image(path), pixels)
    assert np.array_equal(load_picture(path, 99).pixels, load_picture(pixels, 99).pixels)


def test_the_callers_array_is_safe():
    assert not np.shares_memory(read_image(NOISE), NOISE)


def test_rare_decoders_are_not_imported_for_a_jpeg(tmp_path):
    code = "import sys, bovw; bovw.read_image(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, write(tmp_path / "a.jpg", NOISE)]
    modules = subprocess.check_output(command, text=True).split()
    assert not {"pillow_heif", "tifffile", "chardet", "scipy"}.intersection(modules)


def test_a_pillow_image_is_not_read_again_by_name(tmp_path):
    path = write(tmp_path / "a.png", NOISE)
    with Image.open(path) as opened, Image.open(path) as loaded:
        loaded.load()
        if sys.platform != "win32":  # which cannot replace an open file
            write(tmp_path / "b.png", ~NOISE).replace(path)
        assert np.array_equal(read_image(opened), NOISE)
        assert np.array_equal(read_image(loaded), NOISE)


def test_a_pillow_image_that_was_turned_by_hand_is_not_turned_again(tmp_path):
    path = write(tmp_path / "a.jpg", NOISE, exif=exif(6))
    with Image.open(path) as image:
        assert np.array_equal(read_image(image.rotate(-90, expand=True)), read_image(path))


def test_heic_without_its_package(tmp_path, monkeypatch):
    path = write(tmp_path / "a.heic", SMOOTH)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableImageError, match="pip install pillow-heif"):
        read_image(path)


def test_a_git_lfs_pointer(tmp_path):
    (tmp_path / "a.jpg").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    with pytest.raises(UnreadableImageError, match="git lfs pull"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("read", [read_image, content_hash, lambda path: check_files([path])])
def test_a_named_pipe_is_refused_at_once(tmp_path, read):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(UnreadableImageError, match=r"a\.jpg: this is a pipe"):
        read(tmp_path / "a.jpg")


def test_a_limit_on_area_spares_a_strip():
    strip = np.zeros((256, 4096), np.uint8)
    assert load_picture(strip, max_pixels=2**16).pixels.shape == (64, 1024)
    assert load_picture(strip, 512, 2**16).pixels.shape == (32, 512)
