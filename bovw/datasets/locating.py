"""Finding the files that a label file names."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from bovw._errors import BovwError
from bovw.datasets.folders import images_under, list_folder
from bovw.datasets.labels import composed
from bovw.datasets.selection import option
from bovw.images.formats import format_by_suffix

_SEARCH_DEPTH = 3  # a label file may lie in a home folder, which is too large to search whole
_ABSOLUTE = re.compile(r"[/\\]|\w+:[/\\]")
_ADDRESS = re.compile(r"\w+://|/data/(upload|local-files)/")
# What Label Studio puts before a file's name, and the signature after that of a web address.
_ADDED = re.compile(r"\A/data/upload/(\d+/)?([0-9a-f]{8}-)?|\A/data/local-files/\?d=|\?.*")


def locate(names: list[str], label_file: Path, images: Path | None) -> list[str]:
    """The file of each name. One that is not found is listed all the same, for the caller to skip.

    Names start from the folder `images`, or else from that of the label file. Subfolders are
    searched only if no name is found there, so a missing file is not replaced by a namesake.
    """
    folder, finder = images or label_file.parent, _Finder()
    found = [finder.files(folder, name) for name in names]
    if not any(found):
        found = _search(names, label_file, images)
    if not any(found):
        _report_none_found(names, label_file, folder)
    for name, files in zip(names, found, strict=True):
        if files[1:]:
            apart = Path(files[0]).parent != Path(files[1]).parent
            advice = f"Name the folder with {option('images')}" if apart else "Add the suffixes"
            raise BovwError(f"{label_file}: {name} could be {files[0]} or {files[1]}. {advice}.")
    return [
        files[0] if files else str(Path(folder, name.replace("\\", "/")))
        for name, files in zip(names, found, strict=True)
    ]


class _Finder:
    """Follows a path whose accents may be composed otherwise, and whose suffix may be left off."""

    def __init__(self) -> None:
        self._listing = cache(_by_spelling)

    def files(self, folder: Path, name: str) -> list[str]:
        if os.path.isfile(typed := Path(folder, name)):  # noqa: PTH113  (a long name is no error)
            return [str(typed)]
        *parents, last = Path(name.replace("\\", "/")).parts or [""]
        for part in parents:
            alike = self._listing(folder).get(composed(part), [])
            folder /= next((each for each in alike if composed(each) == composed(part)), part)
        alike = [str(folder / each) for each in self._listing(folder).get(composed(last), [])]
        return [file for file in alike if not Path(file).is_dir()]


def _by_spelling(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):  # noqa: PTH208
            for spelling in _spellings(name):
                names[spelling].append(name)
    return names


def _spellings(name: str) -> list[str]:
    name = composed(name)
    return [name, name.rpartition(".")[0]] if format_by_suffix(name) else [name]


def _search(names: list[str], label_file: Path, images: Path | None) -> list[list[str]]:
    """The images whose paths end in each name, or in as much of a foreign path as is found."""
    by_name = defaultdict(list)
    for file in images_under(images) if images else _images_near(label_file.parent, _SEARCH_DEPTH):
        *parents, last = composed(os.path.abspath(file)).split(os.sep)  # noqa: PTH100, PTH206
        for spelling in _spellings(last):
            by_name[spelling].append((parents, file))

    def ending_in(parts: list[str]) -> list[str]:
        alike = by_name.get(parts[-1], [])
        return [file for above, file in alike if [*above, parts[-1]][-len(parts) :] == parts]

    paths = list(map(_parts, names))
    may_shorten = images or all(map(_ABSOLUTE.match, names))
    for dropped in range(max(map(len, paths)) if may_shorten else 1):
        found = [ending_in(parts[dropped:] or parts[-1:]) for parts in paths]
        if any(found):
            if dropped and not images:
                _report_moved(names, found, label_file)
            break
    return found


def _parts(name: str) -> list[str]:
    if _ADDRESS.match(name):
        name = unquote(_ADDED.sub("", name))
    return [part for part in re.split(r"[/\\]", composed(name)) if part not in ("", ".")] or [""]


def _images_near(folder: Path, depth: int) -> Iterator[str]:
    with suppress(BovwError):  # a folder that cannot be listed
        folders, images = list_folder(folder)
        yield from images
        for inner in folders if depth else ():
            if not inner.is_symlink() or folder.resolve() not in inner.resolve().parents:
                yield from _images_near(inner, depth - 1)


def _report_moved(names: list[str], found: list[list[str]], label_file: Path) -> None:
    name, files = next(pair for pair in zip(names, found, strict=True) if pair[1])
    warnings.warn(
        f"The paths in {label_file} lead nowhere on this computer, so {name} was taken to be "
        f"{files[0]}, and so on. To choose the folder, pass {option('images')}.",
        stacklevel=2,
    )


def _report_none_found(names: list[str], label_file: Path, folder: Path) -> None:
    message = (
        f"{label_file}: none of its images, such as {names[0]!r:.200}, is in or below {folder}. "
        f"Give their folder with {option('images')}, and call their column 'path'."
    )
    if not any(format_by_suffix(name) or _ABSOLUTE.match(name) for name in names):
        raise BovwError(message)
    warnings.warn(message, stacklevel=2)  # remote workers may see files that this machine does not
