"""Opening the archive of a saved file, and refusing one that is damaged, foreign or too new."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy

from bovw._errors import SavedFileError
from bovw.storage.objects import FORMAT_VERSION, UnknownNameError, UnregisteredError
from bovw.storage.tree import PLAIN_KINDS

HEADER, OBJECT, METADATA = "bovw.json", "object.json", "metadata.json"
COMMAND_BY_KIND = {"model": "train", "vocabulary": "build-vocabulary", "index": "index"}


class Summary(NamedTuple):
    """What a file says of itself, as `read_summary` gives it.

    Attributes
    ----------
    kind : {"model", "vocabulary", "index"}
    format_version : int
    bovw_version : str
        The release that wrote the file.

    Examples
    --------
    >>> kind, format_version, bovw_version = Summary("model", 1, "0.1.0")
    >>> format_version <= FORMAT_VERSION
    True
    """

    kind: str
    format_version: int
    bovw_version: str


@contextmanager
def open_archive(path: str | Path) -> Iterator[tuple[ZipFile, Summary]]:
    """The archive. Whatever goes wrong in reading it becomes a `SavedFileError`."""
    with _open_file(path) as file:
        try:
            _check_signature(file, path)
            with ZipFile(file) as archive:
                _check_sizes(archive, os.fstat(file.fileno()).st_size)
                yield archive, _summary(archive)
        except (SavedFileError, MemoryError, ImportError):
            raise
        except UnregisteredError as error:
            raise SavedFileError(
                f"{path}: this file uses the class {str(error)[:80]!r}, which is not part of bovw. "
                "In Python, pass that class to bovw.storage.register before loading. For a "
                "command, name the module that does so: bovw --import my_steps.py COMMAND ..."
            ) from None
        except UnknownNameError as error:
            raise SavedFileError(
                f"{path}: this file is from a newer version of bovw (it uses {error}). "
                "Upgrade bovw to open it."
            ) from None
        except Exception as error:  # on damaged data, the parsers raise errors of every kind
            raise SavedFileError(
                f"{path}: this file is damaged or cut short ({str(error)[:200].rstrip('.')}). "
                "Copy it again from its source, or make it anew."
            ) from error


def _open_file(path: str | Path) -> BinaryIO:
    try:
        return Path(path).expanduser().open("rb")
    except OSError as error:
        raise SavedFileError(
            f"{path}: cannot open this saved file ({error.strerror}). Check the path."
        ) from None


def _check_signature(file: BinaryIO, path: str | Path) -> None:
    head = file.read(30 + len(HEADER))  # a ZIP names its first member at byte 30
    if not head:
        raise EOFError("it is empty")
    if head.startswith(b"\x80"):
        raise SavedFileError(
            f"{path}: this is not a bovw file. It looks like a pickle, which could run code: if "
            "you trust it, open it with joblib.load and write it with bovw.save. Pass any "
            "classes of your own to bovw.storage.register first."
        )
    if not (head.startswith(b"PK") and HEADER.encode().startswith(head[30:])):
        raise SavedFileError(
            f"{path}: this is not a bovw file. Pass one that `bovw train` or bovw.save wrote."
        )


def _check_sizes(archive: ZipFile, file_size: int) -> None:
    """With no compression and no overlap, what is read cannot outgrow the file."""
    members = archive.infolist()
    if any(member.compress_type != ZIP_STORED for member in members):
        raise ValueError("it has been recompressed")
    claimed = sum(max(member.file_size, member.compress_size) for member in members)
    if claimed > file_size:
        raise ValueError(f"it claims {claimed:,} bytes but holds {file_size:,}")


def _summary(archive: ZipFile) -> Summary:
    header = json.loads(archive.read(HEADER))
    if header["format_version"] > FORMAT_VERSION:
        raise UnknownNameError(f"format {header['format_version']}")
    if header["kind"] not in COMMAND_BY_KIND:
        raise UnknownNameError(f"the kind {header['kind']!r}")
    return Summary(*(header[field] for field in Summary._fields))


def read_array(archive: ZipFile, number: int) -> np.ndarray:
    info = archive.getinfo(f"arrays/{number:d}.npy")
    with archive.open(info) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError("an array has an unknown layout")
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in PLAIN_KINDS or not dtype.itemsize:
            raise ValueError(f"an array holds {dtype}")
        claimed, held = math.prod(shape) * dtype.itemsize, info.file_size - member.tell()
        if claimed != held:
            raise ValueError(f"an array claims {claimed:,} bytes but holds {held:,}")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
