"""The saved file: an uncompressed ZIP of JSON and .npy members. See docs/file-format.md."""

import json
import os
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from bovw._errors import BovwError, SavedFileError
from bovw.storage.objects import FORMAT_VERSION
from bovw.storage.outputs import write_output
from bovw.storage.reading import (
    COMMAND_BY_KIND,
    HEADER,
    METADATA,
    OBJECT,
    Summary,
    open_archive,
    read_array,
)
from bovw.storage.table import KINDS
from bovw.storage.tree import Packer, Unpacker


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

    Notes
    -----
    Labels keep their type, and `set_output` is kept. A pipeline's `memory` and `verbose`, callbacks
    and metadata requests are not.

    The file is written as a hidden `.bovw-….part` beside `path`, flushed to the disk and renamed,
    so Ctrl-C, a kill or a full disk leaves the old file whole. Only `kill -9` or a crash can leave
    the hidden file behind, and it is safe to delete. Windows cannot replace a file that another
    program has open, so after ten seconds the new file is kept under a name that the error gives.

    Programs that load, change and save one file at once should do so inside
    `with bovw.storage.locked(path):`, as `bovw index` does.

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
        HEADER: json.dumps(summary._asdict()),
        OBJECT: json.dumps(tree),
        METADATA: _metadata_text(metadata or {}),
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

    Notes
    -----
    A file counts as damaged if it is cut short, fails a checksum or holds arrays whose shapes do
    not fit together. One that has been recompressed, or that claims more bytes than it holds, is
    refused before memory is taken. There is no other limit on size. The checksums find accidents,
    not forgery.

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
    with open_archive(path) as (archive, summary):
        if kind not in (None, summary.kind):
            held, needed = _with_article(summary.kind), _with_article(kind)
            raise SavedFileError(
                f"{path}: this file holds {held}, but {needed} is needed. "
                f"Make one with `bovw {COMMAND_BY_KIND[kind]}`."
            )
        tree = json.loads(archive.read(OBJECT))
        built = Unpacker(cache(partial(read_array, archive)), summary.format_version).unpack(tree)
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
    with open_archive(path) as (_, summary):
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
    with open_archive(path) as (archive, _):
        return {**json.loads(archive.read(METADATA))}


def _folder_of(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve().parent)


def _with_article(kind: str) -> str:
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
