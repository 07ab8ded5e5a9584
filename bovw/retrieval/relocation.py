"""Finding an index's photos after it was moved or copied together with them.

A saved index knows the folder that it was written to. If it is opened in another, each photo is
sought at the same place relative to the index. A whole tree of folders follows, or stays, as one,
and it follows only if a file in the new place has the very bytes that were indexed.
"""

import ntpath
import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from bovw._errors import UnreadableImageError
from bovw.images import content_hash
from bovw.retrieval.entries import Entry, with_mounts


class _Folder(NamedTuple):
    """A folder of photos: where it was, where it would be now, and its entries by file name."""

    old: str
    new: Path
    files: list[tuple[str, Entry]]


def relocated(entries: Sequence[Entry], old: str | None, new: str) -> list[Entry]:
    """The entries of an index that was saved in the folder `old` and is now in `new`."""
    files = [entry for entry in entries if entry.path]
    places = (old, new) if old else _guess_places(files, new)
    if places is None:
        return list(entries)
    held = {entry.path for entry in files}
    moves = {entry: path for entry, path in _moves(files, *places).items() if path not in held}
    moved = with_mounts(_at(entry, path) for entry, path in moves.items())
    by_id = {entry.id: new_entry for entry, new_entry in zip(moves, moved, strict=True)}
    return [by_id.get(entry.id, entry) for entry in entries]


def _guess_places(files: Sequence[Entry], new: str) -> tuple[str, str] | None:
    """Format 1 records no folder. If all photos are gone, see where the first has turned up."""
    if not files or any(os.path.exists(str(entry.path)) for entry in files):  # noqa: PTH110
        return None
    first = Path(str(files[0].path))
    for there, here in product(first.parents, [Path(new), Path(new).parent]):
        if _is_same_file(files[0], here / first.relative_to(there)):
            return str(there), str(here)
    return None


def _moves(files: Sequence[Entry], old: str, new: str) -> dict[Entry, str]:
    """The new path of each file that came along. A folder that was left behind keeps its own."""
    return {
        entry: str(folder.new / name)
        for tree in _trees(files, old, new)
        if any(map(_has_arrived, tree))
        for folder in tree
        if os.path.isdir(folder.new) or not os.path.isdir(folder.old)  # noqa: PTH112
        for name, entry in folder.files
    }


def _trees(files: Sequence[Entry], old: str, new: str) -> list[list[_Folder]]:
    """The folders of `files`, grouped by the first step down on the way from the index to them."""
    system = posixpath if old.startswith("/") else ntpath  # the index may come from the other one
    folders, trees = defaultdict(list), defaultdict(list)
    for entry in files:
        folder, name = system.split(str(entry.path))
        folders[folder].append((name, entry))
    for folder, inside in folders.items():
        if system.splitdrive(folder)[0] == system.splitdrive(old)[0]:
            steps = system.relpath(folder, old).split(system.sep)
            place = Path(os.path.realpath(Path(new, *steps)))
            trees[tuple(steps[: steps.count("..") + 1])].append(_Folder(folder, place, inside))
    return list(trees.values())


def _has_arrived(folder: _Folder) -> bool:
    same = (_is_same_file(entry, folder.new / name) for name, entry in folder.files)
    return os.path.isdir(folder.new) and any(same)  # noqa: PTH112


def _is_same_file(entry: Entry, path: Path) -> bool:
    try:
        same_size = str(entry.stamp).startswith(f"{path.stat().st_size} ")
        return same_size and content_hash(path) == entry.digest
    except (OSError, UnreadableImageError):
        return False


def _at(entry: Entry, path: str) -> Entry:
    """An id that was the file's absolute path follows it."""
    return entry._replace(id=path if entry.id == entry.path else entry.id, path=path)
