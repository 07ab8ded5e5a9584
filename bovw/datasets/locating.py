"""Finding the files that a label file names."""

# pathlib takes several times as long for each row, and raises on a name that is too long.
# ruff: noqa: PTH100, PTH112, PTH113, PTH118, PTH119, PTH120, PTH208

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from bovw._errors import BovwError
from bovw.datasets.folders import images_under
from bovw.datasets.labels import composed
from bovw.datasets.selection import option
from bovw.images.formats import format_by_suffix

_SEARCH_DEPTH = 3  # a label file may lie in a home folder, which is too large to search whole
_ABSOLUTE = re.compile(r"[/\\]|\w+:[/\\]")
# What Label Studio puts before a file's name, and the query after a web address.
_ADDED = re.compile(r"\A/data/upload/(\d+/)?([0-9a-f]{8}-)?|\A/data/local-files/\?d=|\?.*")


def locate(names: list[str], label_file: Path, images: Path | None) -> list[str]:
    """The file of each name. One that is not found is listed all the same, for the caller to skip.

    Names start from the folder `images`, or else from that of the label file. Subfolders are
    searched only if no name is found there, so a missing file is not replaced by a namesake.
    """
    folder, listing = images or label_file.parent, cache(_listing)
    typed = [str(folder / name) for name in names]
    if all(map(os.path.isfile, typed)):
        return typed
    paths = [str(folder / name.replace("\\", "/")) for name in names]
    found = [
        [exact] if os.path.isfile(exact) else _spelled_like(path, listing, os.path.isfile)
        for exact, path in zip(typed, paths, strict=True)
    ]
    if not any(found):
        found = _search(names, folder, is_given=images is not None)
    if not any(found):
        _report_none_found(names, label_file, folder)
    for name, files in zip(names, found, strict=True):
        if files[1:]:
            apart = Path(files[0]).parent != Path(files[1]).parent
            advice = f"Name the folder with {option('images')}" if apart else "Add the suffixes"
            raise BovwError(f"{label_file}: {name} could be {files[0]} or {files[1]}. {advice}.")
    return [files[0] if files else path for path, files in zip(paths, found, strict=True)]


def _spelled_like(path: str, listing: Callable, is_wanted: Callable[[str], bool]) -> list[str]:
    """What `path` may mean, if its accents are composed otherwise or its suffix is left off."""
    folder, name = os.path.split(path)
    if not folder.isascii() and folder != path and not os.path.isdir(folder):
        folder = [*_spelled_like(folder, listing, os.path.isdir), folder][0]
    return list(filter(is_wanted, listing(folder).get(composed(name), [])))


def _listing(folder: str) -> dict[str, list[str]]:
    try:
        return _by_name(os.path.join(folder, name) for name in sorted(os.listdir(folder or ".")))
    except OSError:
        return {}


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    """The paths under their composed names, and images also under the name without its suffix."""
    index = defaultdict(list)
    for path in paths:
        index[name := composed(os.path.basename(path))].append(path)
        if format_by_suffix(name):
            index[name.rpartition(".")[0]].append(path)
    return index


def _search(names: list[str], folder: Path, is_given: bool) -> list[list[str]]:
    """The images whose paths end in each name. In a given folder, a name's own ending will do."""
    index = _by_name(images_under(folder, depth=None if is_given else _SEARCH_DEPTH))
    place = cache(lambda file: composed(os.path.dirname(os.path.abspath(file))))

    def ending_in(*parts: str) -> list[str]:
        ending = os.sep.join(["", *parts[:-1]])
        return [file for file in index.get(parts[-1], []) if place(file).endswith(ending)]

    paths = list(map(_parts, names))
    for dropped in range(max(map(len, paths)) if is_given else 1):
        if any(found := [ending_in(*parts[dropped:] or parts[-1:]) for parts in paths]):
            break
    return found


def _parts(name: str) -> list[str]:
    if re.match(r"\w+://|/data/(upload|local-files)/", name):
        name = unquote(_ADDED.sub("", name))
    return [part for part in re.split(r"[/\\]", composed(name)) if part not in ("", ".")] or [""]


def _report_none_found(names: list[str], label_file: Path, folder: Path) -> None:
    message = (
        f"{label_file}: none of its images, such as {names[0]!r:.200}, is in or below {folder}. "
        f"Give their folder with {option('images')}, and call their column 'path'."
    )
    if not any(format_by_suffix(name) or _ABSOLUTE.match(name) for name in names):
        raise BovwError(message)
    warnings.warn(message, stacklevel=2)  # remote workers may see files that this machine does not
