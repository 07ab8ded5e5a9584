"""The image types that we know, readable or not, and how each is recognised."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bovw._errors import UnreadableImageError
from bovw._runtime.folder import locate

FilePath = str | bytes | os.PathLike
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)
SIGNATURE_BYTES = 132  # DICOM's signature ends here


class Format(NamedTuple):
    name: str
    plugin: str | None  # Pillow's name for the decoder; None for a type that we cannot read
    suffixes: str
    signature: bytes = rb"(?!)"  # a pattern for the first bytes, strict enough to match no note


JPEG = Format("JPEG", "Jpeg", "jpg jpeg jpe jfif mpo", rb"\xff\xd8\xff")
TIFF = Format("TIFF", "Tiff", "tif tiff", rb"II[*+]\0|MM\0[*+]")
HEIF = Format("HEIC", "Heif", "heic heif hif heics", rb"....ftyp(he[iv][cxms]|mif1|msf1)")
PNM = Format("PNM", "Ppm", "pbm pgm ppm pnm pfm", rb"P[1-6f]\s+(#|\d+\s+[\d#])")
TGA = Format("TGA", "Tga", "tga")
VECTOR = Format("vector", None, "svg svgz eps emf wmf")
RAW = Format(
    "camera RAW",
    None,
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl "
    "sr2 srf srw x3f",
    rb"II\*\0....CR|IIR[OS]\x08\0|MMOR\0|IIU\0|FUJIFILMCCD|....ftypcrx |\0MRM|FOVb|II....HEAPCCDR",
)

FORMATS = (
    Format("DICOM", None, "dcm dicom", rb".{128}DICM"),  # first: it may begin as a TIFF does
    JPEG,
    Format("PNG", "Png", "png apng", rb"\x89PNG\r\n"),
    RAW,  # before TIFF, whose signature some cameras extend
    TIFF,
    Format("WebP", "WebP", "webp", rb"RIFF....WEBP"),
    Format("AVIF", "Avif", "avif avifs", rb"....ftyp(....){0,6}avi[fs]"),
    HEIF,  # after AVIF, which shares its general brands
    Format("BMP", "Bmp", "bmp", rb"BM.{12}[\x0c-\x7c]\0\0\0"),
    Format("GIF", "Gif", "gif", rb"GIF8[79]a"),
    PNM,
    Format("JPEG 2000", "Jpeg2K", "jp2 j2k jpf jpx", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    Format("Sun raster", "Sun", "ras", rb"\x59\xa6\x6a\x95"),
    TGA,
    Format("JPEG XL", None, "jxl", rb"\xff\x0a|\0\0\0\x0cJXL "),
    Format("JPEG XR", None, "jxr wdp", rb"II\xbc"),
    Format("Photoshop", None, "psd psb", rb"8BPS\0"),
    Format("GIMP", None, "xcf", rb"gimp xcf "),
    Format("OpenEXR", None, "exr", rb"\x76\x2f\x31\x01"),
    Format("Radiance HDR", None, "hdr", rb"#\?RADIANCE"),
    Format("FITS", None, "fits fit fts", rb"SIMPLE  ="),
    Format("microscope or scanner", None, "czi nd2 lif oib ndpi mrxs nii"),
    VECTOR,
    Format("icon", None, "ico icns"),
    Format("PCX", None, "pcx"),
    Format("PAM", None, "pam", rb"P7\nWIDTH"),
    Format("QOI", None, "qoi", rb"qoif\0"),
    Format("DDS", None, "dds", rb"DDS \x7c\0"),
    Format("SGI", None, "sgi", rb"\x01\xda[\0\x01]"),
)

_TEXT = re.compile(rb"[^\0-\x08\x0e-\x1f]+")
_BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes.split()}
_SIGNATURES = [(re.compile(kind.signature, re.DOTALL), kind) for kind in FORMATS]


def format_by_content(head: bytes) -> Format | None:
    return next((kind for signature, kind in _SIGNATURES if signature.match(head)), None)


def format_by_suffix(path: FilePath) -> Format | None:
    _, dot, suffix = os.fsdecode(path).rpartition(".")
    return _BY_SUFFIX.get(suffix.lower()) if dot else None


def open_without_waiting(path: FilePath) -> io.FileIO:
    """Open a file to read, in a way that cannot block for ever if it is a named pipe."""
    return io.FileIO(locate(path), opener=_open_now)


def _open_now(name: str, flags: int) -> int:
    return os.open(name, flags | _NO_WAIT)


def check_regular(file: io.FileIO) -> None:
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        raise UnreadableImageError("this is a pipe or a device, not a file. Save the image first.")


@contextmanager
def open_file(path: FilePath) -> Iterator[io.FileIO]:
    """Open a regular file to read."""
    with open_without_waiting(path) as file:
        check_regular(file)
        yield file


def is_image_file(path: str) -> bool:
    """Whether the name or the content is an image's. It may still prove unreadable."""
    named = format_by_suffix(path)
    if named and (named.plugin or named is VECTOR):
        return True
    try:
        with open_file(path) as file:
            head = file.read(SIGNATURE_BYTES)
    except (OSError, UnreadableImageError):
        return named is not None
    # Text files that describe an image share suffixes, such as .hdr, with types that we refuse.
    return bool(format_by_content(head) or (named and not _TEXT.fullmatch(head)))
