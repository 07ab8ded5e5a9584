"""Binary descriptors.

bovw holds them as one value, 0 or 1, for each bit. The squared Euclidean distance between two such
rows is their Hamming distance, so the search for the nearest word serves them unchanged.
"""

import numpy as np

from bovw._errors import BovwError

_PACKED_LENGTHS = (16, 32, 61, 64)  # the bytes of BRIEF, ORB, AKAZE, and BRISK or FREAK
_ROWS_TESTED = 4096


def is_binary(descriptors: np.ndarray) -> bool:
    """Whether every value is 0 or 1."""
    return all(np.isin(rows, (0, 1)).all() for rows in (descriptors[:1], descriptors))


def check_unpacked(descriptors: np.ndarray) -> None:
    """Raise if these look like bits that are packed into bytes, whatever their dtype is by now.

    As numbers, 127 and 128 are neighbours, though they differ in every bit.
    """
    rows = descriptors[:_ROWS_TESTED]
    if not len(rows) or rows.shape[1] not in _PACKED_LENGTHS:
        return
    if not np.isin(rows, np.arange(256)).all():
        return
    # Binary descriptors are designed to set each bit about half the time. Counts seldom pass 127.
    shares = np.unpackbits(rows.astype(np.uint8).reshape(-1, 1), axis=1).mean(axis=0)
    if (np.abs(shares - 0.5) < 0.25).all():
        raise BovwError(
            f"These descriptors look like bits packed into {rows.shape[1]} bytes, as OpenCV's ORB, "
            "BRISK and AKAZE give them, and clustering bytes ignores Hamming distance. Use "
            "bovw.ORB(), or unpack them with np.unpackbits(descriptors.astype(np.uint8), axis=1). "
            "If they really are numbers, divide them by 255."
        )
