"""Showing labels and file names as the text that they are."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import PurePath
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from rich.cells import cell_len

from bovw._text import printable

_REGULAR = range(300, 501)  # font weights


def shortened(text: str, width: int) -> str:
    """`text` in `width` columns. The middle goes, since names often differ only at the end."""
    if cell_len(text) <= width:
        return text
    cuts = (text[: n - n // 2] + "…" + text[len(text) - n // 2 :] for n in range(width - 1, -1, -1))
    return next(cut for cut in cuts if cell_len(cut) <= width)


def drawable(text: object, width: int = 24) -> str:
    """`text` for Matplotlib. A character that no font has is spelled out, not drawn as a box."""
    known = (c if c.isascii() or _font_with(c) else ascii(c)[1:-1] for c in printable(text))
    return shortened("".join(known), width)


def literal(*texts: str) -> dict[str, Any]:
    """The properties under which Matplotlib draws `drawable` texts as they are."""
    fonts = {_font_with(c) for text in texts for c in text if not c.isascii()}
    families = [*rcParams["font.family"], *sorted(filter(None, fonts))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def image_name(image: Any, otherwise: str) -> str:
    """A file's name without its folders, which may be private."""
    is_file = isinstance(image, str | bytes | os.PathLike)
    return PurePath(os.fsdecode(image)).name if is_file else otherwise


def file_captions(
    paths: Iterable[str], width: int, fit: Callable[[str, int], str] = shortened
) -> dict[str, str]:
    """Each file's name. A folder is added only to tell namesakes apart, if there is room."""
    files = {path: PurePath(path) for path in paths}
    counts = Counter(file.name for file in files.values())

    def caption(file: PurePath) -> str:
        name = fit(file.name, width)
        room = width - cell_len(name) - 1
        needs_folder = counts[file.name] > 1 and file.parent.name and room > 2
        return f"{fit(file.parent.name, room)}/{name}" if needs_folder else name

    return {path: caption(file) for path, file in files.items()}


@cache
def _font_with(character: str) -> str | None:
    for font in font_manager.fontManager.ttflist:
        usual = (
            font.style == "normal" and font.weight in _REGULAR and "Last Resort" not in font.name
        )
        if usual and ord(character) in _characters(font.fname):
            return font.name
    return None


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list outlives fonts that are removed
        return frozenset()


def legend(ax: Axes, handles: Sequence[Any], names: Iterable[object], **options: Any) -> None:
    """Names go in afterwards: Matplotlib would hide "_a" and read "$a$" as a formula."""
    box = ax.legend(handles, ["?"] * len(handles), **options)
    for text, name in zip(box.get_texts(), (drawable(name, 60) for name in names), strict=True):
        text.set(text=name, **literal(name))
