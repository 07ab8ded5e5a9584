"""The saved file: an uncompressed ZIP of JSON and .npy members. See docs/file-format.md."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from bovw._errors import BovwError, SavedFileError
from bovw.storage.objects import FORMAT_VERSION, UnknownNameError, UnregisteredError
from bovw.storage.outputs import write_output
from bovw.storage.table import KINDS
from bovw.storage.tree import PLAIN_KINDS, Packer, Unpacker

_HEADER, _OBJECT, _METADATA = "bovw.json", "object.json", "metadata.json"
_MAKERS = {"model": "train", "vocabulary": "build-vocabulary", "index": "index"}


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


def save(
    obj: Any, path: str | Path, metadata: Mapping[str, Any] | None = None, *, force: bool = False
) -> None:
    """Write a vocabulary, a fitted model or an index to one file, atomically and without pickle.

    Parameters
    ----------
    obj : fitted estimator, Vocabulary or ImageIndex
        Of a search, the best estimator is saved. Classes that are not bovw's must first be passed
        to `bovw.storage.register`, apart from a few of scikit-learn's such as `Pipeline`.
    path : str or Path
    metadata : mapping, optional
        Anything that JSON can hold. `bovw.storage.read_metadata` gives it back.
    force : bool, default=False
        Replace any file. Otherwise only an empty one or a saved file of the same kind is replaced.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from bovw import Vocabulary
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "words.bovw")
    ...     save(Vocabulary(np.eye(3)), path, {"camera": "north gate"})
    ...     load(path).centres.shape
    (3, 3)
    """
    from importlib.metadata import version

    from bovw._structure import best_model

    obj, packer = best_model(obj), Packer()
    if hasattr(obj, "before_saving"):
        obj = obj.before_saving(_folder_of(path))
    tree = packer.pack(obj, type(obj).__name__)
    if not isinstance(tree, dict) or "parameters" not in tree:
        raise BovwError(
            f"save(obj, path) takes a vocabulary, a model or an index, not a {type(obj).__name__}."
        )
    _check_fitted(obj)
    summary = Summary(KINDS.get(tree["type"], "model"), FORMAT_VERSION, version("bovw"))
    texts = {
        _HEADER: json.dumps(summary._asdict()),
        _OBJECT: json.dumps(tree),
        _METADATA: _metadata_text(metadata or {}),
    }
    with write_output(path, summary.kind, force=force) as file, ZipFile(file, "w") as archive:
        for name, text in texts.items():
            archive.writestr(ZipInfo(name), text)  # undated, so equal models give equal bytes
        for number, array in enumerate(packer.arrays):
            with archive.open(ZipInfo(f"arrays/{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def load(path: str | Path, kind: str | None = None) -> Any:
    """Read what `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or Path
    kind : {"model", "vocabulary", "index"}, optional
        What the file must hold.

    Returns
    -------
    object
        What was saved, with the same answers.

    Raises
    ------
    SavedFileError
        If the file is missing, damaged, of another kind or from a newer release, or if it uses a
        class that has not been passed to `bovw.storage.register`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from bovw import Vocabulary
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "words.bovw")
    ...     save(Vocabulary(np.eye(3)), path, {"camera": "north gate"})
    ...     load(path, kind="vocabulary").centres.shape
    (3, 3)
    """
    with _opened(path) as (archive, summary):
        if kind not in (None, summary.kind):
            raise SavedFileError(
                f"{path}: this file holds {_a(summary.kind)}, but {_a(kind)} is needed. "
                f"Make one with `bovw {_MAKERS[kind]}`."
            )
        tree = json.loads(archive.read(_OBJECT))
        built = Unpacker(cache(partial(_read_array, archive)), summary.format_version).unpack(tree)
        if "parameters" not in tree or KINDS.get(tree["type"], "model") != summary.kind:
            raise ValueError(f"it holds no {summary.kind}")
        if hasattr(built, "after_loading"):
            built.after_loading(_folder_of(path))
        return built


def read_summary(path: str | Path) -> Summary:
    """The kind and versions of a saved file, without loading it.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Summary

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from bovw import Vocabulary
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "words.bovw")
    ...     save(Vocabulary(np.eye(3)), path, {"camera": "north gate"})
    ...     read_summary(path).kind
    'vocabulary'
    """
    with _opened(path) as (_, summary):
        return summary


def read_metadata(path: str | Path) -> dict[str, Any]:
    """The `metadata` that was saved with an object, without loading it.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    dict

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from bovw import Vocabulary
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "words.bovw")
    ...     save(Vocabulary(np.eye(3)), path, {"camera": "north gate"})
    ...     read_metadata(path)
    {'camera': 'north gate'}
    """
    with _opened(path) as (archive, _):
        return {**json.loads(archive.read(_METADATA))}


def _folder_of(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve().parent)


def _a(kind: str) -> str:
    return f"an {kind}" if kind == "index" else f"a {kind}"


def _check_fitted(obj: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if hasattr(obj, "fit"):
            check_is_fitted(obj)
    except NotFittedError:
        raise BovwError(f"This {type(obj).__name__} is not fitted. Call fit, then save.") from None


def _metadata_text(metadata: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else os.fsdecode(value)

    try:
        return json.dumps(dict(metadata), default=plain)
    except (TypeError, ValueError) as error:
        raise BovwError(
            "metadata must be a mapping of strings, numbers, lists and mappings, as JSON holds."
        ) from error


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[ZipFile, Summary]]:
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
    head = file.read(30 + len(_HEADER))  # a ZIP names its first member at byte 30
    if not head:
        raise EOFError("it is empty")
    if head.startswith(b"\x80"):
        raise SavedFileError(
            f"{path}: this is not a bovw file. It looks like a pickle, which could run code: if "
            "you trust it, open it with joblib.load and write it with bovw.save. Pass any "
            "classes of your own to bovw.storage.register first."
        )
    if not (head.startswith(b"PK") and _HEADER.encode().startswith(head[30:])):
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
    header = json.loads(archive.read(_HEADER))
    if header["format_version"] > FORMAT_VERSION:
        raise UnknownNameError(f"format {header['format_version']}")
    if header["kind"] not in _MAKERS:
        raise UnknownNameError(f"the kind {header['kind']!r}")
    return Summary(*(header[field] for field in Summary._fields))


def _read_array(archive: ZipFile, number: int) -> np.ndarray:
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
