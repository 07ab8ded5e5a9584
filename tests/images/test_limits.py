import io
import struct
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from bovw import UnreadableImageError, read_image
from bovw.images.limits import within_memory_budget

# Allows 150 MB on top of the imports, where the decoded photo alone would take 200.
CAPPED = """
import resource, sys
import cv2
from bovw.images import load_picture
cv2.setNumThreads(0)
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 150 * 10**6
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        pixels, size = load_picture(path, 640)
        print(size, pixels.shape, pixels.min(), pixels.max())
    except ValueError as error:
        print(error)
"""


def claiming(kind, width, height):
    """A small file whose header claims another size."""
    saved = io.BytesIO()
    Image.new("L", (8, 8), 128).save(saved, kind)
    data = bytearray(saved.getvalue())
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif kind == "PNG":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif kind == "TIFF":
        struct.pack_into("<I", data, 18, width)
        struct.pack_into("<I", data, 30, height)
    else:
        offset, layout = {"BMP": (18, "<II"), "GIF": (6, "<HH")}[kind]
        struct.pack_into(layout, data, offset, width, height)
    return bytes(data)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_under_a_memory_cap(tmp_path):
    # With the standard tables, each block of a mid-grey JPEG is the six bits 001010.
    header = claiming("JPEG", 16320, 12240)
    header = header[: header.index(b"\xff\xda") + 10]
    blocks = b"\x28\xa2\x8a" * (16320 * 12240 // 64 // 4)
    files = {"phone": header + blocks + b"\xff\xd9"}
    files |= {kind: claiming(kind, 20000, 13000) for kind in ("JPEG", "PNG", "TIFF", "BMP", "GIF")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    command = [sys.executable, "-W", "error", "-c", CAPPED, *(tmp_path / name for name in files)]
    phone, *refused = subprocess.check_output(command, text=True).splitlines()
    assert phone == "(16320, 12240) (480, 640) 128 128"
    assert len(refused) == 5
    assert all("20000×13000 pixels is over the limit of 250" in line for line in refused)


def test_an_opened_pillow_image_meets_the_same_limit(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    with pytest.raises(UnreadableImageError, match="over the limit"):
        read_image(Image.open(io.BytesIO(claiming("PNG", 20000, 13000))))


@pytest.mark.parametrize("kind", ["png", "tif", "bmp"])
def test_pillows_own_limit_is_neither_applied_nor_changed(tmp_path, monkeypatch, kind):
    Image.new("L", (30, 20), 7).save(
        tmp_path / f"a.{kind}", compression="tiff_adobe_deflate" * (kind == "tif")
    )
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert np.array_equal(read_image(tmp_path / f"a.{kind}"), np.full((20, 30), 7))
    assert Image.MAX_IMAGE_PIXELS == 10


def test_where_pillows_limit_applies_the_error_names_it(tmp_path, monkeypatch):
    Image.new("L", (30, 20), 7).save(tmp_path / "a.webp")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(UnreadableImageError, match="Pillow's own pixel limit"):
        read_image(tmp_path / "a.webp")


def test_two_threads_decode_all_24_megapixel_images():
    pair = threading.Barrier(2, timeout=30)

    def decode():
        pair.wait()
        return threading.get_ident()

    with ThreadPoolExecutor(8) as callers:
        assert (
            len(set(callers.map(lambda _: within_memory_budget(96_000_000, decode), range(8)))) == 2
        )


def test_the_thread_that_ctrl_c_interrupts_decodes_for_itself():
    assert within_memory_budget(96_000_000, threading.current_thread) is threading.main_thread()


def test_a_thread_that_outlives_the_script_still_decodes():
    script = (
        "import threading; from bovw.images.limits import within_memory_budget as run; "
        "late = lambda: (threading.main_thread().join(), print(run(96_000_000, int))); "
        "threading.Thread(target=late).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0"
