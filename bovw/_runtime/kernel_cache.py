"""Compiled kernels on the disk: never out of date, and never the cause of an error.

Numba's own cache watches only the file that defines a kernel, although the machine code also holds
the constants, vector operations and other kernels that it uses. It also raises on a damaged file
or a full disk, where compiling again would do.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache

_RUNTIME = Path(__file__).parent
# The compiler's options and the operators of vectors are part of a kernel that does not name them.
_ALWAYS_USED = (_RUNTIME / "kernels.py", _RUNTIME / "simd.py")
_CONSTANTS = Number | str | bytes | tuple | np.ndarray | np.generic


class KernelCache:
    """Numba's cache for `function`, under a name that changes whenever its machine code would."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> Any:
        """Opened on first use, since a kernel may call others that are defined below it."""
        source: Any = self._function
        named = FunctionType(source.__code__, source.__globals__, closure=source.__closure__)
        try:
            named.__qualname__ = f"{source.__qualname__}-{fingerprint(source)}"
            return FunctionCache(named)
        except (OSError, RuntimeError):  # there is no source file, or no folder is writable
            return NullCache()

    @property
    def cache_path(self) -> str | None:
        return self._files.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = self._files.load_overload(signature, context)
        except Exception:  # unpickling a damaged file raises errors of every kind
            self.flush()
            return None
        # Two processes that compile different signatures at once can pick the same file name.
        return found if found and found.signature.args == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            self._files.save_overload(signature, compiled)

    def flush(self) -> None:
        with suppress(OSError):
            self._files.flush()


def fingerprint(function: Callable[..., Any]) -> str:
    """A hash of the source files and the constants that compiling `function` reads."""
    options = repr(numba.config.BOUNDSCHECK).encode()  # type: ignore[attr-defined]
    parts = [options, *map(_file_hash, _ALWAYS_USED), *_ingredients(function, seen=set())]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _ingredients(function: Any, seen: set[Any]) -> Iterator[bytes]:
    seen.add(function)
    yield _file_hash(Path(inspect.getfile(function)))
    for value in _values_used(function):
        if isinstance(value, _CONSTANTS):
            yield pickle.dumps(value)
        elif callable(value) and inspect.isfunction(callee := inspect.unwrap(value)):
            is_ours = Path(inspect.getfile(callee)).is_relative_to(_RUNTIME.parent)
            if is_ours and callee not in seen:
                yield from _ingredients(callee, seen)


def _values_used(function: Any) -> list[Any]:
    """Its defaults, its closure, and the globals that it names, directly or as `module.name`."""
    names = sorted(_names(function.__code__))
    values = [function.__globals__.get(name) for name in names]
    for module in filter(inspect.ismodule, tuple(values)):
        values += [vars(module).get(name) for name in names]
    cells = function.__closure__ or ()
    return [*values, *(function.__defaults__ or ()), *(cell.cell_contents for cell in cells)]


def _names(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names, inner))


@cache
def _file_hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
