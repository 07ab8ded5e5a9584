"""Comparing an index with the files on disk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from bovw._errors import UnreadableImageError
from bovw._runtime.threads import map_images
from bovw.datasets import find_images
from bovw.images import find_unreadable
from bovw.images.formats import FilePath
from bovw.retrieval.entries import (
    Entry,
    absolute_paths,
    mounts_of,
    stamp_of,
    stamped,
    stamps_are_reliable,
    with_mounts,
)


@dataclass
class Changes:
    """What `ImageIndex.update` found, as absolute paths.

    A missing file is removed if its folder was named or still holds something, or if its bytes turn
    up in a new file. It is kept if its disk is gone, or all of a folder that was not named. On
    Windows a file's times do not show every change, so there every file's bytes are compared.

    Attributes
    ----------
    added, changed, removed : list of str
        Files that are new, that have other bytes than when they were indexed, and that are gone.
    touched : list of str
        Files with a new date but the same bytes, which were not indexed again.
    unreachable : list of str
        Indexed files that were kept though they cannot be found: their disk may be away.
    skipped : dict
        The error message of each file that could not be read.

    Examples
    --------
    >>> from bovw.retrieval import Changes
    >>> Changes(added=["/photos/new.jpg"]).removed
    []
    """

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    touched: list[str] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def skip(self, faults: dict[str, str]) -> None:
        """Count these files, each given with its error message, as skipped."""
        self.skipped |= faults
        self.added = [path for path in self.added if path not in faults]
        self.changed = [path for path in self.changed if path not in faults]


def compare(
    entries: Sequence[Entry],
    sources: Sequence[FilePath],
    *,
    prune: bool,
    skip_unreadable: bool,
    n_jobs: int | None,
) -> tuple[Changes, list[Entry]]:
    """The changes to make, and `entries` with new stamps for files that were only touched."""
    known = {entry.path: entry for entry in entries if entry.path}
    listed = list(dict.fromkeys(absolute_paths(find_images(sources))))
    stamps = {path: stamp_of(path) for path in known}
    changes = Changes(added=[path for path in listed if path not in known])
    present = [known[path] for path in listed if stamps.get(path)]
    suspects = [e for e in present if stamps[str(e.path)] != e.stamp or not stamps_are_reliable()]
    reread = with_mounts(map_images(_restamped, suspects, n_jobs))
    restamped = {}
    for old, new in zip(suspects, reread, strict=True):
        if new.digest != old.digest:
            changes.changed.append(str(old.path))
        elif new.stamp != old.stamp:
            restamped[old.id] = new
            changes.touched.append(str(old.path))
    if skip_unreadable:
        _skip_damaged(changes)
    missing = {path: known[path] for path, stamp in stamps.items() if stamp is None}
    gone = set(missing) if prune else _deleted(missing, sources) | _moved(missing, changes.added)
    changes.removed = [path for path in missing if path in gone]
    changes.unreachable = [path for path in missing if path not in gone]
    return changes, [restamped.get(entry.id, entry) for entry in entries]


def _restamped(entry: Entry) -> Entry:
    try:
        return stamped(entry)
    except UnreadableImageError:
        return entry._replace(digest=None)  # counts as changed, and is reported when it is read


def _skip_damaged(changes: Changes) -> None:
    """A changed file is tried before its old entry is given up, so that damage loses nothing."""
    faults = find_unreadable(changes.changed)
    changes.skip({changes.changed[position]: str(error) for position, error in faults.items()})


def _deleted(missing: dict[str, Entry], sources: Sequence[FilePath]) -> set[str]:
    """Those whose disk is still mounted, and that lay in a folder that is plainly still there."""
    if not missing:
        return set()
    searched = {Path(os.path.realpath(Path(os.fsdecode(s)).expanduser())) for s in sources}
    is_there = cache(_has_contents)
    return {
        path
        for (path, entry), mount in zip(missing.items(), mounts_of(missing), strict=True)
        if _is_absent(path)
        and (searched.intersection(Path(path).parents) or is_there(Path(path).parent))
        and mount == entry.mount
    }


def _has_contents(folder: Path) -> bool:
    try:
        return any(not item.name.startswith(".") for item in folder.iterdir())
    except OSError:
        return False


def _is_absent(path: str) -> bool:
    """As opposed to a link that leads nowhere, a locked folder or a server that does not answer."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _moved(missing: dict[str, Entry], added: list[str]) -> set[str]:
    """Those whose very bytes are being added under another name."""
    if not missing:
        return set()
    digests = {new.digest for new in map_images(_restamped, [Entry(p, path=p) for p in added])}
    return {path for path, entry in missing.items() if entry.digest in digests}
