import io

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from bovw import UnreadableImageError, read_image

NOISE = np.random.default_rng(0).integers(0, 256, (32, 48, 3), dtype=np.uint8)
KINDS = {
    "baseline": ("RGB", {}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_blocks": 1}),
    "grey": ("L", {"optimize": True}),
    "cmyk": ("CMYK", {}),
}


@pytest.fixture(params=KINDS)
def data(request):
    mode, options = KINDS[request.param]
    Image.fromarray(NOISE).convert(mode).save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "a.jpg").write_bytes(data)
        return read_image(tmp_path / "a.jpg")

    return read


def test_only_the_end_marker_is_missing(read, data):
    for odd in (data[:-2], data[:-1], data[:-2] + bytes(50)):
        assert np.array_equal(read(odd), read(data))


def test_junk_between_segments(read, data):
    at = data.index(b"\xff\xdb")
    assert np.array_equal(read(data[:at] + b"junk" + data[at:]), read(data))


def test_a_cut_is_refused_wherever_it_falls(read, data):
    markers = [at for at in range(4, len(data) - 2) if data[at] == 0xFF and data[at + 1]]
    for length in [*range(4, len(data) - 3, 41), *markers, len(data) - 6]:
        with pytest.raises(UnreadableImageError, match="ends before the image does"):
            read(data[:length])


def test_a_hole_in_the_middle_is_refused(read, data):
    with pytest.raises(UnreadableImageError):
        read(data[:-400] + data[-100:])


def test_twelve_bits(read):
    dim = cv2.resize(NOISE[:2, :3, 0], (48, 32)) // 4
    data = imagecodecs.jpeg8_encode(dim * np.uint16(16), level=95, bitspersample=12)
    assert np.abs(read(data).astype(int) - dim).max() <= 1
