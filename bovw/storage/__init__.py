"""Saved files: their format, and writing any file so that nothing is lost."""

from bovw.storage.archive import FORMAT_VERSION, Summary, load, read_metadata, read_summary, save
from bovw.storage.files import atomic_write, check_writable, locked

__all__ = [
    "FORMAT_VERSION",
    "Summary",
    "atomic_write",
    "check_writable",
    "load",
    "locked",
    "read_metadata",
    "read_summary",
    "save",
]
