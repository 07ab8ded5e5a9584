"""Vectors kept as their signs, 64 to an integer."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

CODE_BITS = 128


def sign_codes(vectors: np.ndarray) -> np.ndarray:
    """The signs of rows of 64 m values, as uint64 of shape (n, m)."""
    return np.packbits(vectors > 0, axis=1).view("<u8")


def _hamming(typing: Any, a: Any, b: Any) -> Any:
    """How many bits of two uint64 differ. For use inside kernels."""
    signature = types.int64(types.uint64, types.uint64)
    return signature, lambda _, builder, __, args: builder.ctpop(builder.xor(*args))


hamming: Any = intrinsic(_hamming)
