"""How the hot loops are compiled."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from bovw._runtime.kernel_cache import KernelCache

# Sums may be reordered, which lets them vectorise. Infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, as a serial loop that releases the GIL.

    Kernels run under our own threads: Numba's `parallel=True` aborts under Python threads and
    dies after a fork. With NUMBA_DISABLE_JIT=1 the function runs as Python, for a debugger.
    """
    return _compiled(function, release_gil=True)


def brief_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `kernel`, for one that takes microseconds: winning the GIL back would take longer."""
    return _compiled(function, release_gil=False)


def _compiled(function: Callable[..., Any], release_gil: bool) -> Callable[..., Any]:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)
    compiled: Any = numba.njit(
        function, nogil=release_gil, fastmath=_FAST_MATH, error_model="numpy"
    )
    # Numba has no public way to choose a cache. Were this name to go, kernels would merely be
    # compiled in each process.
    compiled._cache = KernelCache(function)
    return compiled


def kernel_input(array: np.ndarray, dtype: type) -> np.ndarray:
    """`array` as C-ordered and writable, since any other form would compile a kernel again."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """As `np.zeros`, which gives up the GIL even for a few kilobytes."""
    return np.ndarray(shape, dtype, bytearray(math.prod(shape) * np.dtype(dtype).itemsize))
