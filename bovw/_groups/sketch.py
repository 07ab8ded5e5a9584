"""Short rows with about the same inner products as long ones."""

from typing import Any

import numpy as np
from scipy import sparse

from bovw._runtime.threads import map_blocks

WIDTH = 2048  # a cosine is then off by about 0.02
_BLOCK_ROWS = 256


def sketch(rows: Any, width: int = WIDTH) -> np.ndarray:
    """A count sketch: column j is added to column j % `width`, with a sign of its own."""
    # The legacy generator, whose stream NumPy never changes: saved models hold sketches.
    signs = np.random.RandomState(0).randint(2, size=rows.shape[1]).astype(np.float32) * 2 - 1

    def fold(part: slice) -> np.ndarray:
        block = rows[part].toarray() if sparse.issparse(rows) else rows[part]
        whole = block.shape[1] // width * width
        rest = (block[:, whole:] * signs[whole:]).astype(np.float32)
        if not whole:
            return rest
        stacked = block[:, :whole].reshape(len(block), -1, width)
        folded = np.einsum("nkd,kd->nd", stacked, signs[:whole].reshape(-1, width))
        folded[:, : rest.shape[1]] += rest
        return folded.astype(np.float32, copy=False)

    return np.concatenate(map_blocks(fold, rows.shape[0], _BLOCK_ROWS))
