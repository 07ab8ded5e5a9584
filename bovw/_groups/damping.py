"""Damping the few directions that dominate some kinds of row, such as pixels or plain counts.

Along a handful of axes, such as brightness or coarseness, unrelated images often fall close
together. Shrinking those axes lets the rest of the row speak.
"""

import numpy as np

from bovw._groups.sketch import unit
from bovw._runtime.threads import serial_libraries

_SAMPLE_ROWS = 512
_FEW_DIMENSIONS = 20
_ROWS_PER_DIMENSION = 32  # the more rows, the more dimensions it takes to keep chance pairs apart
_MOST_AXES = 40


def is_dominated(points: np.ndarray) -> bool:
    """Whether the variance lies in few directions, by the participation ratio of the spectrum."""
    gram = _sample_gram(points)[1]
    few = min(_FEW_DIMENSIONS + len(gram) / _ROWS_PER_DIMENSION, len(gram) / 2.5)
    return bool(gram.trace() ** 2 < few * np.square(gram).sum())


def damp(points: np.ndarray, n_groups: int) -> np.ndarray:
    """Unit rows in which the leading principal axes have only the variance of the next one.

    In a set of few objects, those axes are the objects, so they number at most half the groups.
    """
    sample, gram = _sample_gram(points)
    count = min(_MOST_AXES, len(sample) // 4, n_groups // 2)
    with serial_libraries:
        variances, vectors = np.linalg.eigh(gram)
        axes = unit(vectors[:, ::-1][:, :count].T @ sample)
    variances = np.maximum(variances[::-1], 1e-4 * variances[-1])
    removed = 1 - np.sqrt(variances[count] / variances[:count])
    with serial_libraries:
        return unit(points - (points @ axes.T * removed) @ axes)


def _sample_gram(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sample = np.ascontiguousarray(points[:: -(-len(points) // _SAMPLE_ROWS)])
    with serial_libraries:
        return sample, sample @ sample.T
