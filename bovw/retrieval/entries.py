"""What names an image in the index, and what tells whether its file has changed."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from bovw._errors import BovwError
from bovw.images import content_hash
from bovw.images.formats import FilePath

Id = str | int


class Entry(NamedTuple):
    """One indexed image. The last four fields are None unless it came from a file.

    The order of the fields is part of the file format.
    """

    id: Id
    size: tuple[int, int] = (0, 0)
    path: str | None = None
    stamp: str | None = None
    digest: str | None = None
    mount: str | None = None


def absolute(path: FilePath, real_folder: Callable[[str], str] = os.path.realpath) -> str:
    """The one name of a file, from any folder. A link to a file counts as a file of its own."""
    folder, name = os.path.split(os.fsdecode(path))
    return os.path.join(real_folder(folder), name)  # noqa: PTH118


def absolute_paths(paths: Iterable[FilePath]) -> list[str]:
    """`absolute` of each, with one look at the disk for each folder."""
    real_folder = cache(os.path.realpath)
    return [absolute(path, real_folder) for path in paths]


def stamp_of(path: str) -> str | None:
    """The file's size and times. None if it is out of reach."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamps_are_reliable() -> bool:
    """Whether a stamp changes with the file, even if its size stays and its date is put back.

    On Windows it does not: `st_ctime` is the time of creation there, not of the last change.
    """
    return sys.platform != "win32"


def mounts_of(paths: Iterable[str]) -> list[str]:
    """The folder at which the disk of each of these `absolute` files is mounted."""

    @cache
    def mount(folder: str) -> str:
        return str(next(filter(os.path.ismount, [Path(folder), *Path(folder).parents]), ""))

    targets = (os.path.realpath(path) if os.path.islink(path) else path for path in paths)  # noqa: PTH114
    return [mount(os.path.dirname(target)) for target in targets]  # noqa: PTH120


def with_mounts(entries: Iterable[Entry]) -> list[Entry]:
    """`entries`, with the present mount of each that is a file."""
    entries = list(entries)
    mounts = iter(mounts_of(entry.path for entry in entries if entry.path))
    return [entry._replace(mount=next(mounts)) if entry.path else entry for entry in entries]


def stamped(entry: Entry) -> Entry:
    """`entry` with the present stamp and digest of its file, if it has one."""
    if entry.path is None:
        return entry
    stamp = stamp_of(entry.path)  # first, so that a change while it is read shows next time
    return entry._replace(stamp=stamp, digest=content_hash(entry.path))


def as_ids(ids: Iterable[Any]) -> list[Id]:
    if isinstance(ids, FilePath) or not isinstance(ids, Iterable):
        raise BovwError(f"Expected a list of ids, but got {ids!r:.60}. For one, write [id].")
    return [_as_id(value) for value in ids]


def _as_id(value: Any) -> Id:
    if isinstance(value, FilePath):
        return str(os.fsdecode(value))
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    raise BovwError(f"An id must be a string, a path or a whole number, not {value!r:.60}.")


def name_images(
    images: Sequence[Any], ids: Iterable[Any] | None, known: Collection[Entry], next_number: int
) -> dict[int, Entry]:
    """An entry by position in `images`. A file that is listed twice gets one."""
    files = iter(absolute_paths(image for image in images if isinstance(image, FilePath)))
    paths = [next(files) if isinstance(image, FilePath) else None for image in images]
    if ids is not None:
        names = _given_ids(ids, len(images))
    else:
        names = _default_ids(images, paths, known, next_number)
    first = {name: position for position, name in reversed(list(enumerate(names)))}
    positions = sorted(first.values())
    entries = with_mounts(Entry(names[p], path=paths[p]) for p in positions)
    return dict(zip(positions, entries, strict=True))


def _given_ids(ids: Iterable[Any], count: int) -> list[Id]:
    names, seen = as_ids(ids), set()
    if len(names) != count:
        raise BovwError(f"There are {count} images but {len(names)} ids. Give each image one id.")
    for name in names:
        if name in seen:
            raise BovwError(f"The id {name!r} is given twice. Give each image its own.")
        seen.add(name)
    return names


def _default_ids(
    images: Sequence[Any], paths: list[str | None], known: Collection[Entry], next_number: int
) -> list[Id]:
    """A file keeps the id that it has, or gets its path as given unless another image has that."""
    by_path = {entry.path: entry.id for entry in known}
    taken = {entry.id for entry in known}
    names: list[Id] = []
    for number, (image, path) in enumerate(zip(images, paths, strict=True), next_number):
        if path is None:
            names.append(number)
        else:
            as_given = _as_id(image)
            names.append(by_path.setdefault(path, path if as_given in taken else as_given))
    return names


def positions_of(ids: Iterable[Any], entries: Sequence[Entry]) -> list[int]:
    """Where each id stands. A file also answers to any other spelling of its path."""
    by_id = {entry.id: position for position, entry in enumerate(entries)}
    by_path = {entry.path: position for position, entry in enumerate(entries)}
    positions = []
    for name in as_ids(ids):
        position = by_id.get(name, by_path.get(absolute(name)) if isinstance(name, str) else None)
        if position is None:
            raise BovwError(f"The index has no image with the id {name!r}. See its ids_.")
        positions.append(position)
    return positions
