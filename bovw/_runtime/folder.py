"""What a relative path means in another process, whose working folder is not the client's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_client_folder: ContextVar[str] = ContextVar("client_folder", default="")


def locate(path: Any) -> str:
    """The name by which to open `path`. Messages should go on showing `path` itself."""
    folder, name = _client_folder.get(), os.fsdecode(path)
    return os.path.join(folder, name) if folder else name  # noqa: PTH118


@contextmanager
def relative_to(folder: str) -> Iterator[None]:
    """Start relative paths from `folder`, on this thread alone: others may share the process."""
    token = _client_folder.set(folder)
    try:
        yield
    finally:
        _client_folder.reset(token)
