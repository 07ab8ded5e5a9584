"""Showing labels and file names as the text that they are."""

import os
import unicodedata
from functools import cache
from pathlib import PurePath
from typing import Any

from matplotlib import font_manager, rcParams
from rich.cells import cell_len

_REGULAR = range(300, 501)  # font weights


def spelled(text: object) -> str:
    r"""`text` with control characters and stray bytes spelled out, such as \x1b."""
    return "".join(c if _is_harmless(c) else ascii(c)[1:-1] for c in str(text))


def shortened(text: str, width: int) -> str:
    """`text` in `width` columns. The middle goes, since names often differ only at the end."""
    if cell_len(text) <= width:
        return text
    cuts = (text[: n - n // 2] + "…" + text[len(text) - n // 2 :] for n in range(width - 1, -1, -1))
    return next(cut for cut in cuts if cell_len(cut) <= width)


def drawable(text: object, width: int = 24) -> str:
    """`text` for Matplotlib. A character that no font has is spelled out, not drawn as a box."""
    known = (c if c.isascii() or _font_with(c) else ascii(c)[1:-1] for c in spelled(text))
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


def _is_harmless(character: str) -> bool:
    joins = character in "\u200c\u200d"  # part of ordinary words in Persian and Indic scripts
    return character.isprintable() or joins or unicodedata.category(character) == "Zs"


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
