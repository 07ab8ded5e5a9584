"""Saved files: their format, and writing any file so that nothing is lost."""

from bovw._saved import Saved
from bovw.storage.archive import load, read_metadata, read_summary, save
from bovw.storage.files import atomic_write, check_writable, locked
from bovw.storage.objects import FORMAT_VERSION
from bovw.storage.reading import Summary
from bovw.storage.registry import register

__all__ = [
    "FORMAT_VERSION",
    "Saved",
    "Summary",
    "atomic_write",
    "check_writable",
    "load",
    "locked",
    "read_metadata",
    "read_summary",
    "register",
    "save",
]
