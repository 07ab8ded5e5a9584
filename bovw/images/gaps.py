"""Filling the places where nothing was measured."""

import cv2
import numpy as np


def fill_gaps(levels: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """One uint8 channel, with its `gaps` shaded smoothly from their surroundings.

    A gap takes its levels from a copy of half the size, in which gaps are half as wide (the
    pull-push method of Gortler et al., 1996). A constant would draw an edge around every gap.
    """
    known = (~gaps).view(np.uint8)
    filled = levels * known
    if gaps.all() or not gaps.any():
        return filled
    sums, counts = (_sum_nearby(image) for image in (filled, known))
    half = fill_gaps(((sums + counts // 2) // np.maximum(counts, 1)).astype(np.uint8), counts == 0)
    np.copyto(filled, cv2.pyrUp(half, dstsize=levels.shape[::-1]), where=gaps)
    return filled


def _sum_nearby(image: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(image, cv2.CV_16U, (3, 3), normalize=False)[::2, ::2].copy()
