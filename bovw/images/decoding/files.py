"""Sending each kind of image to the decoder that reads it in full."""

import io
from typing import Any

from PIL import Image

from bovw._errors import UnreadableImageError
from bovw.images import formats
from bovw.images.decoding.heif import open_heif
from bovw.images.decoding.jpeg import open_jpeg
from bovw.images.decoding.opened import Opened
from bovw.images.decoding.pillow import held_frame, open_with_pillow, undecoded_bytes
from bovw.images.decoding.pnm import open_pnm
from bovw.images.formats import FilePath, Format, check_regular, open_without_waiting
from bovw.images.frame import array_frame
from bovw.images.geometry import FULL_SIZE, SizeLimit

_FIRST_READ = 2**16
_LFS_POINTER = b"version https://git-lfs"


def open_image(image: Any, limit: SizeLimit = FULL_SIZE) -> Opened:
    """Open a path, a Pillow image or an array. A large JPEG is reduced towards `limit`."""
    if isinstance(image, FilePath):
        file = open_without_waiting(image)
        try:
            opened = _open(file, image, limit)
        except BaseException:
            file.close()
            raise
        opened.file = file
        return opened
    if isinstance(image, Image.Image):
        data = undecoded_bytes(image)
        return _open(io.BytesIO(data), "", limit) if data else Opened(lambda: held_frame(image))
    if hasattr(image, "__array__") or isinstance(image, list):
        return Opened(lambda: array_frame(image))
    raise UnreadableImageError("this is no image. Pass a path, a Pillow image or an array.")


def _open(file: io.FileIO | io.BytesIO, name: FilePath, limit: SizeLimit) -> Opened:
    head = file.read(_FIRST_READ) or b""
    if head.startswith(b"\xff\xd8\xff"):
        # Each system call hands the GIL over, so a small JPEG gets one unbuffered read.
        is_whole = len(head) < _FIRST_READ and head.endswith(b"\xff\xd9")
        return open_jpeg(head if is_whole else head + file.read(), limit)
    if isinstance(file, io.FileIO):
        check_regular(file)
    kind = _readable_format(head, name)
    file.seek(0)
    if kind is formats.TIFF:
        from bovw.images.decoding.tiff import open_tiff  # tifffile is slow to import

        return open_tiff(file)
    if kind is formats.HEIF:
        return open_heif(file)
    if kind is formats.PNM and (opened := open_pnm(file, head)):
        return opened
    return open_with_pillow(file, kind, head)


def _readable_format(head: bytes, name: FilePath) -> Format:
    if not head:
        raise UnreadableImageError("the file is empty. Replace it.")
    if head.startswith(_LFS_POINTER):
        raise UnreadableImageError("this is a Git LFS pointer, not the image. Run: git lfs pull")
    kind, named = formats.format_by_content(head), formats.format_by_suffix(name)
    if kind is formats.TIFF and named is formats.RAW:
        kind = named  # not every maker marks its RAW files, and their first page is a thumbnail
    if kind is None and named and (named.plugin is None or named is formats.TGA):
        kind = named
    if kind is None:
        raise UnreadableImageError("the content is not an image of a known type. Replace it.")
    if kind.plugin is None:
        raise UnreadableImageError(f"{kind.name} images cannot be read. Convert it to PNG or TIFF.")
    return kind
