"""Writing a file so that a fault leaves the old one whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import BinaryIO

from bovw._errors import BovwError

_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1, 2, 2, 4)  # seconds: ten in all


def check_writable(path: str | Path) -> None:
    """Raise now, before any long work, if `atomic_write(path)` would fail.

    Parameters
    ----------
    path : str or Path

    Examples
    --------
    >>> check_writable(".")
    Traceback (most recent call last):
    bovw._errors.BovwError: .: this is a folder. Give the name of a file to write.
    """
    target = _real(path)
    try:
        if not target.parent.is_dir():
            raise BovwError(f"{path}: the folder {target.parent} does not exist. Create it.")
        if target.exists() and not target.is_file():
            what = "a folder" if target.is_dir() else "no ordinary file"
            raise BovwError(f"{path}: this is {what}. Give the name of a file to write.")
        if target.exists() and not os.access(target, os.W_OK):
            raise BovwError(f"{path}: this file is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise BovwError(
            f"{path}: cannot write here ({error.strerror}). Choose another place."
        ) from error


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    Parameters
    ----------
    path : str or Path
        A link is written through, and a file that is replaced passes on its permissions.

    Yields
    ------
    file : binary file

    Examples
    --------
    >>> with tempfile.TemporaryDirectory() as folder, atomic_write(Path(folder, "a.txt")) as file:
    ...     file.write(b"all or nothing")
    14
    """
    check_writable(path)
    target = _real(path)
    partial = target.with_name(f".bovw-{os.urandom(6).hex()}.part")
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # a new file, or a disk without permissions
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if not isinstance(error, OSError) or error.filename not in (None, str(partial)):
            raise  # not about our file, but about something else that the block did
        advice = f"{error.strerror or error}. Nothing was written, and any earlier file is intact"
        raise OSError(error.errno, advice, os.fspath(path)) from error
    _replace(partial, target)


def _replace(partial: Path, target: Path) -> None:
    """Windows refuses while a reader has `target` open. Wait, and never discard finished work."""
    for pause in _PAUSES:
        with suppress(OSError):
            partial.replace(target)
            return
        sleep(pause)
    fallback = target.with_name(f"{target.stem[:100]}-{os.urandom(3).hex()}{target.suffix}")
    partial.rename(fallback)
    raise BovwError(
        f"{target}: this file cannot be replaced, probably because another program has it open. "
        f"The new one is saved as {fallback}. Close that program, then rename the new file."
    )


@contextmanager
def locked(path: str | Path) -> Iterator[None]:
    """Wait for the sole right to load, change and save a file. Mere readers need no lock.

    Parameters
    ----------
    path : str or Path
        The file, which need not exist yet. The lock is a hidden file beside it.

    Yields
    ------
    None
        Other threads and processes that ask for this lock wait until the block ends.

    Examples
    --------
    >>> from bovw import Vocabulary, save
    >>> with tempfile.TemporaryDirectory() as folder, locked(path := Path(folder, "words.bovw")):
    ...     save(Vocabulary([[0.0, 1.0], [1.0, 0.0]]), path)
    """
    from filelock import FileLock  # imports asyncio, which is slow

    check_writable(path)
    target = _real(path)
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield


def _real(path: str | Path) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BovwError(f"Expected the path of a file to write, not {path!r:.60}.")
    return Path(os.path.realpath(Path(path).expanduser()))
