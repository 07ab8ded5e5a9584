"""Naming labels in messages."""

from collections.abc import Iterable
from typing import Any


def listed(labels: Iterable[Any], most: int = 5) -> str:
    """The first few labels."""
    names = list(map(repr, labels))
    return ", ".join(names[:most] + ["…"] * (len(names) > most))
