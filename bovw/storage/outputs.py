"""The overwrite rule: a file is replaced only if it is empty or our own output of the same kind.

Every output says what it is within its first or last few bytes. The mark is sought nowhere else,
so a document that merely contains one of our pictures is not taken for ours.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from bovw._errors import BovwError
from bovw.storage.files import atomic_write, check_writable

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_SEARCHED_BYTES = 128
_MARK = re.compile(
    rb"Made by bovw: ([a-z ]+)\."
    rb'|\APK\x03\x04.{26}bovw\.json\{"kind": "([a-z]+)"',  # a saved file starts with its header
    re.DOTALL,
)


def check_output(
    path: str | Path,
    kind: str,
    *,
    force: bool = False,
    inputs: Iterable[str | Path | None] = (),
) -> None:
    """Raise now, before any long work, unless an output of this `kind` may be written to `path`.

    Parameters
    ----------
    path : str or Path
    kind : str
        What will be written, in lower-case words, such as "model" or "contact sheet".
    force : bool, default=False
        Allow any ordinary file to be replaced, apart from the `inputs`.
    inputs : iterable of paths
        The files that the work reads. They are recognised under any name.
    """
    check_writable(path)
    target = Path(path).expanduser()
    if not target.exists():
        return
    if _is_among(target, inputs):
        raise BovwError(f"{path}: this is one of the inputs. Choose another output file.")
    if force or not target.stat().st_size or (found := output_kind(target)) == kind:
        return
    what = f"holds bovw's {found}, not its {kind}" if found else f"is no {kind} that bovw wrote"
    raise BovwError(
        f"{path}: this file exists and {what}. Choose another name, or replace it with --force "
        "(force=True in Python)."
    )


def output_kind(path: str | Path) -> str | None:
    """The kind of output that bovw wrote at `path`, or None for any other file, or for no file."""
    source = Path(path).expanduser()
    try:
        if not source.is_file():  # opening a pipe would wait for ever
            return None
        with source.open("rb") as file:
            head = file.read(_SEARCHED_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _SEARCHED_BYTES))
            mark = _MARK.search(head) or _MARK.search(file.read())
    except OSError:
        return None
    return (mark[1] or mark[2]).decode() if mark else None


@contextmanager
def write_output(path: str | Path, kind: str, *, force: bool = False) -> Iterator[BinaryIO]:
    """`atomic_write`, once `check_output` allows it. The block must write the mark of `kind`."""
    check_output(path, kind, force=force)
    with atomic_write(path) as file:
        yield file


def save_page(html: str, path: str | Path, kind: str, *, force: bool = False) -> None:
    """Write a web page, marked as our output of this `kind`. See `check_output`."""
    with write_output(path, kind, force=force) as file:
        file.write(f"{html}\n<!-- {_mark(kind)} -->\n".encode())


def save_figure(figure: Any, path: str | Path, kind: str, *, force: bool = False) -> None:
    """Write a Matplotlib figure, marked as our output of this `kind`. See `check_output`."""
    format, mark = picture_format(path), _mark(kind)
    jpeg = {"pil_kwargs": {"comment": mark}}
    options = {"png": {"metadata": {"Software": mark}}, "jpg": jpeg, "jpeg": jpeg}
    # The metadata of these two would be carried into any document that includes the picture.
    comments = {"pdf": f"% {mark}\n", "svg": f"<!-- {mark} -->\n"}
    with write_output(path, kind, force=force) as file:
        figure.savefig(file, format=format, dpi=120, **options.get(format, {}))
        file.write(comments.get(format, "").encode())


def picture_format(path: str | Path) -> str:
    """The format that `save_figure` writes under this name. Raises if there is none."""
    if (suffix := Path(path).suffix.lower()) not in _PICTURE_SUFFIXES:
        raise BovwError(
            f"{path}: a picture's name must end in one of {', '.join(_PICTURE_SUFFIXES)}."
        )
    return suffix[1:]


def _mark(kind: str) -> str:
    return f"Made by bovw: {kind}."


def _is_among(target: Path, others: Iterable[str | Path | None]) -> bool:
    existing = target.stat()
    for other in filter(None, others):
        with suppress(OSError):
            if os.path.samestat(existing, Path(other).expanduser().stat()):
                return True
    return False
