"""Every encoding is checked against the array that was written."""

import io
import logging
import tracemalloc
from itertools import product

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from bovw import UnreadableImageError, read_image
from bovw.images import load_picture
from bovw.images.decoding import open_image

BANDS = np.random.default_rng(0).integers(0, 256, (35, 40, 6), dtype=np.uint8)
RGB, GREY = BANDS[..., :3], BANDS[..., 0]
SMOOTH = cv2.resize(RGB[:3, :4], (64, 48))
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
COMPRESSIONS = [None, "lzw", "zlib", "zstd", "packbits", "lzma"]


@pytest.fixture
def write(tmp_path):
    def write(samples, **options):
        tifffile.imwrite(tmp_path / "a.tif", samples, **options)
        return tmp_path / "a.tif"

    return write


def stored(path):
    with open_image(path) as opened:
        return opened.decode().samples


@pytest.mark.parametrize("dtype", TYPES)
def test_type_layout_compression_and_byte_order(write, dtype):
    values = np.random.default_rng(1).random(BANDS.shape) - 0.5 * (dtype[0] != "u")
    values = (values * (1000 if dtype[0] == "f" else np.iinfo(dtype).max)).astype(dtype)
    layouts = [(1, None), (3, "contig"), (3, "separate"), (6, "contig"), (6, "separate")]
    cases = enumerate(product(layouts, COMPRESSIONS, "<>"))
    for number, ((count, planes), compression, order) in cases:
        samples = values[..., :count]
        can_predict = compression in ("lzw", "zlib", "zstd") and dtype[1] != "8"
        path = write(
            np.moveaxis(samples, 2, 0) if planes == "separate" else samples.squeeze(),
            photometric="rgb" if count == 3 else "minisblack",
            planarconfig=planes,
            compression=compression,
            compressionargs={"level": 0} if compression == "lzma" else None,
            predictor=can_predict and number % 5 < 2,
            byteorder=order,
            bigtiff=number % 7 == 0,
            **({"rowsperstrip": 16} if number % 3 else {"tile": (32, 32)}),
        )
        assert np.array_equal(stored(path), samples), (count, planes, compression, order)


@pytest.mark.parametrize("compression", ["png", "webp", "jpeg2000", "jpegxl", "lerc", "jpeg"])
def test_image_codecs_inside_a_tiff(write, compression):
    pixels = read_image(write(SMOOTH, compression=compression))
    assert np.abs(pixels.astype(int) - SMOOTH).mean() < 3


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *product(["1"], ["raw", "group3", "group4", "tiff_ccitt"]),
        *product(["P", "CMYK", "LAB", "YCbCr", "LA"], ["raw", "tiff_lzw"]),
        *product(["L", "RGB", "YCbCr", "CMYK"], ["jpeg"]),
    ],
)
def test_colour_spaces_and_fax_codes(tmp_path, mode, compression):
    image = Image.fromarray(SMOOTH).convert(mode)
    image.save(tmp_path / "a.tif", compression=compression)
    expected = np.asarray(image.convert("L" if mode in ("1", "L", "LA") else "RGB"))
    error = np.abs(read_image(tmp_path / "a.tif").astype(int) - expected).mean()
    assert error <= (4 if compression == "jpeg" else 1 if mode == "YCbCr" else 0)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (np.moveaxis(BANDS, 2, 0), {"imagej": True, "metadata": {"axes": "CYX"}}),
        (np.moveaxis(BANDS, 2, 0), {"ome": True, "metadata": {"axes": "CYX"}}),
        (np.moveaxis(BANDS, 2, 0)[None, None], {"ome": True, "metadata": {"axes": "TZCYX"}}),
        (np.moveaxis(BANDS, 2, 0), {"metadata": {"axes": "CYX"}, "compression": "lzw"}),
        (BANDS, {}),
    ],
)
def test_pages_that_are_channels(write, samples, options):
    assert np.array_equal(read_image(write(samples, **options)), BANDS)


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
@pytest.mark.parametrize(("axes", "name"), [("ZCYX", "depth .Z. of 2"), ("TCYX", "time series")])
def test_stacks_are_refused_by_name(write, flavour, axes, name):
    path = write(np.zeros((2, 5, 8, 8), np.uint8), metadata={"axes": axes}, **{flavour: True})
    with pytest.raises(UnreadableImageError, match=name):
        read_image(path)


def test_a_stated_bit_depth_is_believed(write):
    dim = np.uint16([[0, 273, 819, 0]])
    assert read_image(write(dim, bitspersample=12)).tolist() == [[0, 17, 51, 0]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("extra", [None, ["unspecified"]])
def test_infrared_is_a_band(write, dtype, extra):
    path = write(BANDS[..., :4].astype(dtype), photometric="rgb", extrasamples=extra)
    assert np.array_equal(read_image(path), BANDS[..., :4])


@pytest.mark.parametrize("gain", [1, 257])
@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha"])
def test_a_cut_out_lies_on_white(write, gain, kind):
    alpha = np.where(GREY > 100, 255, 0).astype(np.uint8)
    samples = np.dstack([RGB * (alpha[..., None] > 0), alpha]).astype(f"u{1 + (gain > 1)}") * gain
    expected = np.where(alpha[..., None], RGB, 255)
    assert np.array_equal(read_image(write(samples, extrasamples=[kind])), expected)


@pytest.mark.parametrize(
    ("dtype", "marker"), [("i2", -32768), ("u2", 0), ("f4", -3.4028234663852886e38), ("f4", np.nan)]
)
def test_no_data_has_no_say_in_the_range(write, dtype, marker):
    samples = (GREY * 4.0 + 5000).astype(dtype)
    samples[:10] = marker
    pixels = read_image(write(samples, extratags=[(42113, "s", 0, str(marker))]))
    assert np.abs(pixels[10:].astype(int) - GREY[10:]).max() <= 1


def test_a_mask_page_marks_gaps(tmp_path):
    valid = GREY > 50
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(valid * np.uint8(90), metadata=None)
        tiff.write(valid, metadata=None, subfiletype=4, photometric="mask")
    assert (read_image(tmp_path / "a.tif") == 90).all()


def test_the_size_limit_counts_channels(write):
    path = write(BANDS, photometric="minisblack", planarconfig="contig", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(12000)
    with pytest.raises(UnreadableImageError, match="12000×12000 pixels in 6 channels is over"):
        read_image(path)


def test_a_deep_image_takes_four_bytes_a_value(write):
    path = write(np.tile(GREY * np.uint16(16) + 3, (100, 100)))
    tracemalloc.start()
    load_picture(path, 320)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 3500 * 4000


def test_remarks_on_odd_files_stay_off_the_terminal(write, monkeypatch, capfd, caplog):
    path = write(GREY, extratags=[(42113, "s", 0, "none")])
    read_image(path)
    assert caplog.records  # tifffile does complain
    monkeypatch.setattr(logging.root, "handlers", [])
    assert np.array_equal(read_image(path), GREY)
    assert capfd.readouterr().err == ""


def test_dicom_with_a_tiff_header_is_called_dicom(tmp_path):
    tifffile.imwrite(buffer := io.BytesIO(), GREY)
    (tmp_path / "scan.tif").write_bytes(buffer.getvalue()[:128] + b"DICM")
    with pytest.raises(UnreadableImageError, match="DICOM"):
        read_image(tmp_path / "scan.tif")
