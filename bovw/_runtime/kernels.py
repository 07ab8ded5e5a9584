"""How the hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# Sums may be reordered, which lets them vectorise. Infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, as a serial loop that releases the GIL.

    Kernels run under our own threads: Numba's `parallel=True` aborts under Python threads and
    dies after a fork.
    """
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled.enable_caching()
    return compiled
