"""Writing a command's picture."""

from pathlib import Path
from typing import Any

from bovw._errors import BovwError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise BovwError(f"{path}: a picture's name must end in one of {', '.join(_SUFFIXES)}.")


def save_figure(figure: Any, path: Path) -> None:
    from bovw.storage import atomic_write

    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
