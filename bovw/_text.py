"""Showing users' text in messages, tables and pictures."""

import re
from collections.abc import Callable, Iterable
from typing import Any

# Control characters, overrides of the writing direction, and the bytes of names that aren't UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, keep: str = "") -> str:
    r"""`text` with such characters spelled out, as in \x1b, apart from those to `keep`."""
    return _UNSAFE.sub(lambda hit: hit[0] if hit[0] in keep else ascii(hit[0])[1:-1], str(text))


def listed(values: Iterable[Any], most: int = 5, spell: Callable[[Any], str] = repr) -> str:
    """The first few `values`, joined by commas.

    >>> listed("abc", most=2)
    "'a', 'b', …"
    """
    names = list(map(spell, values))
    return ", ".join(names[:most] + ["…"] * (len(names) > most)) or "none"
