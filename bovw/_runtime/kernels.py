"""How the hot loops are compiled."""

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
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    # Numba has no public way to choose a cache. Were this name to go, kernels would merely be
    # compiled in each process.
    compiled._cache = KernelCache(function)
    return compiled
