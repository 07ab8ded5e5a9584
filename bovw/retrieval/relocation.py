"""Finding an index's photos after it was moved or copied together with them.

A saved index knows the folder that it was written to. If it is opened in another, each photo is
sought at the same place relative to the index. A whole tree of photos follows, or stays, as one,
and it follows only if a file in the new place has the very bytes that were indexed.
"""

import ntpath
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from bovw._errors import UnreadableImageError
from bovw.images import content_hash
from bovw.retrieval.entries import Entry, absolute_paths, with_mounts

_Moves = dict[int, str]  # new paths, by the position of their entries


def relocated(entries: Sequence[Entry], old: str | None, new: str) -> list[Entry]:
    """The entries of an index that was saved in the folder `old` and is now in `new`."""
    if old is None:
        moves = next(filter(None, (_moves(entries, at, new) for at in _guess_folders(entries))), {})
    else:
        moves = _moves(entries, old, new)
    moved = with_mounts(_at(entries[position], path) for position, path in moves.items())
    replacements = dict(zip(moves, moved, strict=True))
    return [replacements.get(position, entry) for position, entry in enumerate(entries)]


def _guess_folders(entries: Sequence[Entry]) -> Iterator[str]:
    """Files of format 1 do not say where they were saved. If their photos are gone, try above."""
    paths = [Path(entry.path) for entry in entries if entry.path]
    if paths and not any(map(os.path.exists, paths)):
        yield from map(str, paths[0].parents)


def _moves(entries: Sequence[Entry], old: str, new: str) -> _Moves:
    held = {entry.path for entry in entries}
    is_folder = cache(os.path.isdir)
    moves = {}
    for tree in _trees(entries, old, new):
        if any(_is_same_file(entries[position], path) for position, path in tree.items()):
            for position, path in tree.items():
                # A folder that was left behind keeps its photos.
                came = is_folder(Path(path).parent) or not _exists(entries[position])
                if came and path not in held:
                    moves[position] = path
    return moves


def _trees(entries: Sequence[Entry], old: str, new: str) -> Iterator[_Moves]:
    """Where each file would be, grouped by the first folder that leads down to it."""
    system = posixpath if old.startswith("/") else ntpath  # it may have come from another one
    trees: dict[str, _Moves] = defaultdict(dict)
    for position, entry in enumerate(entries):
        with suppress(ValueError):  # no file, or one on another drive
            *folders, name = system.relpath(entry.path or "", old).split(system.sep)
            top = "/".join(folders[: folders.count("..") + 1])
            trees[top][position] = os.sep.join([new, *folders, name])  # noqa: PTH118
    for tree in trees.values():
        yield dict(zip(tree, absolute_paths(tree.values()), strict=True))


def _is_same_file(entry: Entry, path: str) -> bool:
    try:
        size = str(Path(path).stat().st_size)
        return str(entry.stamp).startswith(f"{size} ") and content_hash(path) == entry.digest
    except (OSError, UnreadableImageError):
        return False


def _exists(entry: Entry) -> bool:
    return os.path.exists(str(entry.path))  # noqa: PTH110


def _at(entry: Entry, path: str) -> Entry:
    """An id that was the file's absolute path follows it."""
    return entry._replace(id=path if entry.id == entry.path else entry.id, path=path)
