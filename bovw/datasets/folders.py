"""Walking folders of images."""

import os
from collections import deque
from collections.abc import Collection
from pathlib import Path

from bovw._errors import BovwError
from bovw.images.formats import is_image_file

_SYSTEM_NAMES = {
    "__macosx",
    "__pycache__",
    "@eadir",  # a Synology server's thumbnails
    "$recycle.bin",
    "lost+found",
    "system volume information",
    "thumbs.db",
}


def list_folder(folder: Path) -> tuple[list[Path], list[str]]:
    """The subfolders and the images that lie directly in `folder`."""
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not _is_ignored(entry.name)]
    except OSError as error:
        raise BovwError(f"{folder}: cannot list it ({error.strerror}). Check the folder.") from None
    folders, images = [], []
    for entry in entries:
        if entry.is_symlink() and not Path(entry).exists():
            images.append(entry.path)  # whatever it led to is reported as missing
        elif entry.is_dir():
            folders.append(Path(entry))
        elif entry.is_file() and is_image_file(entry.path):
            images.append(entry.path)
    return sorted(folders), sorted(images)


def images_under(
    top: Path, elsewhere: Collection[Path] = (), depth: int | None = None
) -> list[str]:
    """Every image below `top`, sorted. With a `depth`, those that can be reached within it.

    A link is not followed to a folder that is listed already, that holds `top` or the link
    itself, or that lies in one of the resolved folders `elsewhere`.
    """
    home = top.resolve()
    seen = {*home.parents, *top.parent.resolve().parents} - {home}
    waiting = deque([top])
    found = []
    while waiting:
        folder = waiting.popleft()
        real = folder.resolve()
        owner = next((p for p in (real, *real.parents) if p == home or p in elsewhere), home)
        leads_up = folder is not top and real in folder.parent.resolve().parents
        if real in seen or owner != home or leads_up:
            continue
        seen.add(real)
        levels = len(folder.parts) - len(top.parts)
        if depth is not None and (levels > depth or not os.access(folder, os.R_OK | os.X_OK)):
            continue
        folders, images = list_folder(folder)
        found += images
        for inner in folders:  # links wait, so that an image is listed under its real name
            (waiting.append if inner.is_symlink() else waiting.appendleft)(inner)
    return sorted(found)


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name.endswith("~") or name.lower() in _SYSTEM_NAMES
